import pytest

from mjuglass import InvalidInputError
from mjuglass.dataset import Snapshot
from mjuglass.review.rendering import render_prediction
from tests.helpers import SIZE, requires_torch, write_image_set
from tests.inference.helpers import save_holes_model


@requires_torch
def test_render_prediction_rejects_frame_without_required_depth(workspace, tmp_path):
    workspace.import_paths(write_image_set(tmp_path / "set", [0], ["image"]), size=SIZE)
    model = save_holes_model(tmp_path / "holes")
    with pytest.raises(InvalidInputError, match="has no depth"):
        render_prediction(model, Snapshot(workspace.paths.dataset), 0)
