"""Every command, at the paper's dataset size and at ten times that.

Complete commands, including startup, with peak memory. Large frames are those of `nyu-glass`,
rolled by random offsets. Scaling is measured on small crops of them, so that the larger dataset
fits on a disk. One frame in fifty has no mask, models use `smoke`, and the page is timed in
headless Chromium. `capture` and `download` are limited by the cameras and the network, and `doctor`
does not depend on the dataset.
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks import common
from benchmarks.page import measure_page
from mjuglass import GlassDataset
from mjuglass.core import Size, map_in_threads
from mjuglass.dataset import Action, encode_mask, open_transaction
from mjuglass.formats import encode_png


class DatasetCase(NamedTuple):
    frame_count: int
    size: Size


CASES = (
    DatasetCase(4_900, Size(640, 480)),
    DatasetCase(4_900, Size(64, 48)),
    DatasetCase(49_000, Size(64, 48)),
)
RUN_NAME = "deeplabv3plus-rgb-smoke-0"
COMMANDS = [
    "--help",
    "align depth.zip --calibration calibration.json -o out",
    "import images.zip depth.zip mask.zip --size SIZE",
    "info",
    "verify",
    "build-split",
    "audit",
    "train deeplabv3plus-rgb --recipe smoke",
    "evaluate RUN",
    "benchmark --recipe smoke --models deeplabv3plus-rgb,pspnet-rgb",
    "export onnx RUN -o glass.onnx",
    "predict glass.onnx test -o masks",
    "evaluate --predictions masks",
    "export hdf5 -o out",
    "export mju -o out",
    "export coco -o out",
    "export yolo -o out",
    "export labelme -o exported",
    "annotate convert exported/images --to png -o out",
    "annotate suggest",
    "annotate pack --for A,B",
    "annotate import masks",
    "annotate undo",
    "remove --purge --name 1693272485.*",
]

_NAME_TEMPLATES = {
    "images": "{timestamp}.000000_rgb_{camera}.png",
    "depth": "{timestamp}.000000_grey_depth_{camera}.png",
    "mask": "{timestamp}.000000_rgb_{camera}_mask.png",
}
_CAMERAS = ("cam1", "cam2")
_START_TIMESTAMP = 1693272485
_FRAMES_PER_SEQUENCE = 60
_SEQUENCE_GAP_SECONDS = 100
_UNLABELED_FRAME_INTERVAL = 50
_MAX_CROP_STRIDE = 3
_POLL_INTERVAL_SECONDS = 0.01
_MAX_ERROR_BYTES = 10_000
_LIBRARY_ROUND_COUNT = 3


def generate_frames(source: GlassDataset, case: DatasetCase) -> Iterator[list[bytes]]:
    """Yield color, depth and mask PNGs of at least `case.frame_count` random crops of `source`."""
    size = case.size
    crops_per_frame = case.frame_count // len(source) + 1
    stride = min(source.size.width // size.width, _MAX_CROP_STRIDE)
    offset_limits = np.subtract(source.size.shape, stride * np.array(size.shape))
    if not offset_limits.all():
        # A full-size crop wraps around the edges.
        offset_limits = np.array(source.size.shape)

    def encode_crops(index: int) -> list[list[bytes]]:
        sample = source[index]
        tiled_arrays = [
            cv2.copyMakeBorder(array, 0, source.size.height, 0, source.size.width, cv2.BORDER_WRAP)
            for array in (sample["rgb"], sample["depth"], sample["mask"] * 255)
        ]
        crops = []
        for y, x in np.random.default_rng(index).integers(offset_limits, size=(crops_per_frame, 2)):
            region = np.s_[
                y : y + stride * size.height : stride, x : x + stride * size.width : stride
            ]
            crops.append([encode_png(array[region]) for array in tiled_arrays])
        return crops

    return itertools.chain.from_iterable(map_in_threads(encode_crops, range(len(source))))


def write_archives(source: GlassDataset, case: DatasetCase, directory: Path) -> None:
    """Write the three zip files of the MJU-Glass layout, with one frame per camera and second."""
    frames = itertools.islice(generate_frames(source, case), case.frame_count)
    with ExitStack() as stack:
        archives = {
            role: stack.enter_context(zipfile.ZipFile(directory / f"{role}.zip", "w"))
            for role in _NAME_TEMPLATES
        }
        for index, pngs in enumerate(frames):
            elapsed_seconds, camera_index = divmod(index, len(_CAMERAS))
            gap_seconds = _SEQUENCE_GAP_SECONDS * (index // _FRAMES_PER_SEQUENCE)
            timestamp = _START_TIMESTAMP + elapsed_seconds + gap_seconds
            for (role, template), png in zip(_NAME_TEMPLATES.items(), pngs, strict=True):
                if role == "mask" and index % _UNLABELED_FRAME_INTERVAL == 0:
                    continue
                name = template.format(timestamp=timestamp, camera=_CAMERAS[camera_index])
                archives[role].writestr(f"{role}/{name}", png)


def write_calibration(path: Path, size: Size) -> None:
    intrinsics = {
        "width": size.width,
        "height": size.height,
        "fx": size.width,
        "fy": size.width,
        "cx": size.width / 2,
        "cy": size.height / 2,
    }
    calibration = {
        "depth": intrinsics,
        "color": intrinsics,
        "rotation": np.eye(3).tolist(),
        "translation_mm": [-10, 0, 0],
    }
    path.write_text(json.dumps(calibration))


def measure_command(directory: Path, command_line: str) -> str:
    """Run mjuglass in `directory`, and return a table cell with its duration and peak memory."""
    start_time = time.perf_counter()
    command = common.build_command(*command_line.split())
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, cwd=directory, stdout=output, stderr=output)
        peak_memory_kb = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            # The field is absent once the process has exited.
            if remainder := status.partition("VmHWM:")[2]:
                peak_memory_kb = int(remainder.split()[0])
            time.sleep(_POLL_INTERVAL_SECONDS)
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{command_line}: {output.read(_MAX_ERROR_BYTES).decode()}")
    return f"{time.perf_counter() - start_time:.2f} s, {peak_memory_kb // 1000} MB"


def measure_library(directory: Path) -> dict[str, str]:
    """Return table cells with the time to open the dataset, and to save one mask."""
    data = GlassDataset(directory)
    frame_id = data.records[len(data) // 2].id
    distinct_masks = (
        encode_mask(np.roll(np.eye(*data.size.shape, dtype=np.uint8), shift), data.size)
        for shift in itertools.count()
    )

    def read_first_frame() -> object:
        return GlassDataset(directory)[0]

    def save_mask() -> None:
        with open_transaction(directory / "dataset", Action.IMPORT_ANNOTATIONS) as transaction:
            mask_number = transaction.add_mask_version(frame_id, next(distinct_masks), "PNG")
            transaction.set_mask(frame_id, mask_number)

    tasks = {"Open and read a frame": read_first_frame, "Save a mask": save_mask}
    durations = common.measure_median_seconds(tasks, _LIBRARY_ROUND_COUNT)
    return {title: f"{1000 * seconds:.0f} ms" for title, seconds in durations.items()}


def resave_images(directory: Path) -> None:
    """Simulate editing predicted masks, since unchanged predictions are not imported into test."""
    for path in map(str, directory.glob("*.png")):
        cv2.imwrite(path, cv2.imread(path, cv2.IMREAD_UNCHANGED))


def remove_output(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def measure_case(source: GlassDataset, case: DatasetCase) -> dict[str, str]:
    """Return one column of the table, by row title."""
    cells = {}
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_archives(source, case, directory)
        write_calibration(directory / "calibration.json", case.size)
        os.sync()  # Otherwise the first commands wait for their inputs to be flushed.
        size_argument = f"{case.size.width}x{case.size.height}"
        for template in COMMANDS:
            command_line = template.replace("RUN", RUN_NAME).replace("SIZE", size_argument)
            if template.startswith("annotate import"):
                resave_images(directory / "masks")
            cell = measure_command(directory, command_line)
            print(command_line, cell, file=sys.stderr)
            cells[f"`{template}`"] = cell
            remove_output(directory / "out")
        return cells | measure_page(directory) | measure_library(directory)


def main() -> None:
    options = common.create_parser(__doc__).parse_args()
    source = GlassDataset(common.prepare_nyu_workspace(options))
    columns = [measure_case(source, case) for case in CASES]
    common.print_header("Task", *(f"{case.frame_count:,} at {case.size}" for case in CASES))
    for title in columns[0]:
        common.print_row(title, *(column[title] for column in columns))
    with tempfile.TemporaryDirectory() as directory:
        print(f"\n`demo` takes {measure_command(Path(directory), 'demo')}.")


if __name__ == "__main__":
    main()
