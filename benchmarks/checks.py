"""The cost of the leak checks.

Complete commands against release 0.1.0, which lacks most of the checks, on the small crops of the
next section, where the checks weigh most. Timed frames are named like MJU-Glass. Untimed ones are
numbered, so each is also compared with its neighbors. At 4,900 frames, each figure is the
median of interleaved rounds: 15 of `build-split`, on a fresh copy of the catalog, and 5 of
`evaluate`, without cached scores. At 49,000 it is one round.
"""

import compileall
import itertools
import os
import shutil
import statistics
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import common
from benchmarks.commands import DatasetCase, write_archives
from mjuglass import GlassDataset
from mjuglass.core import Size

BASELINE_COMMIT = "a59c792"
REPOSITORY = Path(__file__).parents[1]
SIZE = Size(64, 48)
ROUND_COUNTS = {4_900: (15, 5), 49_000: (1, 1)}
MODEL = "deeplabv3plus-rgb"
RUN_NAME = f"{MODEL}-smoke-0"
ARCHIVE_NAMES = ("images.zip", "depth.zip", "mask.zip")


def run_release(source_root: Path, workspace: Path, *arguments: object) -> float:
    """Run the mjuglass in `source_root`, and return the duration in seconds."""
    environment = os.environ | {"PYTHONPATH": str(source_root)}
    start_time = time.perf_counter()
    command = common.build_command(*arguments)
    subprocess.run(command, cwd=workspace, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start_time


def remove_times(directory: Path) -> None:
    """Rename the members of the archives to numbers, in the same order."""
    numbers: dict[tuple[str, str], int] = {}
    for name in ARCHIVE_NAMES:
        timed_path = (directory / name).rename(directory / "timed.zip")
        with (
            zipfile.ZipFile(timed_path) as timed,
            zipfile.ZipFile(directory / name, "w") as untimed,
        ):
            for member in timed.namelist():
                role, _, file_name = member.partition("/")
                key = file_name.partition("_")[0], file_name.partition("cam")[2][0]
                number = numbers.setdefault(key, len(numbers))
                untimed.writestr(f"{role}/{number:06d}.png", timed.read(member))


def create_workspaces(directory: Path, source_roots: list[Path]) -> dict[Path, Path]:
    """Import the archives with the last of `source_roots`, and return a copy for each."""
    workspaces = {root: directory / f"workspace{index}" for index, root in enumerate(source_roots)}
    *copies, original = workspaces.values()
    original.mkdir()
    archives = [directory / name for name in ARCHIVE_NAMES]
    size = f"{SIZE.width}x{SIZE.height}"
    run_release(source_roots[-1], original, "import", *archives, "--size", size)
    shutil.copy(original / "dataset/catalogue.sqlite", original / "unsplit.sqlite")
    for workspace in copies:
        shutil.copytree(original, workspace)
    return workspaces


def time_build_split(source_root: Path, workspace: Path) -> float:
    shutil.copy(workspace / "unsplit.sqlite", workspace / "dataset/catalogue.sqlite")
    return run_release(source_root, workspace, "build-split")


def time_evaluate(source_root: Path, workspace: Path) -> float:
    if not (workspace / "runs").exists():
        run_release(source_root, workspace, "train", MODEL, "--recipe", "smoke")
    (workspace / "runs" / RUN_NAME / "tallies.npz").unlink(missing_ok=True)
    return run_release(source_root, workspace, "evaluate", RUN_NAME)


def compare_releases(
    title: str, measure: Callable[[Path, Path], float], workspaces: dict[Path, Path], count: int
) -> None:
    """Print a row with the median of `count` interleaved rounds of `measure`."""
    rounds = [list(itertools.starmap(measure, workspaces.items())) for _ in range(count)]
    seconds, baseline_seconds = map(statistics.median, zip(*rounds, strict=True))
    change = f"{seconds / baseline_seconds - 1:+.0%}"
    common.print_row(title, f"{seconds:.2f} s", f"{baseline_seconds:.2f} s", change)


def main() -> None:
    options = common.create_parser(__doc__).parse_args()
    source = GlassDataset(common.prepare_nyu_workspace(options))
    common.print_header("Task", "mjuglass", "Release 0.1.0", "Change")
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        archive = directory / "baseline.zip"
        subprocess.run(
            ["git", "archive", BASELINE_COMMIT, "-o", archive], cwd=REPOSITORY, check=True
        )
        shutil.unpack_archive(archive, directory / "baseline")
        for source_root in (REPOSITORY, directory / "baseline"):  # As an installation would be.
            compileall.compile_dir(source_root / "mjuglass", quiet=1)
        for frame_count, (split_rounds, evaluation_rounds) in ROUND_COUNTS.items():
            write_archives(source, DatasetCase(frame_count, SIZE), directory)
            for kind in ("timed", "untimed"):
                if kind == "untimed":
                    remove_times(directory)
                workspaces = create_workspaces(directory, [REPOSITORY, directory / "baseline"])
                frames = f"{frame_count:,} {kind} frames"
                compare_releases(
                    f"`build-split`, {frames}", time_build_split, workspaces, split_rounds
                )
                compare_releases(
                    f"`evaluate`, {frames}", time_evaluate, workspaces, evaluation_rounds
                )
                for workspace in workspaces.values():
                    shutil.rmtree(workspace)


if __name__ == "__main__":
    main()
