import pickle

import pytest

from mjuglass import DataLeakageError, NotFoundError, UnsupportedVersionError
from mjuglass.core import NextStep, check_format_version, locate_errors


def test_error_text_joins_location_reason_and_next_step():
    error = NotFoundError("holds no run.", "runs", NextStep.TRAIN_MODEL)
    assert str(error) == "runs: holds no run. Train one with train_model()."


@pytest.mark.parametrize(
    "error",
    [
        NotFoundError("holds no run.", "runs", NextStep.TRAIN_MODEL),
        UnsupportedVersionError("has a later format.", "run.json", version=2),
        DataLeakageError("was trained on a test frame.", "run", frame_ids=["0001"]),
    ],
    ids=lambda error: type(error).__name__,
)
def test_error_keeps_fields_when_pickled(error):
    restored_error = pickle.loads(pickle.dumps(error))
    assert type(restored_error) is type(error)
    assert vars(restored_error) == vars(error)


def test_locate_errors_prepends_location():
    with pytest.raises(NotFoundError) as error_info, locate_errors("masks.zip"):
        raise NotFoundError("does not exist.", "0001.png")
    assert error_info.value.location == "masks.zip: 0001.png"


def test_check_format_version_rejects_later_version():
    with pytest.raises(UnsupportedVersionError) as error_info:
        check_format_version("run.json", version=3, max_version=2)
    assert error_info.value.version == 3
