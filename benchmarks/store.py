"""The dataset store.

280 frames with color, depth and mask. Imports are complete commands; reads use one core and a warm
page cache.
"""

import random
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import h5py
import numpy as np

from benchmarks import common
from mjuglass import GlassDataset

ROLES = ("images", "depth", "mask")
FRAME_COUNT = 280
MJU_REPEAT_COUNT = 4
READ_COUNT = 100
READ_ROUND_COUNT = 3
BYTES_PER_MB = 1e6

BASELINE_IMPORT_SCRIPT = """
import sys, pathlib, cv2, h5py
with h5py.File(sys.argv[2], "w") as file:
    for role in ("images", "depth", "mask"):
        paths = sorted(pathlib.Path(sys.argv[1], role).iterdir())
        for index, path in enumerate(paths):
            pixels = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
            if index == 0:
                layout = {"chunks": (1, *pixels.shape), "compression": "gzip"}
                shape = len(paths), *pixels.shape
                array = file.create_dataset(role, shape, pixels.dtype, **layout)
            array[index] = pixels
"""


def load_mju_pngs(source_directory: Path, role: str) -> list[bytes]:
    """Return the PNG files of `role`, repeated to make `FRAME_COUNT`."""
    with zipfile.ZipFile(source_directory / f"{role}.zip") as archive:
        return [archive.read(name) for name in sorted(archive.namelist())] * MJU_REPEAT_COUNT


def load_nyu_pngs(source_directory: Path, role: str) -> list[bytes]:
    """Return the first `FRAME_COUNT` test images of `role` as PNG, with depth in millimeters."""
    paths = sorted((source_directory / "test" / role.removesuffix("s")).iterdir())
    pngs = []
    for path in paths[:FRAME_COUNT]:
        pixels = np.asarray(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
        if role == "depth":
            pixels = np.rint(pixels * common.NYU_DEPTH_UNIT_MM).astype(np.uint16)
        pngs.append(cv2.imencode(".png", pixels)[1].tobytes())
    return pngs


PNG_LOADERS = {"mju-layout": load_mju_pngs, "nyu-glass": load_nyu_pngs}


def write_png_directory(data_directory: Path, dataset_name: str, output_directory: Path) -> None:
    """Write real frames as `<role>/<index>.png`."""
    for role in ROLES:
        (output_directory / role).mkdir(parents=True)
        pngs = PNG_LOADERS[dataset_name](data_directory / dataset_name, role)
        for index, png in enumerate(pngs):
            (output_directory / role / f"{index:04d}.png").write_bytes(png)


def measure_directory_mb(directory: Path) -> float:
    files = (path for path in directory.rglob("*") if path.is_file())
    return sum(path.stat().st_size for path in files) / BYTES_PER_MB


def compare_imports(dataset_name: str, png_directory: Path, root: Path, hdf5_path: Path) -> None:
    """Import `png_directory` into the workspace `root` and into `hdf5_path`, and print the rows."""

    def run_mjuglass() -> None:
        shutil.rmtree(root, ignore_errors=True)
        common.run_command("-C", root, "import", png_directory)

    def run_baseline() -> None:
        subprocess.run(
            [sys.executable, "-c", BASELINE_IMPORT_SCRIPT, png_directory, hdf5_path], check=True
        )

    seconds = common.measure_median_seconds(
        {"mjuglass": run_mjuglass, "baseline": run_baseline}, round_count=1
    )
    title = f"{dataset_name}: import {FRAME_COUNT} frames"
    common.print_comparison(title, seconds["mjuglass"], seconds["baseline"], "OpenCV and h5py", "s")
    workspace_mb = measure_directory_mb(root)
    png_mb = measure_directory_mb(png_directory)
    common.print_row(
        f"{dataset_name}: size",
        f"{workspace_mb:.0f} MB",
        f"PNG directory, {png_mb:.0f} MB",
        f"{workspace_mb / png_mb:.2f}× as large",
    )


def compare_reads(dataset_name: str, png_directory: Path, root: Path, hdf5_path: Path) -> None:
    """Print the time to read a random frame from each store."""
    uncached_data = GlassDataset(root)
    cached_data = GlassDataset(root, cache=True)
    list(cached_data)  # Fills the cache.
    indices = random.Random(0).sample(range(len(uncached_data)), READ_COUNT)

    def read_frames(read_frame: Callable[[int], object]) -> None:
        for index in indices:
            read_frame(index)

    def read_pngs(index: int) -> object:
        paths = (f"{png_directory}/{role}/{index:04d}.png" for role in ROLES)
        return [cv2.imread(path, cv2.IMREAD_UNCHANGED) for path in paths]

    with h5py.File(hdf5_path) as file, common.pin_to_one_core():
        arrays = [file[role] for role in ROLES]
        readers = {
            "uncached": partial(read_frames, uncached_data.__getitem__),
            "cached": partial(read_frames, cached_data.__getitem__),
            "PNG directory": partial(read_frames, read_pngs),
            "h5py with gzip": partial(read_frames, lambda index: [item[index] for item in arrays]),
        }
        seconds = common.measure_median_seconds(readers, READ_ROUND_COUNT)
    for title, reader_name, baseline_name in (
        ("random read", "uncached", "PNG directory"),
        ("random read", "uncached", "h5py with gzip"),
        ("cached read", "cached", "PNG directory"),
    ):
        common.print_comparison(
            f"{dataset_name}: {title}",
            seconds[reader_name] / READ_COUNT,
            seconds[baseline_name] / READ_COUNT,
            baseline_name,
        )


def main() -> None:
    options = common.create_parser(__doc__).parse_args()
    cv2.setNumThreads(1)
    common.print_header()
    for dataset_name in PNG_LOADERS:
        with tempfile.TemporaryDirectory() as directory:
            png_directory = Path(directory, "pngs")
            root = Path(directory, "workspace")
            hdf5_path = Path(directory, "baseline.h5")
            write_png_directory(options.data, dataset_name, png_directory)
            compare_imports(dataset_name, png_directory, root, hdf5_path)
            compare_reads(dataset_name, png_directory, root, hdf5_path)


if __name__ == "__main__":
    main()
