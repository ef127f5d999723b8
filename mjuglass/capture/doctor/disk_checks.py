"""Checks of the disk that holds the recordings."""

import os
import tempfile
import time
from pathlib import Path

from mjuglass.capture.check_result import CheckLevel, CheckResult, evaluate_check
from mjuglass.core import Message, NextStep, format_bytes, format_duration
from mjuglass.recording import get_usable_bytes

# An upper estimate of the compressed size of a frame with raw depth.
_BYTES_PER_FRAME = 550_000
_MIN_RECORDING_SECONDS = 3600
_TEST_BLOCK_COUNT = 4
_TEST_BLOCK_BYTES = 8 << 20
_DISK_FIX = Message(
    "Put the workspace on a larger, faster disk.", next_step=NextStep.REDUCE_DATA_RATE
)


def check_disk(directory: Path, camera_count: int, fps: float) -> list[CheckResult]:
    """Check the free space at `directory`, and its write speed if there is space for a test."""
    required_bytes_per_second = camera_count * fps * _BYTES_PER_FRAME
    usable_bytes = max(get_usable_bytes(directory), 0)
    results = [_check_space(usable_bytes, required_bytes_per_second)]
    if usable_bytes >= _TEST_BLOCK_COUNT * _TEST_BLOCK_BYTES:
        results.append(_check_speed(directory, required_bytes_per_second))
    return results


def _check_space(usable_bytes: int, required_bytes_per_second: float) -> CheckResult:
    recording_seconds = usable_bytes / required_bytes_per_second
    return evaluate_check(
        "Disk space",
        recording_seconds >= _MIN_RECORDING_SECONDS,
        f"{format_bytes(usable_bytes)} usable, about {format_duration(recording_seconds)} of "
        "recording",
        _DISK_FIX,
        CheckLevel.WARNING if usable_bytes else CheckLevel.PROBLEM,
    )


def _check_speed(directory: Path, required_bytes_per_second: float) -> CheckResult:
    block = os.urandom(_TEST_BLOCK_BYTES)
    with tempfile.TemporaryFile(dir=directory, buffering=0) as file:
        start_time = time.perf_counter()
        for _ in range(_TEST_BLOCK_COUNT):
            file.write(block)
            os.fsync(file.fileno())
        bytes_per_second = _TEST_BLOCK_COUNT * len(block) / (time.perf_counter() - start_time)
    return evaluate_check(
        "Disk speed",
        bytes_per_second >= required_bytes_per_second,
        f"{format_bytes(bytes_per_second)}/s, and recording needs up to "
        f"{format_bytes(required_bytes_per_second)}/s",
        _DISK_FIX,
    )
