import pytest

from mjuglass import GlassDataset, NotFoundError
from mjuglass.core import IGNORE, NextStep
from tests.annotate.helpers import edit_annotation, mock_labelme, read_annotation
from tests.helpers import make_box_shape, requires_torch, write_image_set
from tests.workspace.helpers import copy_workspace, create_workspace

pytestmark = requires_torch

UNLABELED_SEEDS = range(100, 130)


@pytest.fixture(scope="module")
def source_workspace(tmp_path_factory, mju_set):
    """A workspace with a run, and with unlabeled frames that were imported after it."""
    workspace = create_workspace(tmp_path_factory, mju_set)
    workspace.train_model("deeplabv3plus-wff", recipe={"base": "smoke", "max_steps": 80})
    directory = tmp_path_factory.mktemp("unlabeled")
    workspace.import_paths(write_image_set(directory, UNLABELED_SEEDS, ["image", "depth"]))
    return workspace


@pytest.fixture(scope="module")
def uncertainties(source_workspace):
    return source_workspace.suggest_masks().uncertainties


@pytest.fixture
def drafted_workspace(source_workspace, uncertainties, workspace):
    return copy_workspace(source_workspace, workspace)


def test_suggest_masks_drafts_unlabeled_frames_outside_test(source_workspace, uncertainties):
    frames = source_workspace.load_dataset().frames
    assert set(uncertainties) == set(
        frames["id"][~frames["labelled"] & (frames["split"] != "test")]
    )
    assert 0 < len(uncertainties) < len(UNLABELED_SEEDS)


def test_suggest_masks_drafts_test_frames_on_request(drafted_workspace):
    result = drafted_workspace.suggest_masks(include_test=True)
    assert len(result.uncertainties) == len(UNLABELED_SEEDS)


def test_suggest_masks_requires_run(unlabeled_workspace):
    with pytest.raises(NotFoundError, match="holds no run") as error_info:
        unlabeled_workspace.suggest_masks()
    assert error_info.value.next_step is NextStep.TRAIN_MODEL


def test_export_dataset_omits_drafts(drafted_workspace, uncertainties, tmp_path):
    data = GlassDataset(drafted_workspace.export_dataset("hdf5", tmp_path / "glass.h5").path)
    for frame_id in uncertainties:
        assert (data[frame_id]["mask"] == IGNORE).all()


def test_label_frames_opens_most_uncertain_drafts(drafted_workspace, uncertainties, monkeypatch):
    image_paths = []
    mock_labelme(monkeypatch, image_paths.extend)
    drafted_workspace.label_frames(count=3)
    expected_ids = sorted(uncertainties, key=uncertainties.get, reverse=True)[:3]
    assert [path.stem.partition("~")[2] for path in image_paths] == expected_ids


def test_label_frames_opens_draft_as_coarse_polygons(drafted_workspace, monkeypatch):
    shapes = []
    mock_labelme(monkeypatch, lambda images: shapes.extend(read_annotation(images[0])["shapes"]))
    drafted_workspace.label_frames(count=1)
    assert 0 < sum(len(shape["points"]) for shape in shapes) < 40


@pytest.mark.parametrize(
    ("changes", "expected_origin"),
    [
        ({"flags": {"accept_draft": True}}, "model-labelled, accepted"),
        ({"shapes": [make_box_shape(0, 0, 5, 5)]}, "model-labelled, corrected"),
        ({}, "none"),
    ],
    ids=["accepted", "corrected", "unedited"],
)
def test_label_frames_records_origin_of_draft(
    drafted_workspace, uncertainties, monkeypatch, changes, expected_origin
):
    mock_labelme(monkeypatch, lambda images: edit_annotation(images[0], **changes))
    drafted_workspace.label_frames(count=1)
    origins = drafted_workspace.load_dataset().frames.set_index("id")["mask_origin"].fillna("none")
    assert origins[max(uncertainties, key=uncertainties.get)] == expected_origin
