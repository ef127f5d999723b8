"""The dataset under crashes, I/O errors and a full disk."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import (
    SIZE,
    SIZE_OPTION,
    make_box_shape,
    write_image_set,
    write_labelme,
)

INJECTOR_SOURCE = Path(__file__).with_name("fault_injector.c")
REPOSITORY_ROOT = Path(__file__).parents[2]
# Each command makes more calls than this, so a lower count means that interception has failed.
MIN_FAULT_COUNT = 16


@pytest.fixture(scope="module")
def injector_library(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    library = tmp_path_factory.mktemp("injector") / "injector.so"
    subprocess.run(["cc", "-shared", "-fPIC", INJECTOR_SOURCE, "-o", library, "-ldl"], check=True)
    return library


def prepare_command(operation, workspace, input_directory):
    """Create the initial workspace and the input files, and return the command's arguments."""
    if operation == "first import":
        workspace.directory.mkdir()
        return ["import", write_image_set(input_directory / "new", [9]), *SIZE_OPTION]
    workspace.import_paths(write_image_set(input_directory / "old", range(4)), size=SIZE)
    if operation == "import":
        return ["import", write_image_set(input_directory / "new", range(4, 7))]
    if operation == "annotate":
        annotation = write_labelme(input_directory / "0001.json", [make_box_shape(0, 0, 5, 5)])
        return ["annotate", "import", annotation]
    if operation == "split":
        return ["build-split"]
    return ["remove", "0001", "--purge"]


@pytest.mark.parametrize("mode", ["KILL", "FAIL_ONCE", "DISK_FULL"])
@pytest.mark.parametrize("operation", ["first import", "import", "annotate", "split", "purge"])
def test_transaction_is_atomic_under_any_fault(
    workspace, tmp_path, injector_library, operation, mode
):
    arguments = prepare_command(operation, workspace, tmp_path)
    environment = {"LD_PRELOAD": str(injector_library), "FAULT_DIRECTORY": str(tmp_path / "faulty")}
    process = subprocess.run(
        [sys.executable, "-m", "tests.dataset.fault_sweep", mode, workspace.directory, *arguments],
        env=os.environ | environment,
        cwd=REPOSITORY_ROOT,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert int(process.stdout) >= MIN_FAULT_COUNT
