import errno
from pathlib import Path

import pytest

from mjuglass import CorruptDataError, Predictor
from tests.helpers import requires_torch

pytestmark = requires_torch


def test_evaluate_run_uses_cache_instead_of_model(trained_workspace, smoke_run, monkeypatch):
    expected_iou = trained_workspace.evaluate_run(smoke_run.name).iou
    monkeypatch.setattr(Predictor, "load", lambda path: pytest.fail(f"{path} was loaded"))
    assert trained_workspace.evaluate_run(smoke_run.name).iou == expected_iou


def test_evaluate_run_ignores_cache_of_other_weights(trained_workspace, smoke_run):
    trained_workspace.evaluate_run(smoke_run.name)
    weights_file = trained_workspace.paths.runs / smoke_run.name / "weights.safetensors"
    weights_file.write_bytes(weights_file.read_bytes()[:100])
    with pytest.raises(CorruptDataError, match="cannot be loaded"):
        trained_workspace.evaluate_run(smoke_run.name)


def test_evaluate_run_scores_read_only_workspace(trained_workspace, smoke_run, monkeypatch):
    cache_file = trained_workspace.paths.runs / smoke_run.name / "tallies.npz"
    expected_iou = trained_workspace.evaluate_run(smoke_run.name).iou
    cache_file.unlink()
    open_path = Path.open

    # Permissions do not restrict root. A read-only mount also rejects unlinking an absent file.
    def reject_write(*_arguments, **_options):
        raise OSError(errno.EROFS, "Read-only file system")

    def open_read_only(path, mode="r", *arguments, **options):
        function = reject_write if set(mode) & set("wxa+") else open_path
        return function(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_read_only)
    monkeypatch.setattr(Path, "unlink", reject_write)
    assert trained_workspace.evaluate_run(smoke_run.name).iou == expected_iou
    assert not cache_file.exists()
