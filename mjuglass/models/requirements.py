"""Checking data against what a model needs."""

from collections.abc import Iterable

from mjuglass.core import InvalidInputError
from mjuglass.models.specs import ModelSpec, get_model_spec


def find_depth_model(names: Iterable[str]) -> str | None:
    """Return the first of the models that requires depth, if any does."""
    return next((spec.name for spec in map(get_model_spec, names) if spec.requires_depth), None)


def require_depth(spec: ModelSpec, has_depth: bool, subject: str, location: object = None) -> None:
    """Check that a model that requires depth gets it.

    Args:
        spec: The model.
        has_depth: Whether the data has depth.
        subject: The data, as the subject of a sentence, such as "the test split".
        location: The file or frame that the error names.

    Raises:
        InvalidInputError: If the model requires depth and there is none.
    """
    if spec.requires_depth and not has_depth:
        raise InvalidInputError(
            f"{subject} has no depth, which {spec.name} needs. Provide depth, or use a model whose "
            "name ends in -rgb.",
            location,
        )
