"""Random sequences of operations, each step of which is checked against a reference model.

`MJUGLASS_TEST_SEQUENCES=100` runs seeds 0 to 99. A failure prints its seed and its steps.
"""

import os
import random
import sys
import time

import pytest

from tests.helpers import requires_torch
from tests.workspace.stateful.operations import Environment, WorkspaceDriver

_SEQUENCE_COUNT = int(os.environ.get("MJUGLASS_TEST_SEQUENCES") or 6)
_MIN_STEP_COUNT = 23
# The keys are methods of `WorkspaceDriver`. Some rules apply only after several specific
# operations, which independent samples would rarely produce, so those are also sampled together.
_WEIGHTS_BY_OPERATIONS = {
    ("import_new_source",): 12,
    ("import_existing_source",): 3,
    ("import_edited_source",): 5,
    ("merge_export",): 5,
    ("import_drawn_masks",): 4,
    ("import_empty_masks",): 5,
    ("import_stale_masks",): 3,
    ("suggest_masks",): 3,
    ("review_drafts",): 3,
    ("undo_annotations",): 5,
    ("remove_frames",): 4,
    ("purge_frames",): 3,
    ("purge_interval",): 2,
    ("restore_frames",): 4,
    ("build_splits",): 5,
    ("reset_splits",): 3,
    ("edit_model_code",): 2,
    ("train_model",): 5,
    ("fine_tune_run",): 3,
    ("evaluate_runs",): 6,
    ("purge_interval", "import_neighbors"): 4,
    ("remove_frames", "reset_splits", "restore_frames"): 2,
    ("train_model", "import_test_copies", "evaluate_runs"): 4,
    ("train_model", "remove_frames", "fine_tune_run", "reset_splits", "evaluate_runs"): 1,
    ("train_model", "suggest_masks", "review_drafts", "reset_splits"): 4,
    ("suggest_masks", "assign_drafts", "reset_splits", "return_drafts"): 2,
}

pytestmark = [requires_torch, pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")]


@pytest.fixture
def environment(tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        # Trust markers go to one of these directories, depending on the platform.
        for variable in ("XDG_CONFIG_HOME", "APPDATA", "HOME"):
            patch.setenv(variable, str(tmp_path / "config"))
        # In UTC, local time and the time in a file name cannot be confused.
        patch.setenv("TZ", "KST-9")
        _apply_time_zone()
        yield Environment(tmp_path)
    _apply_time_zone()
    for name in ("threshold_model", "threshold_settings"):
        sys.modules.pop(name, None)


def _apply_time_zone():
    if hasattr(time, "tzset"):
        time.tzset()


def generate_steps(seed):
    """Return an index, an operation and a seed for each step, so that any step can be omitted."""
    generator = random.Random(seed)
    operations = ["import_initial_sources"]
    while len(operations) < _MIN_STEP_COUNT:
        operations += generator.choices(*zip(*_WEIGHTS_BY_OPERATIONS.items(), strict=True))[0]
    operations += ["train_model", "evaluate_runs"]
    return [
        (index, operation, generator.getrandbits(32)) for index, operation in enumerate(operations)
    ]


def run_steps(environment, steps):
    driver = WorkspaceDriver(environment, environment.directory / "main")
    for index, operation, step_seed in steps:
        environment.log.append(f"{index}. {operation}")
        environment.start_step(index, random.Random(step_seed))
        getattr(driver, operation)()
        driver.check_state()


@pytest.mark.parametrize("seed", range(_SEQUENCE_COUNT))
def test_workspace_matches_reference_model(environment, seed):
    try:
        run_steps(environment, generate_steps(seed))
    except Exception as error:
        steps = "\n".join(environment.log)
        raise AssertionError(f"seed={seed} failed: {error!r}\nSteps:\n{steps}") from error
