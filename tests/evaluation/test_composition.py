import pytest

from mjuglass.dataset import ACCEPTED_DRAFT_ORIGIN, Action, open_transaction
from mjuglass.review.edit_history import EditHistory
from tests.annotate.annotation_files import write_annotations
from tests.helpers import SIZE, make_box_mask, requires_torch, write_image_set
from tests.inference.helpers import save_holes_model

pytestmark = requires_torch


@pytest.fixture
def drafted_workspace(workspace, tmp_path):
    """In train: two imported masks, one from CVAT, one accepted draft and two drafts."""
    write_image_set(tmp_path / "set/train", range(2))
    write_image_set(tmp_path / "set/train", range(2, 6), ["image", "depth"])
    write_image_set(tmp_path / "set/val", range(6, 8))
    write_image_set(tmp_path / "set/test", range(8, 10))
    workspace.import_paths(tmp_path / "set", size=SIZE)
    workspace.suggest_masks(save_holes_model(tmp_path / "model"))
    masks = {"0002": make_box_mask(1, 1, 9, 9)}
    workspace.import_annotations(write_annotations("cvat", tmp_path / "task", masks))
    EditHistory(workspace.paths.dataset).apply_edit("accept", find_frame_id(workspace, "0003"))
    return workspace


def find_frame_id(workspace, name):
    return next(record.id for record in workspace.load_dataset().records if record.name == name)


def test_evaluate_run_counts_origins_and_drafts_of_split(drafted_workspace):
    composition = drafted_workspace.evaluate_run("holes", split="train").composition
    assert composition.origin_counts == {"import": 2, "CVAT": 1, ACCEPTED_DRAFT_ORIGIN: 1}
    assert composition.draft_count == 2


def test_evaluate_run_omits_model_mask_that_earlier_release_put_in_test(drafted_workspace):
    with open_transaction(drafted_workspace.paths.dataset, Action.BUILD_SPLITS) as transaction:
        transaction.set_split(find_frame_id(drafted_workspace, "0003"), "test", None)
    composition = drafted_workspace.evaluate_run("holes").composition
    assert (composition.origin_counts, composition.draft_count) == ({"import": 2}, 1)


@pytest.mark.usefixtures("drafted_workspace")
def test_evaluate_prints_origins_and_drafts(cli):
    expected = f"CVAT 1; import 2; {ACCEPTED_DRAFT_ORIGIN} 1. Drafts, not scored: 2."
    assert expected in cli("evaluate", "holes", "--split", "train")


@pytest.mark.usefixtures("drafted_workspace")
@pytest.mark.parametrize(
    ("arguments", "imported_count"), [(["info"], 6), (["evaluate", "holes", "--split", "train"], 2)]
)
def test_command_serializes_origins_and_drafts(cli, arguments, imported_count):
    document = cli.run_json(*arguments)
    expected_counts = {"import": imported_count, "CVAT": 1, ACCEPTED_DRAFT_ORIGIN: 1}
    assert (document["mask_origins"], document["drafts"]) == (expected_counts, 2)
