"""The frames of a split that a model may be trained or scored on."""

from collections.abc import Mapping
from dataclasses import dataclass

from mjuglass.core import InvalidInputError, NextStep, NotFoundError, format_count
from mjuglass.dataset.glass_dataset import GlassDataset
from mjuglass.dataset.model_masks import list_model_mask_ids
from mjuglass.dataset.records import DIFFICULT
from mjuglass.dataset.storage.snapshot import Snapshot
from mjuglass.dataset.summary import count_mask_origins, format_counts


@dataclass(frozen=True)
class SplitComposition:
    """The origins of a split's masks, and the frames that were excluded of it.

    Attributes:
        origin_counts: The masks that are used, by origin.
        draft_count: Frames that were excluded because they have only a model's draft.
        excluded_no_depth_count: Labeled frames that were excluded because they have no depth.
    """

    origin_counts: Mapping[str, int]
    draft_count: int
    excluded_no_depth_count: int

    def to_json(self) -> dict[str, object]:
        """Return its keys of a result's JSON."""
        return {
            "mask_origins": dict(self.origin_counts),
            "drafts": self.draft_count,
            "left_out_without_depth": self.excluded_no_depth_count,
        }

    def format_text(self) -> str:
        """Return the counts as sentences."""
        text = (
            f"Masks by origin: {format_counts(self.origin_counts)}. "
            f"Drafts, not scored: {self.draft_count:,}."
        )
        if self.excluded_no_depth_count:
            frames = format_count(self.excluded_no_depth_count, "frame")
            text += f" Left out {frames} without depth."
        return text


class UsableFrames(GlassDataset):
    """The labeled frames of a split. In test, a model's unchanged mask is not a label.

    Args:
        snapshot: The dataset.
        split: The split's name.
        depth_model: The name of a model that requires depth, to omit the frames without it.

    Attributes:
        snapshot: The whole dataset.
        depth_model: The argument.
        composition: What is used and what is excluded.

    Raises:
        NotFoundError: If the split has no labeled frame.
        InvalidInputError: If `depth_model` is given, and no labeled frame has depth.
    """

    def __init__(self, snapshot: Snapshot, split: str, depth_model: str | None = None) -> None:
        super().__init__(snapshot, split, labelled=True)
        self.snapshot = snapshot
        self.depth_model = depth_model
        records = snapshot.records
        model_mask_ids = list_model_mask_ids(snapshot) if split in ("test", DIFFICULT) else set()
        labeled = [index for index in self.store_indices if records[index].id not in model_mask_ids]
        if not labeled:
            raise NotFoundError(
                f"no frame of the {split} split has a mask.",
                snapshot.path,
                NextStep.IMPORT_ANNOTATIONS,
            )
        draft_count = len(self.store_indices) - len(labeled)
        draft_count += sum(records[index].split == split for index in snapshot.list_draft_indices())
        self.store_indices = [
            index for index in labeled if depth_model is None or records[index].has_depth
        ]
        if not self.store_indices:
            raise InvalidInputError(
                f"the {split} split has no depth, which {depth_model} needs. Provide depth, or use "
                "a model whose name ends in -rgb.",
                snapshot.path,
            )
        self.composition = SplitComposition(
            count_mask_origins(self.records), draft_count, len(labeled) - len(self.store_indices)
        )
