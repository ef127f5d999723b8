"""Mapping labels to mask values, and rasterizing an annotation accordingly."""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches

import numpy as np
from PIL import Image

from mjuglass.core import (
    BACKGROUND,
    GLASS,
    IGNORE,
    Array,
    InvalidInputError,
    Message,
    NextStep,
    Size,
)
from mjuglass.formats.annotations.base import Annotation, Rasterizer
from mjuglass.formats.annotations.fields import report_malformed_input
from mjuglass.formats.annotations.rle import RleUnion

LABEL_NAMES = {GLASS: "glass", BACKGROUND: "_background_", IGNORE: "__ignore__"}

_MIN_TYPO_SIMILARITY = 0.75
_MIN_SUGGESTION_SIMILARITY = 0.5
_MAX_LISTED_LABELS = 30
_MAX_QUOTED_LENGTH = 60
# labelme 3 distinguished instances as glass-1, glass-2.
_INSTANCE_SUFFIX_PATTERN = re.compile(r"-\d+$")


def normalize_label(label: str) -> str:
    """Return `label` without letter case and surrounding whitespace."""
    return label.strip().casefold()


class LabelMap:
    """Maps labels to mask values. Those in `LABEL_NAMES` always have their standard meaning.

    Any other label is unknown, which is an error, unless an argument covers it.

    Args:
        glass_labels: More labels that mean glass. If there are any, the remaining labels are
            background, except for those that look like a typo of a known label.
        background_labels: Labels that are not glass.
        all_labels: Whether every remaining label means glass.
    """

    def __init__(
        self,
        glass_labels: Iterable[str] = (),
        background_labels: Iterable[str] = (),
        all_labels: bool = False,
    ) -> None:
        self.glass_labels = set(map(normalize_label, glass_labels))
        self.background_labels = set(map(normalize_label, background_labels))
        self.all_labels = all_labels
        self._values_by_label = {
            **{name: value for value, name in LABEL_NAMES.items()},
            "background": BACKGROUND,
            **dict.fromkeys(self.glass_labels, GLASS),
        }

    def get_mask_value(self, label: str) -> int | None:
        """Return the mask value of `label`, or None if it is another class."""
        label = normalize_label(label)
        if label in self.background_labels:
            return None
        value = self._values_by_label.get(label)
        if value is None:
            value = self._values_by_label.get(_INSTANCE_SUFFIX_PATTERN.sub("", label))
        return GLASS if value is None and self.all_labels else value

    def count_other_labels(self, annotation: Annotation) -> Counter[str]:
        """Count the shapes of each label that is another class."""
        return Counter(
            shape.label for shape in annotation.shapes if self.get_mask_value(shape.label) is None
        )

    def format_label_counts(self, counts: Counter[str]) -> str:
        """List the most frequent labels, with the nearest known label for each unknown one."""
        items = []
        for label, count in counts.most_common(_MAX_LISTED_LABELS):
            item = f"'{label[:_MAX_QUOTED_LENGTH]}' ×{count}"
            if self._is_unknown(label) and (
                suggestion := self._find_nearest_label(label, _MIN_SUGGESTION_SIMILARITY)
            ):
                item += f" (nearest: '{suggestion}')"
            items.append(item)
        text = ", ".join(items)
        if len(counts) > _MAX_LISTED_LABELS:
            text += f" and {len(counts) - _MAX_LISTED_LABELS} more"
        return text

    def rasterize_annotation(
        self, annotation: Annotation, size: Size
    ) -> tuple[Array, list[Message]]:
        """Return the uint8 mask of `annotation` at `size`, and a warning for each skipped shape.

        Raises:
            InvalidInputError: If a label is unknown, or a shape is malformed.
        """
        self._check_labels(annotation)
        layers: list[tuple[Rasterizer, int]] = []
        warnings = []
        for number, shape in enumerate(annotation.shapes, 1):
            value = self.get_mask_value(shape.label)
            if shape.rasterize is None:
                if value is not None:
                    reason = f"shape {number} ('{shape.label}') is skipped: {shape.skip_reason}."
                    warnings.append(Message(reason, annotation.location))
            elif value is not None:
                _append_layer(layers, shape.rasterize, value)
            elif annotation.is_layered:
                _append_layer(layers, shape.rasterize, BACKGROUND)
        canvas = Image.new("L", size)
        with report_malformed_input(annotation.location, annotation.format):
            for rasterize, layer_value in layers:
                rasterize(canvas, layer_value)
        return np.asarray(canvas), warnings

    def is_empty(self, annotation: Annotation, mask: Array) -> bool:
        """Return whether `annotation`, rasterized as `mask`, shows no sign of anybody's work."""
        if mask.min() != mask.max() or mask.flat[0] == GLASS:
            return False
        other_shapes = [
            shape
            for shape in annotation.shapes
            if shape.rasterize and self.get_mask_value(shape.label) is None
        ]
        # The only class of a mask image is its background, whatever its name.
        return not other_shapes or (annotation.is_mask_image and len(annotation.shapes) == 1)

    def _check_labels(self, annotation: Annotation) -> None:
        other_counts = self.count_other_labels(annotation)
        unknown_counts = Counter(
            {label: count for label, count in other_counts.items() if self._is_unknown(label)}
        )
        if unknown_counts:
            raise InvalidInputError(
                f"unknown labels {self.format_label_counts(unknown_counts)}.",
                annotation.location,
                NextStep.SET_LABELS,
            )

    def _is_unknown(self, label: str) -> bool:
        """Return whether a label without a mask value is unsafe to treat as background."""
        if normalize_label(label) in self.background_labels:
            return False
        if not self.glass_labels:
            return True
        return self._find_nearest_label(label, _MIN_TYPO_SIMILARITY) is not None

    def _find_nearest_label(self, label: str, min_similarity: float) -> str | None:
        matches = get_close_matches(
            normalize_label(label), self._values_by_label, n=1, cutoff=min_similarity
        )
        return matches[0] if matches else None


def _append_layer(layers: list[tuple[Rasterizer, int]], rasterize: Rasterizer, value: int) -> None:
    """Append a layer, or merge it into the last one if both are RLE masks of the same value."""
    if layers and isinstance(rasterize, RleUnion):
        last_rasterize, last_value = layers[-1]
        if last_value == value and isinstance(last_rasterize, RleUnion):
            layers[-1] = RleUnion(last_rasterize.encoders + rasterize.encoders), value
            return
    layers.append((rasterize, value))
