"""Realigning a recording's raw depth with another calibration."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from mjuglass import Aligner, Calibration
from mjuglass.simulation.renderer import CALIBRATION
from tests.helpers import CommandRunner, make_box_shape, write_labelme
from tests.recording.reference_reader import decode_image


class Realignment(NamedTuple):
    workspace_root: Path
    calibration_path: Path
    original_samples: list
    summary: dict


@pytest.fixture(scope="module")
def realignment(recording_path, tmp_path_factory):
    """A workspace in which one frame of cam1 was labeled before cam1 was realigned."""
    directory = tmp_path_factory.mktemp("realignment")
    cli = CommandRunner(directory / "workspace")
    cli("import", recording_path, "--all-frames")
    frame_id = cli.load_dataset(camera="cam1").frames["id"][0]
    cli(
        "annotate",
        "import",
        write_labelme(directory / f"{frame_id}.json", [make_box_shape(0, 0, 9, 9)]),
    )
    original_samples = list(cli.load_dataset(camera="cam1"))
    calibration_path = directory / "calibration.json"
    calibration_path.write_text(
        json.dumps(CALIBRATION.model_dump() | {"translation_mm": [25, 0, 0]})
    )
    summary = cli.run_json("import", recording_path, "--calibration", f"cam1={calibration_path}")
    return Realignment(cli.root, calibration_path, original_samples, summary)


@pytest.fixture
def realigned_cli(realignment, cli):
    shutil.copytree(realignment.workspace_root, cli.root)
    return cli


def assert_only_depth_changed(cli, realignment, recorded_topics):
    aligner = Aligner(Calibration.load(realignment.calibration_path))
    raw_depths = map(decode_image, recorded_topics["/cam1/depth/image_raw"])
    samples = zip(
        realignment.original_samples, cli.load_dataset(camera="cam1"), raw_depths, strict=True
    )
    for original, actual, raw_depth in samples:
        np.testing.assert_equal(actual, original | {"depth": aligner(raw_depth)})


def test_realignment_updates_named_camera(realignment):
    assert (realignment.summary["added"], realignment.summary["updated"]) == (0, 10)


def test_realignment_keeps_ids_and_masks(realigned_cli, realignment, recorded_topics):
    assert_only_depth_changed(realigned_cli, realignment, recorded_topics)


def test_realignment_survives_import_of_copy(
    realigned_cli, realignment, recording_path, recorded_topics, tmp_path
):
    realigned_cli("import", shutil.copy(recording_path, tmp_path))
    assert_only_depth_changed(realigned_cli, realignment, recorded_topics)


def test_realignment_of_all_cameras_skips_realigned_frames(
    realigned_cli, realignment, recording_path
):
    arguments = ("import", recording_path, "--calibration", realignment.calibration_path)
    assert realigned_cli.run_json(*arguments)["updated"] == 10


def test_realignment_rejects_unknown_camera(realigned_cli, realignment, recording_path):
    calibration = f"cam3={realignment.calibration_path}"
    output = realigned_cli.run_failing("import", recording_path, "--calibration", calibration)
    assert "Did you mean 'cam" in output
