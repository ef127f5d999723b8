"""Controlling the SDK double, and waiting for conditions instead of for fixed durations."""

import json
import os
import sys
import threading
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from mjuglass.capture.pipeline import capture_recording
from mjuglass.capture.status import SwapResult
from mjuglass.core.paths import WorkspacePaths
from mjuglass.formats.images import encode_jpeg
from mjuglass.simulation.renderer import Renderer
from mjuglass.simulation.scene import Scene
from tests.helpers import CommandRunner

DOUBLE_DIRECTORY = Path(__file__).parent / "double"
FPS = 15
TIMEOUT_SECONDS = 60

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or /sys")


@cache
def render_double_frames():
    """Return the frames that the double's cameras A and B deliver."""
    return [Renderer(*pose).render(Scene(2, 0), 1.0) for pose in ((0.2, 0), (0.95, 45))]


class OrbbecDouble:
    """The state directory of the SDK double, and a workspace to record into."""

    def __init__(self, directory):
        self.directory = directory
        self.paths = WorkspacePaths(directory / "work späce")
        self.cli = CommandRunner(self.paths.root)
        for index, frame in enumerate(render_double_frames()):
            (directory / f"scene{index}.jpg").write_bytes(encode_jpeg(frame.rgb))
            np.save(directory / f"scene{index}.npy", frame.raw_depth)

    def set_scenario(self, camera_a=(), camera_b=(), **scenario):
        """Replace the scenario atomically. The double's docstring lists the keys."""
        # B is enumerated first, so that the order of serials differs from that of the ports.
        cameras = {"B": {"scene": 1, **dict(camera_b)}, "A": {"scene": 0, **dict(camera_a)}}
        scenario |= {"cameras": cameras, "workspace": str(self.paths.root)}
        partial_path = self.directory / "scenario.partial"
        partial_path.write_text(json.dumps(scenario))
        partial_path.replace(self.directory / "scenario.json")


@contextmanager
def install_double(directory, **scenario):
    """Make the double importable as pyorbbecsdk, here and in child processes."""
    double = OrbbecDouble(directory)
    double.set_scenario(**scenario)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(DOUBLE_DIRECTORY)
        monkeypatch.setenv("PYTHONPATH", str(DOUBLE_DIRECTORY), prepend=os.pathsep)
        monkeypatch.setenv("ORBBEC_DOUBLE_DIRECTORY", str(directory))
        try:
            yield double
        finally:
            sys.modules.pop("pyorbbecsdk", None)


def wait_until(condition, timeout_seconds=TIMEOUT_SECONDS):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def capture_until(paths, condition):
    """Record until `condition(status)` holds. A fixed duration would depend on the host's speed."""
    stop_event = threading.Event()

    def check_status(status):
        assert status.elapsed_seconds < TIMEOUT_SECONDS, status
        if condition(status):
            stop_event.set()

    return capture_recording(paths, fps=FPS, stop_event=stop_event, on_status=check_status)


def is_verified(camera_status):
    return camera_status.swap_result is SwapResult.VERIFIED
