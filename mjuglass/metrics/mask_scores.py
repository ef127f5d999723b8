"""Scoring a caller's own masks, with validation of their shapes and values."""

import numpy as np
import numpy.typing as npt

from mjuglass.core import (
    BACKGROUND,
    GLASS,
    IGNORE,
    Array,
    InvalidInputError,
    Message,
    logger,
    threshold_probability,
)
from mjuglass.metrics.confusion import count_pixels
from mjuglass.metrics.iou import Scores, compute_pooled_scores

_WHITE = 255
_MAX_CHANNEL_COUNT = 4
_MAX_LISTED_VALUES = 8


def compute_scores(target: npt.ArrayLike, prediction: npt.ArrayLike) -> Scores:
    """Return IoU, mIoU and bIoU in percent, pooled over all pixels as in evaluation.

    Pooled scores are not means of per-frame scores, so pass all frames in one call.

    Args:
        target: One H×W mask or an N×H×W stack. It is bool, or integer with 0 for background, 1 for
            glass and 255 for ignored pixels. A target of only 0 and 255 therefore has no glass,
            which is logged as a warning: pass a 0/255 mask as `target > 0`.
        prediction: The same shape as `target`. It is bool, integer 0/1 or 0/255, or a
            floating-point probability in [0, 1], which means glass above 0.5.

    Returns:
        The scores. One is None if neither argument has the class or boundary that it measures.

    Raises:
        InvalidInputError: If the shapes differ, or an argument has other dimensions, another dtype
            or other values, such as logits or NaN.
    """
    target = _convert_to_array(target, "target")
    prediction = _convert_to_array(prediction, "prediction")
    if target.shape != prediction.shape:
        raise InvalidInputError(
            f"target has shape {target.shape}, but prediction has shape {prediction.shape}."
        )
    binary_prediction = _binarize_prediction(prediction)
    _check_target(target)

    stack_shape = (-1, *target.shape[-2:])
    counts = map(count_pixels, target.reshape(stack_shape), binary_prediction.reshape(stack_shape))
    return compute_pooled_scores(np.array(list(counts)))


def _convert_to_array(masks: npt.ArrayLike, name: str) -> Array:
    """Return the argument `name` as a non-empty H×W or N×H×W array.

    Raises:
        InvalidInputError: If it is not one.
    """
    if isinstance(masks, np.ma.MaskedArray):
        raise InvalidInputError(
            f"{name} is a masked array, whose mask would be lost. Mark ignored pixels with "
            f"{IGNORE} in target."
        )
    try:
        array = np.asarray(masks)
    except ValueError as error:
        raise InvalidInputError(
            f"{name} cannot be converted to an array. All its masks must have one size ({error})."
        ) from error
    except (TypeError, RuntimeError) as error:  # Raised for tensors on a GPU or with a gradient.
        raise InvalidInputError(f"{name} cannot be converted to an array ({error}).") from error

    if array.ndim not in (2, 3):
        raise InvalidInputError(f"{name} must be H×W or N×H×W, but has shape {array.shape}.")
    if array.size == 0:
        raise InvalidInputError(f"{name} is empty: it has shape {array.shape}.")
    # An H×W×C image would be scored as H masks of width C, which gives a wrong bIoU.
    if array.ndim == 3 and array.shape[2] <= _MAX_CHANNEL_COUNT < array.shape[1]:
        raise InvalidInputError(
            f"{name} has shape {array.shape}, which suggests H×W×C, not N×H×W. Pass one channel, "
            f"such as {name}[..., 0]."
        )
    return array


def _check_target(target: Array) -> None:
    """Check the dtype and values of `target`, and warn if it looks like a 0/255 mask.

    Raises:
        InvalidInputError: If it is neither bool nor integer 0/1/255.
    """
    if target.dtype.kind == "b":
        return
    if target.dtype.kind not in "iu":
        raise InvalidInputError(f"target must be bool or integer, but has dtype {target.dtype}.")
    glass_count = np.count_nonzero(target == GLASS)
    ignored_count = np.count_nonzero(target == IGNORE)
    if glass_count + ignored_count != np.count_nonzero(target):
        raise InvalidInputError(
            f"target must contain only {BACKGROUND} (background), {GLASS} (glass) and {IGNORE} "
            f"(ignore), but contains {_format_unique_values(target)}."
        )
    if ignored_count and not glass_count:
        logger.warning(
            Message(
                f"target contains no value but {BACKGROUND} and {IGNORE}. {IGNORE} means ignore, "
                f"so it is scored as having no glass. If {IGNORE} means glass, pass target > 0."
            )
        )


def _binarize_prediction(prediction: Array) -> Array:
    """Return a boolean array that is true where `prediction` means glass.

    Raises:
        InvalidInputError: If its dtype or values are not those of a mask or a probability.
    """
    if prediction.dtype.kind == "b":
        return prediction
    if prediction.dtype.kind in "iu":
        is_glass = prediction != BACKGROUND
        max_value = int(prediction.max())
        if (
            max_value not in (BACKGROUND, GLASS, _WHITE)
            or (prediction != max_value)[is_glass].any()
        ):
            raise InvalidInputError(
                "An integer prediction must contain only 0 and 1, or only 0 and 255, but contains "
                f"{_format_unique_values(prediction)}. Divide an 8-bit probability by 255."
            )
        return is_glass
    if prediction.dtype.kind != "f":
        raise InvalidInputError(
            f"prediction must be bool, integer or floating-point, but has dtype {prediction.dtype}."
        )
    minimum, maximum = prediction.min(), prediction.max()
    if np.isnan(minimum):
        raise InvalidInputError("prediction contains NaN.")
    if minimum < 0 or maximum > 1:
        raise InvalidInputError(
            "A floating-point prediction must be a probability in [0, 1], but ranges from "
            f"{minimum} to {maximum}. Apply a sigmoid or softmax to logits."
        )
    return threshold_probability(prediction)


def _format_unique_values(array: Array) -> str:
    unique_values = np.unique(array).tolist()
    if len(unique_values) > _MAX_LISTED_VALUES:
        return f"{len(unique_values):,} values from {unique_values[0]} to {unique_values[-1]}"
    return ", ".join(map(str, unique_values))
