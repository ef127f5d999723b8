import json

import cv2
import numpy as np
import pytest

from mjuglass import Workspace
from mjuglass.core import NextStep
from tests.audit.helpers import (
    CENTER_MASK,
    SCENE_SIZE,
    write_clean_set,
    write_frame,
    write_leaked_frame,
)
from tests.helpers import make_scene_frame
from tests.workspace.helpers import copy_workspace, create_workspace

FAULTY_DEPTH_SEEDS = range(40, 44)
DEPTH_DX = 5
DEPTH_DY = -3


def make_near_duplicate(rgb):
    """Return `rgb` as a camera would record it again: displaced, darker and with new noise."""
    width, height = SCENE_SIZE
    transform = cv2.getRotationMatrix2D((width / 2, height / 2), angle=0.5, scale=1.01)
    transform[:, 2] += (2, -1)
    displaced = cv2.warpAffine(rgb, transform, SCENE_SIZE, borderMode=cv2.BORDER_REFLECT)
    noise = np.random.default_rng(5).normal(0, 3, rgb.shape)
    return (0.9 * displaced + noise).clip(0, 255).astype(np.uint8)


def write_faulty_frames(directory):
    """Write one training frame for each fault of an image or a mask."""
    train_directory = write_leaked_frame(directory) / "train"
    for name, seed, change_color in (
        ("duplicate", 9, make_near_duplicate),
        ("blurred", 30, lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 3)),
        ("dark", 33, lambda rgb: rgb // 4),
    ):
        rgb, depth = make_scene_frame(seed)
        write_frame(train_directory, name, change_color(rgb), depth)
    write_frame(train_directory, "empty", *make_scene_frame(31), np.zeros_like(CENTER_MASK))
    write_frame(train_directory, "inverted", *make_scene_frame(32), 1 - CENTER_MASK)
    return directory


@pytest.fixture(scope="module")
def clean_workspace(tmp_path_factory):
    image_set = write_clean_set(tmp_path_factory.mktemp("clean"))
    return create_workspace(tmp_path_factory, image_set, SCENE_SIZE)


@pytest.fixture(scope="module")
def faulty_workspace(clean_workspace, tmp_path_factory):
    directory = tmp_path_factory.mktemp("faulty")
    workspace = copy_workspace(clean_workspace, Workspace(directory / "workspace"))
    for seed in FAULTY_DEPTH_SEEDS:
        rgb, depth = make_scene_frame(seed)
        shifted_depth = np.roll(depth, (DEPTH_DY, DEPTH_DX), (0, 1))
        write_frame(directory / "shifted", f"shifted{seed}", rgb, shifted_depth)
        write_frame(directory / "scaled", f"scaled{seed}", *make_scene_frame(seed + 10))
    workspace.import_paths(write_faulty_frames(directory / "faults"))
    workspace.import_paths(directory / "shifted")
    workspace.import_paths(directory / "scaled", depth_unit_mm=0.1)
    return workspace


@pytest.fixture(scope="module")
def audit_result(faulty_workspace):
    return faulty_workspace.audit_dataset()


@pytest.fixture(scope="module")
def names_by_id(faulty_workspace):
    return {record.id: record.name for record in faulty_workspace.load_dataset().records}


@pytest.fixture
def leaky_workspace(clean_workspace, workspace, tmp_path):
    copy_workspace(clean_workspace, workspace).import_paths(write_leaked_frame(tmp_path / "leaked"))
    return workspace


def test_audit_dataset_finds_nothing_in_clean_set(clean_workspace):
    assert clean_workspace.audit_dataset().findings == ()


@pytest.mark.parametrize(
    ("kind", "expected_names"),
    [
        ("leak", {"leak"}),
        ("duplicate", {"duplicate"}),
        ("blur", {"blurred"}),
        ("empty-mask", {"empty"}),
        ("inverted-mask", {"inverted"}),
        ("depth-unit", {f"scaled{seed}" for seed in FAULTY_DEPTH_SEEDS}),
        ("depth-shift", {f"shifted{seed}" for seed in FAULTY_DEPTH_SEEDS}),
    ],
)
def test_audit_dataset_finds_injected_fault(audit_result, names_by_id, kind, expected_names):
    findings = [finding for finding in audit_result.findings if finding.kind == kind]
    names = {names_by_id[frame_id] for finding in findings for frame_id in finding.frame_ids}
    assert names == expected_names
    assert audit_result.finding_counts[kind] == len(findings)


def test_audit_dataset_measures_depth_shift(audit_result):
    (finding,) = [finding for finding in audit_result.findings if finding.kind == "depth-shift"]
    assert finding.details["shift_px"] == pytest.approx([DEPTH_DX, DEPTH_DY], abs=1)
    assert finding.next_step is NextStep.REALIGN_DEPTH


def test_audit_dataset_ranks_leak_first(audit_result):
    assert audit_result.findings[0].kind == "leak"


def test_audit_dataset_tags_dark_frame(audit_result, names_by_id):
    (frame_id,) = audit_result.frame_ids_by_tag["poor light"]
    assert names_by_id[frame_id] == "dark"


def test_audit_dataset_saves_findings(audit_result, faulty_workspace):
    document = json.loads(faulty_workspace.paths.audit_report.read_bytes())
    assert [(finding["kind"], tuple(finding["frames"])) for finding in document["findings"]] == [
        (finding.kind, finding.frame_ids) for finding in audit_result.findings
    ]


def test_audit_dataset_finds_only_blur_in_video_of_rotating_camera(workspace, real_data):
    workspace.import_paths(real_data / "tum-sequence")
    counts = workspace.audit_dataset().finding_counts
    assert counts["depth-shift"] == 0
    assert counts["depth-unit"] == 0
    assert counts["blur"] == 25


def test_build_splits_withholds_training_side_of_leak(leaky_workspace):
    (duplicate,) = leaky_workspace.build_splits().withheld_duplicates
    assert duplicate.id.startswith("leak-")
    assert duplicate.original_id.startswith("1-")
    assert duplicate.original_split == "test"


def test_audit_dataset_finds_no_leak_after_build_splits(leaky_workspace):
    leaky_workspace.build_splits()
    assert leaky_workspace.audit_dataset().finding_counts["leak"] == 0


def test_audit_finds_no_shift_in_holes_of_transparent_objects(workspace, real_data):
    workspace.import_paths(sorted(real_data.glob("mju-layout/*.zip")))
    assert workspace.audit_dataset().finding_counts["depth-shift"] == 0
