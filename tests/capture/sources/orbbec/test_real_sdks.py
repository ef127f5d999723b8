"""Orbbec's real wheels, as far as they can be tested without a camera."""

import ast
import os
import shlex
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from mjuglass import Aligner
from mjuglass.simulation.renderer import CALIBRATION
from tests.capture.helpers import DOUBLE_DIRECTORY, render_double_frames

MODULE_SCOPE = ""


def read_interface(path):
    """Return the members of the module and of each class, with the argument counts of each."""
    interface = {MODULE_SCOPE: {}}
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.FunctionDef):
            interface[MODULE_SCOPE][node.name] = {len(node.args.args)}
        elif isinstance(node, ast.ClassDef):
            interface[node.name] = collect_members(node)
        elif isinstance(node, ast.Assign) and "enum.Enum" in ast.unparse(node.value):
            member_names = node.value.args[1].value.split()
            interface[node.targets[0].id] = {name: set() for name in member_names}
    return interface


def collect_members(class_node):
    members = {}
    for node in ast.walk(class_node):
        if isinstance(node, ast.FunctionDef) and node in class_node.body:
            members.setdefault(node.name, set()).add(len(node.args.args))
        elif isinstance(node, ast.AnnAssign):
            members.setdefault(node.target.id, set())
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            members.setdefault(node.attr, set())
    return members


@pytest.mark.parametrize("generation", ["v1", "v2"])
def test_double_is_subset_of_real_sdk(tools, generation):
    real_interface = read_interface(tools / f"orbbec-{generation}/pyorbbecsdk/pyorbbecsdk.pyi")
    real_interface["VideoFrame"] |= real_interface["Frame"]
    real_interface.setdefault("OBD2CTransform", real_interface.get("OBExtrinsic"))  # Renamed in v2.
    public_members = [
        (scope, name, argument_counts)
        for scope, members in read_interface(DOUBLE_DIRECTORY / "pyorbbecsdk.py").items()
        for name, argument_counts in members.items()
        if not name.startswith("_")
    ]
    assert len(public_members) > 60
    for scope, name, argument_counts in public_members:
        if generation == "v2" and name == "get_device_by_index":  # v2 adds an optional access mode.
            argument_counts = {count + 1 for count in argument_counts}
        assert argument_counts <= real_interface[scope][name], (scope, name)


def run_python(python_command, wheel_directory, working_directory, *arguments):
    search_paths = dict.fromkeys(("PYTHONPATH", "LD_LIBRARY_PATH"), str(wheel_directory))
    return subprocess.run(
        [*python_command, *map(str, arguments)],
        env=os.environ | search_paths,
        cwd=working_directory,
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.fixture
def v2_python(tools):
    if not (python := tools / "robot/bin/python").exists():
        pytest.skip("Orbbec's wheels are tested on Python 3.10")
    return [python]


@pytest.fixture
def v1_python(tools, tmp_path, request):
    """MJUGLASS_TEST_V1_PYTHON names an interpreter for hosts on which the v1 wheel cannot run."""
    explicit_command = shlex.split(os.environ.get("MJUGLASS_TEST_V1_PYTHON", ""))
    python_command = explicit_command or request.getfixturevalue("v2_python")
    code = "import pyorbbecsdk; pyorbbecsdk.Context()"
    if run_python(python_command, tools / "orbbec-v1", tmp_path, "-c", code).returncode:
        pytest.skip("the v1 wheel needs glibc 2.38 and a USB subsystem")
    return python_command


@pytest.mark.parametrize("generation", ["v1", "v2"])
def test_real_sdk_enumerates_without_log_files(tools, tmp_path, request, generation):
    python_command = request.getfixturevalue(f"{generation}_python")
    (directory := tmp_path / "empty").mkdir()
    arguments = ("-m", "mjuglass", "capture", "--cameras", 8)
    result = run_python(python_command, tools / f"orbbec-{generation}", directory, *arguments)
    assert result.returncode == 1
    assert "of 8 Orbbec cameras" in result.stderr
    assert not list(directory.iterdir())


@pytest.fixture
def capture_bag(tools, v1_python, double):
    """A function that runs the capture command on a bag of 30 frames, under the real SDK v1."""
    wheel_directory = tools / "orbbec-v1"
    run = partial(run_python, v1_python, wheel_directory, double.directory)
    assert run(Path(__file__).with_name("write_bag.py"), wheel_directory, 30).returncode == 0
    command = ("-m", "mjuglass", "-C", double.paths.root, "capture")
    return partial(run, *command, "--source", "orbbec:scene.bag")


def test_bag_without_calibration_is_rejected(capture_bag):
    assert "calibration is unusable" in capture_bag("--cameras", 1).stderr


def test_bag_is_recorded_with_rig_calibration(capture_bag, double):
    (double.directory / "cam1.json").write_text(CALIBRATION.model_dump_json())
    rig_path = double.directory / "rig.yaml"
    rig_path.write_text("cameras: {cam1: {serial: bag, calibration: cam1.json}}")
    result = capture_bag("--rig", rig_path)
    assert result.returncode == 0, result.stderr
    assert double.cli.run_json("import", "--all-frames")["added"] >= 25
    expected = Aligner(CALIBRATION)(render_double_frames()[0].raw_depth)
    np.testing.assert_array_equal(double.cli.load_dataset()[5]["depth"], expected)
