"""The paper's scores, and recognizing the dataset that they were measured on."""

from collections.abc import Sequence

from mjuglass.dataset import FrameRecord
from mjuglass.metrics import Scores

PUBLISHED_SCORES_NOTE = (
    "Published figures are single runs from arXiv 2508.01639. The authors' split is unpublished, "
    "so they were measured on other test frames."
)
# IoU, mIoU and bIoU on all test frames and, where published, on the difficult ones.
_SCORES = {
    "deeplabv3plus-rgb": [(89.61, 93.17, 38.09), (88.74, 92.12, 38.10)],
    "pspnet-rgb": [(86.74, 91.43, 25.33), (85.90, 90.31, 25.60)],
    "deeplabv3plus-concat": [(89.76, 93.36, 39.91), (88.74, 92.21, 38.56)],
    "pspnet-concat": [(90.21, 93.67, 32.66), (88.74, 91.49, 30.17)],
    "deeplabv3plus-add": [(89.76, 93.36, 39.91)],
    "pspnet-add": [(90.21, 93.67, 33.60)],
    "deeplabv3plus-wff": [(90.12, 93.61, 40.35), (88.80, 92.36, 39.44)],
    "pspnet-wff": [(90.47, 93.84, 33.69), (89.39, 92.43, 33.09)],
}
_FRAME_COUNT = 4900
_MIN_FRAME_FRACTION = 0.9
_KNOWN_TIMESTAMP = 1693272485
_SECONDS_PER_DAY = 86400


def get_published_scores(model: str) -> dict[str, Scores]:
    """Return a model's published scores for "all" and "difficult", as far as there are any."""
    pairs = zip(("all", "difficult"), _SCORES.get(model, []), strict=False)
    return {subset: Scores(*scores) for subset, scores in pairs}


def is_mju_glass(records: Sequence[FrameRecord]) -> bool:
    """Return whether `records` are nearly all of MJU-Glass and nothing else.

    File names alone would also match other datasets in the same layout.
    """
    return (
        _MIN_FRAME_FRACTION * _FRAME_COUNT <= len(records) <= _FRAME_COUNT
        and all(
            record.camera in ("cam1", "cam2") and record.is_labeled and not record.recording
            for record in records
        )
        and any(
            abs((record.timestamp or 0) - _KNOWN_TIMESTAMP) < _SECONDS_PER_DAY for record in records
        )
    )
