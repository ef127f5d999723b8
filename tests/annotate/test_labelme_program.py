"""The real labelme, on a virtual display."""

import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from mjuglass import NotFoundError, Workspace
from tests.annotate.helpers import list_labeled_names
from tests.helpers import CommandRunner, write_image_set

SCREEN_WIDTH = 1280
SCREEN_HEIGHT = 900
SQUARE_CORNERS = ((400, 300), (700, 300), (700, 600), (400, 600))
SAVE_TIMEOUT_SECONDS = 10


@pytest.fixture
def display():
    if sys.platform != "linux" or not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("Xvfb or xdotool is not installed")
    screen = f"{SCREEN_WIDTH}x{SCREEN_HEIGHT}x24"
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", screen]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def run_xdotool(script, environment):
    command = ["xdotool", *script.split()]
    return subprocess.check_output(command, env=environment, timeout=90, text=True)


def draw_square_and_quit(labels_directory, environment):
    """Label a square as glass in the first frame, go to the next frame, and close labelme."""
    window = run_xdotool("search --sync --onlyvisible --name 0000-", environment).split()[0]
    scripts = [
        f"windowsize {window} {SCREEN_WIDTH} {SCREEN_HEIGHT} windowmove {window} 0 0",
        f"windowfocus {window} sleep 2 key ctrl+n",
        *(
            f"sleep 0.3 mousemove {x} {y} sleep 0.3 click 1"
            for x, y in (*SQUARE_CORNERS, SQUARE_CORNERS[0])
        ),
        "sleep 1 type glass",
        "sleep 0.5 key Return sleep 0.5 key Return",
    ]
    for script in scripts:
        run_xdotool(script, environment)
    deadline = time.monotonic() + SAVE_TIMEOUT_SECONDS
    while not any(labels_directory.glob("frames/*.json")) and time.monotonic() < deadline:
        time.sleep(0.1)
    run_xdotool(f"windowfocus {window} sleep 0.5 key d sleep 1 key ctrl+q", environment)


@pytest.mark.parametrize("major_version", [6, 7])
def test_run_labelme_returns_drawn_polygon(tmp_path, tools, display, major_version):
    # labelme parses --config as YAML first, and a path with ": " would be a mapping.
    workspace = Workspace(tmp_path / "run 2: hall")
    workspace.import_paths(
        write_image_set(tmp_path / "set", range(2), ["image", "depth"], width=640, height=480)
    )
    environment = os.environ | {
        "DISPLAY": display,
        "HOME": str(tmp_path),
        "MJUGLASS_LABELME": str(tools / f"labelme-{major_version}/bin/labelme"),
    }
    with CommandRunner(workspace.directory).start_process("annotate", env=environment) as process:
        try:
            draw_square_and_quit(workspace.paths.labels, environment)
            output, _ = process.communicate(timeout=30)
        finally:
            process.kill()
    assert "1 masks set" in output
    assert list_labeled_names(workspace) == ["0000"]
    rows, columns = np.nonzero(workspace.load_dataset()[0]["mask"])
    bounding_box_area = (np.ptp(rows) + 1) * (np.ptp(columns) + 1)
    assert len(rows) == bounding_box_area > 100 * 100


def test_find_labelme_gives_install_command(unlabeled_workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("MJUGLASS_LABELME", str(tmp_path / "missing"))
    with pytest.raises(NotFoundError, match="pipx install labelme"):
        unlabeled_workspace.label_frames()
