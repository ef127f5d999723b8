"""Aligning and recording.

The baseline is the `Align` filter of pyorbbecsdk2 2.1.2, called through the class `SdkAligner` in
the module given as `--oracle`. Distortion correction is on, and alignment uses one core. The
baseline recorder decodes the JPEG, aligns with the SDK and writes two PNGs with OpenCV. The time of
mjuglass is that of all its processes.
"""

import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks import common, scene
from benchmarks.soak import MemorySource, measure_capture
from mjuglass import Aligner
from mjuglass.core.arrays import Size

_REPEAT_COUNT = 100
_FPS = 30
_BASELINE_FRAME_COUNT = 300
_CAPTURE_SECONDS = 20


def compare_aligners(data_directory: Path, oracle_path: Path, size: Size) -> None:
    """Print the median time to align raw depth of `size`."""
    calibration = scene.create_calibration(size)
    aligner = Aligner(calibration)
    baseline_aligner = scene.create_sdk_aligner(oracle_path, calibration)
    mjuglass_seconds = []
    baseline_seconds = []
    for raw_depth in scene.load_depth_frames(data_directory, size) * _REPEAT_COUNT:
        start_time = time.perf_counter()
        aligner(raw_depth)
        mjuglass_seconds.append(time.perf_counter() - start_time)
        baseline_aligner(raw_depth)
        # The filter alone, without copying its input or output.
        baseline_seconds.append(baseline_aligner.last_ms / 1000)
    common.print_comparison(
        f"Align {size} to 640×480",
        statistics.median(mjuglass_seconds),
        statistics.median(baseline_seconds),
        "Orbbec's aligner",
    )


def measure_baseline_recorder(data_directory: Path, oracle_path: Path, size: Size) -> float:
    """Return the CPU seconds per frame of a recorder that writes PNG files."""
    aligner = scene.create_sdk_aligner(oracle_path, scene.create_calibration(size))
    jpegs = scene.load_jpeg_frames(data_directory)
    raw_depths = scene.load_depth_frames(data_directory, size)
    frames = itertools.cycle(zip(jpegs, raw_depths, strict=True))
    with tempfile.TemporaryDirectory() as directory:
        start_cpu_seconds = time.process_time()
        next_frame_time = time.monotonic()
        for index, (jpeg, raw_depth) in enumerate(itertools.islice(frames, _BASELINE_FRAME_COUNT)):
            # At the rate of a capture, because a CPU that idles between frames is slower on each.
            next_frame_time += 1 / _FPS
            time.sleep(max(next_frame_time - time.monotonic(), 0))
            color = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
            cv2.imwrite(f"{directory}/{index}_color.png", color)
            cv2.imwrite(f"{directory}/{index}_depth.png", aligner(raw_depth))
        return (time.process_time() - start_cpu_seconds) / _BASELINE_FRAME_COUNT


def compare_recorders(data_directory: Path, oracle_path: Path) -> None:
    """Print the CPU time per recorded frame, without and with raw depth."""
    size = scene.FULL_DEPTH_SIZE
    baseline_seconds = measure_baseline_recorder(data_directory, oracle_path, size)
    source = MemorySource(data_directory, size)
    for name, keep_raw in (("--no-raw", False), ("default", True)):
        measurement = measure_capture(source, _FPS, _CAPTURE_SECONDS, keep_raw)
        mjuglass_seconds = measurement.cpu_seconds_per_frame
        common.print_comparison(
            f"CPU per frame, {name}", mjuglass_seconds, baseline_seconds, "PNG recorder"
        )


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument("--oracle", type=Path, required=True, help="the module with SdkAligner")
    parser.add_argument("--sdk", required=True, help="the directory that contains pyorbbecsdk2")
    arguments = parser.parse_args()
    sys.path.append(arguments.sdk)
    cv2.setNumThreads(1)
    common.print_header()
    with common.pin_to_one_core():
        for size in (scene.FULL_DEPTH_SIZE, scene.HALF_DEPTH_SIZE):
            compare_aligners(arguments.data, arguments.oracle, size)
    compare_recorders(arguments.data, arguments.oracle)


if __name__ == "__main__":
    main()
