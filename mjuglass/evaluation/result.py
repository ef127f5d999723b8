"""The scores of one model on one split."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from mjuglass.core import (
    GLASS,
    Array,
    colorize_depth,
    overlay_errors,
    overlay_mask,
    render_captioned_grid,
)
from mjuglass.dataset import SplitComposition, UsableFrames
from mjuglass.metrics import (
    SCORE_TITLES,
    PerImageScores,
    compute_per_image_scores,
    compute_pooled_scores,
    compute_score_array,
    format_score,
    get_pixel_counts,
)

if TYPE_CHECKING:
    import pandas as pd

_PLOT_CAPTIONS = ("color", "depth", "target", "green: TP, red: FP, blue: FN")
_MIN_TILE_WIDTH_PIXELS = 320


@dataclass(frozen=True, eq=False)
class EvaluationResult:
    """Scores in percent. A score is None if neither target nor prediction has pixels for it.

    Attributes:
        iou: The IoU of glass, pooled over all frames.
        miou: The mean of the pooled IoU of glass and of background.
        biou: The pooled boundary IoU.
        per_image: The means over frames that other glass papers report.
        split: The split's name.
        split_kind: How the splits were made.
        frame_count: The scored frames.
        no_depth_count: Those without depth.
        simulated_count: Those that are simulated.
        composition: The origins of their masks, and the frames that were left out.
    """

    iou: float | None
    miou: float | None
    biou: float | None
    per_image: PerImageScores
    split: str
    split_kind: str | None
    frame_count: int
    no_depth_count: int
    simulated_count: int
    composition: SplitComposition
    _data: UsableFrames = field(repr=False)
    _statistics: Array = field(repr=False)
    _predict_mask: Callable[[int], Array] = field(repr=False)

    @classmethod
    def from_statistics(
        cls, data: UsableFrames, statistics: Array, predict_mask: Callable[[int], Array]
    ) -> "EvaluationResult":
        """Compute the scores.

        Args:
            data: The frames.
            statistics: One row of `compute_frame_statistics` per frame.
            predict_mask: Returns the boolean prediction for an index of `data`, for plots.
        """
        scores = compute_pooled_scores(get_pixel_counts(statistics))
        return cls(
            iou=scores.iou,
            miou=scores.miou,
            biou=scores.biou,
            per_image=compute_per_image_scores(statistics),
            split=data.split or "all",
            split_kind=data.store.split_kind,
            frame_count=len(data),
            no_depth_count=sum(not record.has_depth for record in data.records),
            simulated_count=sum(record.simulated for record in data.records),
            composition=data.composition,
            _data=data,
            _statistics=statistics,
            _predict_mask=predict_mask,
        )

    @cached_property
    def frames(self) -> "pd.DataFrame":
        """Each frame's id, iou, miou and biou (NaN if undefined), and its `GlassDataset.frames`."""
        table = self._data.frames.copy()
        scores = compute_score_array(get_pixel_counts(self._statistics))
        for column_index, name in enumerate(SCORE_TITLES):
            table.insert(column_index + 1, name, scores[:, column_index])
        return table

    def plot_frame(self, frame_id: str) -> Image.Image:
        """Return a frame's color, depth, target mask and prediction errors side by side.

        Raises:
            NotFoundError: If the split has no frame with that id.
        """
        index = self._data.get_index(frame_id)
        sample = self._data[index]
        rgb, mask = sample["rgb"], sample["mask"]
        tiles = [
            rgb,
            colorize_depth(sample["depth"]),
            overlay_mask(rgb, mask == GLASS),
            overlay_errors(rgb, mask, self._predict_mask(index)),
        ]
        scale = -(-_MIN_TILE_WIDTH_PIXELS // rgb.shape[1])  # Leaves room for the captions.
        tiles = [tile.repeat(scale, axis=0).repeat(scale, axis=1) for tile in tiles]
        scores = compute_pooled_scores(get_pixel_counts(self._statistics[index]))
        title = f"{frame_id}: IoU {format_score(scores.iou)}, bIoU {format_score(scores.biou)}"
        if self._data.records[index].simulated:
            title += " (simulated)"
        return Image.fromarray(render_captioned_grid([tiles], _PLOT_CAPTIONS, title))
