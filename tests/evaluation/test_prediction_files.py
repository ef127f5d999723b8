import numpy as np
import pytest
from PIL import Image

from mjuglass import InvalidInputError, NotFoundError
from tests.evaluation.helpers import compute_pooled_iou, predict_shifted_mask, write_predictions
from tests.helpers import save_image

ENCODERS = {
    "0 and 1": lambda mask: mask.astype(np.uint8),
    "0 and 255": lambda mask: np.where(mask, 255, 0).astype(np.uint8),
    "0 and 127": lambda mask: np.where(mask, 127, 0).astype(np.uint8),
    "16-bit probability": lambda mask: np.where(mask, 65535, 200).astype(np.uint16),
    "8-bit probability": lambda mask: np.where(mask, 140, 100).astype(np.uint8),
    "one color": lambda mask: np.where(mask[..., None], [128, 0, 0], 0).astype(np.uint8),
    "1-bit": Image.fromarray,
}


@pytest.fixture
def data(split_workspace):
    return split_workspace.load_dataset("test")


@pytest.mark.parametrize("encoding", ENCODERS)
def test_evaluate_predictions_infers_encoding(split_workspace, data, tmp_path, encoding):
    result = split_workspace.evaluate_predictions(
        write_predictions(data, tmp_path, ENCODERS[encoding])
    )
    assert result.iou == pytest.approx(compute_pooled_iou(data, predict_shifted_mask))


def test_evaluate_predictions_ignores_suffix_case_and_other_files(split_workspace, data, tmp_path):
    (tmp_path / "Thumbs.db").write_text("not a prediction")
    result = split_workspace.evaluate_predictions(write_predictions(data, tmp_path, suffix=".PNG"))
    assert result.iou == pytest.approx(compute_pooled_iou(data, predict_shifted_mask))


def test_evaluate_predictions_rejects_class_indices(split_workspace, data, tmp_path):
    write_predictions(data, tmp_path, lambda mask: mask + np.uint8(1))
    with pytest.raises(InvalidInputError, match="values 1, 2"):
        split_workspace.evaluate_predictions(tmp_path)


def test_evaluate_predictions_rejects_other_size(split_workspace, data, tmp_path):
    path = min(write_predictions(data, tmp_path).iterdir())
    save_image(path, np.zeros((5, 5), np.uint8))
    with pytest.raises(InvalidInputError, match="is 5×5") as error_info:
        split_workspace.evaluate_predictions(tmp_path)
    assert error_info.value.location == str(path)


def test_evaluate_predictions_rejects_missing_file(split_workspace, data, tmp_path):
    path = min(write_predictions(data, tmp_path).iterdir())
    path.unlink()
    with pytest.raises(NotFoundError) as error_info:
        split_workspace.evaluate_predictions(tmp_path)
    assert f"1 of 12 frames, such as {path.name}" in error_info.value.reason
