import pytest

from tests.audit.helpers import (
    CENTER_MASK,
    SCENE_SIZE,
    write_clean_set,
    write_frame,
    write_leaked_frame,
)
from tests.helpers import CommandRunner, make_scene_frame
from tests.workspace.helpers import (
    copy_workspace,
    create_workspace,
    list_frame_ids,
    write_recipe,
)

# The command prints five findings of each kind.
INVERTED_MASK_SEEDS = range(30, 36)


@pytest.fixture(scope="module")
def faulty_workspace(tmp_path_factory):
    """31 frames, with one leak and six inverted masks."""
    directory = write_leaked_frame(write_clean_set(tmp_path_factory.mktemp("faulty")))
    for seed in INVERTED_MASK_SEEDS:
        write_frame(
            directory / "train", f"inverted{seed}", *make_scene_frame(seed), 1 - CENTER_MASK
        )
    return create_workspace(tmp_path_factory, directory, SCENE_SIZE)


@pytest.fixture(scope="module")
def audit_output(faulty_workspace):
    return CommandRunner(faulty_workspace.directory)("audit")


@pytest.fixture(scope="module")
def audit_document(faulty_workspace):
    return CommandRunner(faulty_workspace.directory).run_json("audit")


def test_audit_prints_counts(audit_output):
    lines = audit_output.splitlines()
    assert lines[0] == "7 findings in 31 frames."
    assert {"leak: 1", "inverted-mask: 6"} <= set(lines)


def test_audit_limits_printed_findings(audit_output):
    assert audit_output.count("Next: mjuglass annotate open inverted") == 5
    assert "--json list the rest" in audit_output


def test_audit_suggests_cross_check_for_unchecked_masks(audit_output):
    assert "No run could check 31 masks" in audit_output
    assert "--cross-check" in audit_output


def test_audit_serializes_counts(audit_document):
    counts = {kind: count for kind, count in audit_document["counts"].items() if count}
    assert counts == {"leak": 1, "inverted-mask": 6}
    assert audit_document["masks_unjudged"] == 31
    assert audit_document["masks_judged_by"] == {}


def test_audit_serializes_next_step_as_command(audit_document):
    finding = audit_document["findings"][-1]
    assert finding["next_step"] == f"mjuglass annotate open {finding['frames'][0]}"


def test_audit_warns_about_recipe_without_cross_check(populated_cli):
    assert "--recipe has no effect" in populated_cli("audit", "--recipe", "quick")


def test_audit_cross_check_trains_two_folds_with_recipe(populated_cli, workspace, tmp_path):
    recipe_file = write_recipe(tmp_path, "{base: smoke, max_steps: 2}")
    populated_cli("audit", "--cross-check", "--recipe", recipe_file)
    assert set(workspace.list_runs()["name"]) == {"lite-tuned_half1-0", "lite-tuned_half2-0"}


def test_build_split_serializes_leak_that_it_withholds(faulty_workspace, workspace, cli):
    copy_workspace(faulty_workspace, workspace)
    ids_by_name = {frame_id.partition("-")[0]: frame_id for frame_id in list_frame_ids(workspace)}
    (duplicate,) = cli.run_json("build-split")["near_copies"]
    assert duplicate["id"] == ids_by_name["leak"]
    assert duplicate["original"] == ids_by_name["1"]
    assert duplicate["original_split"] == "test"
