"""Pixel counts, segmentation scores and confidence intervals."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mjuglass.metrics.mask_scores import compute_scores

__all__ = ["compute_scores"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that code that only formats scores does not load numba.
    if name != "compute_scores":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mjuglass.metrics.mask_scores import compute_scores

    return compute_scores
