import os

import pytest

from mjuglass import ConflictError
from mjuglass.dataset import Action, open_transaction
from mjuglass.dataset.storage import lock


@pytest.fixture
def locked_workspace(populated_workspace, monkeypatch):
    monkeypatch.setattr(lock, "LOCK_TIMEOUT_SECONDS", 0.1)
    with open_transaction(populated_workspace.paths.dataset, Action.IMPORT_FRAMES):
        yield populated_workspace


def test_write_lock_timeout_names_owner(locked_workspace):
    with pytest.raises(ConflictError) as error_info:
        locked_workspace.build_splits()
    assert f"'import' (process {os.getpid()}" in error_info.value.reason


def test_write_lock_does_not_block_reader(locked_workspace):
    assert locked_workspace.read_status().summary.frame_count == 40
