"""Recovering the frames of truncated and corrupt files."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from mcap.reader import make_reader

from tests.helpers import SIZE_OPTION, CommandRunner

FRAME_COUNT = 20
FRAMES_PER_SECOND = 10
CORRUPTIONS = ("truncation", "zero tail", "random range", "deleted range")


class Recovery(NamedTuple):
    cli: CommandRunner
    path: Path
    corruption: str
    intact_frame_count: int
    summary: dict


def read_frame_ranges(path):
    """Return the byte range of each frame's chunk, from the file's own index."""
    with path.open("rb") as file:
        indexes = make_reader(file).get_summary().chunk_indexes
    return [
        (index.chunk_start_offset, index.chunk_start_offset + index.chunk_length)
        for index in indexes
        if index.uncompressed_size > 10**6
    ]


def corrupt_content(content, corruption, seed):
    """Return the corrupted bytes, and the start and end of the range that was affected."""
    rng = np.random.default_rng(seed)
    # The first two rounds start at the file's magic and inside its header.
    round_index = seed // len(CORRUPTIONS)
    start = (0, 30)[round_index] if round_index < 2 else int(rng.integers(len(content)))
    if corruption == "truncation":
        return content[:start], start, len(content)
    if corruption == "zero tail":
        return content[:start].ljust(len(content), b"\0"), start, len(content)
    end = start + int(rng.integers(1, 200_000))
    replacement = rng.bytes(end - start) if corruption == "random range" else b""
    return content[:start] + replacement + content[end:], start, end


@pytest.fixture(scope="module", params=range(24))
def recovery(request, recording_path, tmp_path_factory):
    """A workspace that has imported a corrupted copy of the recording."""
    seed = request.param
    corruption = CORRUPTIONS[seed % len(CORRUPTIONS)]
    content, start, end = corrupt_content(recording_path.read_bytes(), corruption, seed)
    path = tmp_path_factory.mktemp("corrupt") / "00000.mcap"
    path.write_bytes(content)
    intact_frame_count = sum(
        frame_end <= start or frame_start >= end
        for frame_start, frame_end in read_frame_ranges(recording_path)
    )
    cli = CommandRunner(tmp_path_factory.mktemp("recovery"))
    summary = cli.run_json("import", "--all-frames", path, *SIZE_OPTION)
    return Recovery(cli, path, corruption, intact_frame_count, summary)


def test_import_recovers_intact_frames_and_reports_loss(recovery):
    assert recovery.summary["added"] == recovery.intact_frame_count
    # The estimate needs the lost bytes to be present, and enough frames to measure the data rate.
    if recovery.corruption in ("zero tail", "random range") and recovery.intact_frame_count >= 8:
        expected_seconds = (FRAME_COUNT - recovery.intact_frame_count) / FRAMES_PER_SECOND
        assert recovery.summary["seconds_lost"] == pytest.approx(expected_seconds, abs=0.3)


def test_import_adds_remaining_frames_once_file_is_complete(recovery, recording_path):
    recovery.path.write_bytes(recording_path.read_bytes())
    summary = recovery.cli.run_json("import", "--all-frames", recovery.path)
    assert summary["added"] == FRAME_COUNT - recovery.intact_frame_count


def test_import_rejects_foreign_file(cli, tmp_path):
    path = tmp_path / "other.mcap"
    path.write_bytes(b"\x89MCAP0\r\n" + b"another program's file" * 9)
    assert "other.mcap: is not an mjuglass recording" in cli.run_failing("import", path)
