"""The JSON keys of scores."""

from mjuglass.metrics.iou import Scores
from mjuglass.metrics.per_image import PerImageScores


def serialize_scores(scores: Scores) -> dict[str, float | None]:
    """Return pooled scores as a JSON object."""
    return {"iou": scores.iou, "miou": scores.miou, "biou": scores.biou}


def serialize_per_image_scores(scores: PerImageScores) -> dict[str, float | None]:
    """Return per-image scores as a JSON object."""
    return {"iou": scores.iou, "f_beta": scores.f_beta, "mae": scores.mae, "ber": scores.ber}
