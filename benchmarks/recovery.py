"""Recovery.

A recorder is killed, or a recording truncated, at seeded random points. Every recording must
import.
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from mcap.reader import make_reader

from benchmarks import common
from mjuglass import GlassDataset, Workspace
from mjuglass.core.paths import WorkspacePaths
from mjuglass.core.units import NANOSECONDS_PER_SECOND

_RECORDER_CODE = """
import sys
from pathlib import Path

from benchmarks.soak import MemorySource
from mjuglass.capture.pipeline import capture_recording
from mjuglass.core.arrays import Size
from mjuglass.core.paths import WorkspacePaths

data_directory, root, duration_seconds = sys.argv[1:]
source = MemorySource(Path(data_directory), Size(640, 400))
paths = WorkspacePaths(Path(root))
capture_recording(paths, source=source, fps=30, duration_seconds=float(duration_seconds))
"""
_TESTED_SECONDS = 1.5
_KILLED_RECORDING_SECONDS = 600
_POLL_INTERVAL_SECONDS = 0.01
# After power loss, a file may end with allocated blocks that were never written.
_ZERO_TAIL_BYTES = (0, 1 << 20)


def build_recorder_command(
    data_directory: Path, paths: WorkspacePaths, duration_seconds: float
) -> list[str]:
    arguments = (data_directory, paths.root, duration_seconds)
    return [sys.executable, "-c", _RECORDER_CODE, *map(str, arguments)]


def import_timestamps(paths: WorkspacePaths) -> list[float]:
    """Import the workspace's recordings, and return the timestamp of each frame."""
    result = Workspace(paths.root).import_paths(size=(64, 48), all_frames=True)
    if result.diagnostics.failures:
        raise SystemExit(str(result.diagnostics.failures[0]))
    return [record.timestamp for record in GlassDataset(paths.root).records]


def measure_kill_loss(data_directory: Path, delay_seconds: float) -> float:
    """Kill a recorder `delay_seconds` after its file appears, and return the seconds lost."""
    with tempfile.TemporaryDirectory() as directory:
        paths = WorkspacePaths(Path(directory))
        command = build_recorder_command(data_directory, paths, _KILLED_RECORDING_SECONDS)
        with subprocess.Popen(command) as recorder:
            while not any(paths.recordings.glob("*/*.mcap")):
                if recorder.poll() is not None:
                    raise SystemExit(f"The recorder exited with status {recorder.returncode}.")
                time.sleep(_POLL_INTERVAL_SECONDS)
            start_time = time.time()
            time.sleep(delay_seconds)
            recorder.kill()
            kill_time = time.time()
        return kill_time - max(import_timestamps(paths), default=start_time)


def measure_truncation_losses(
    data_directory: Path, trial_count: int, rng: random.Random
) -> list[float]:
    """Truncate one recording at random offsets, and return the seconds lost before each offset."""
    with tempfile.TemporaryDirectory() as directory:
        paths = WorkspacePaths(Path(directory))
        subprocess.run(build_recorder_command(data_directory, paths, _TESTED_SECONDS), check=True)
        (path,) = paths.recordings.glob("*/*.mcap")
        content = path.read_bytes()
        with path.open("rb") as file:
            timestamps_by_offset = {
                index.chunk_start_offset: index.message_start_time / NANOSECONDS_PER_SECOND
                for index in make_reader(file).get_summary().chunk_indexes
            }
        start_timestamp = timestamps_by_offset[min(timestamps_by_offset)]
        losses_seconds = []
        for _ in range(trial_count):
            end_offset = rng.randrange(len(content))
            path.write_bytes(content[:end_offset] + bytes(rng.choice(_ZERO_TAIL_BYTES)))
            written_timestamps = [
                timestamp
                for offset, timestamp in timestamps_by_offset.items()
                if offset <= end_offset
            ]
            last_written = max(written_timestamps, default=start_timestamp)
            last_recovered = max(import_timestamps(paths), default=start_timestamp)
            losses_seconds.append(last_written - last_recovered)
            shutil.rmtree(paths.dataset)
    return losses_seconds


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--truncations", type=int, default=100)
    arguments = parser.parse_args()
    rng = random.Random(0)
    delays_seconds = [rng.uniform(0, _TESTED_SECONDS) for _ in range(arguments.kills)]
    with ThreadPoolExecutor(max_workers=2) as executor:
        kill_losses = list(executor.map(partial(measure_kill_loss, arguments.data), delays_seconds))
    truncation_losses = measure_truncation_losses(arguments.data, arguments.truncations, rng)
    common.print_header("Fault", "Maximum loss")
    for name, losses_seconds in (("kills", kill_losses), ("truncations", truncation_losses)):
        common.print_row(f"{len(losses_seconds)} {name}", f"{max(losses_seconds):.2f} s")


if __name__ == "__main__":
    main()
