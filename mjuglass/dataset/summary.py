"""The data card: summary statistics of a dataset."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from mjuglass.core import Size
from mjuglass.dataset.records import SPLIT_NAMES, FrameRecord
from mjuglass.dataset.storage.snapshot import Snapshot
from mjuglass.dataset.store import Store, compute_fingerprint, get_split_indices


@dataclass(frozen=True)
class DatasetSummary:
    """Counts of frames, and statistics of their masks. A percentage is None without any pixels.

    Attributes:
        frame_count: All frames that are not removed.
        size: The size of the frames.
        fingerprint: A digest of ids, pixels, masks and splits.
        labeled_count: Frames with a mask.
        glass_frame_count: Frames whose mask contains glass.
        origin_counts: Masks by origin.
        draft_count: Frames with a model's draft that nobody has accepted.
        depth_count: Frames with depth.
        simulated_count: Simulated frames.
        split_counts: Frames by split, for the splits that are not empty.
        unassigned_count: Frames without a split.
        split_kind: How the splits were made.
        camera_counts: Frames by camera.
        source_counts: Frames by source.
        glass_percent: Glass among all pixels that are labeled and not ignored.
        valid_depth_in_glass_percent: Valid depth among glass pixels.
        valid_depth_in_background_percent: Valid depth among background pixels.
    """

    frame_count: int
    size: Size
    fingerprint: str
    labeled_count: int
    glass_frame_count: int
    origin_counts: Mapping[str, int]
    draft_count: int
    depth_count: int
    simulated_count: int
    split_counts: Mapping[str, int]
    unassigned_count: int
    split_kind: str | None
    camera_counts: Mapping[str, int]
    source_counts: Mapping[str, int]
    glass_percent: float | None
    valid_depth_in_glass_percent: float | None
    valid_depth_in_background_percent: float | None

    def to_json(self) -> dict[str, Any]:
        """Return the JSON object that exports store."""
        return {
            "frames": self.frame_count,
            "width": self.size.width,
            "height": self.size.height,
            "fingerprint": self.fingerprint,
            "labelled": self.labeled_count,
            "mask_origins": dict(self.origin_counts),
            "drafts": self.draft_count,
            "with_depth": self.depth_count,
            "simulated": self.simulated_count,
            "splits": dict(self.split_counts),
            "unsplit": self.unassigned_count,
            "split_kind": self.split_kind,
            "cameras": dict(self.camera_counts),
            "sources": dict(self.source_counts),
            "frames_with_glass": self.glass_frame_count,
            "glass_percent": self.glass_percent,
            "valid_depth_in_glass_percent": self.valid_depth_in_glass_percent,
            "valid_depth_outside_glass_percent": self.valid_depth_in_background_percent,
        }

    def format_rows(self) -> dict[str, str]:
        """Return the summary as text by heading."""
        frames = f"{self.frame_count:,} at {self.size}"
        if self.simulated_count:
            frames += f" ({self.simulated_count:,} simulated)"
        split_counts = dict(self.split_counts)
        if split_counts and self.unassigned_count:
            split_counts["unassigned"] = self.unassigned_count
        splits = format_counts(split_counts)
        if self.split_kind:
            splits += f" ({self.split_kind})"
        return {
            "Frames": frames,
            "With masks": f"{self.labeled_count:,}, of which {self.glass_frame_count:,} show glass",
            "Mask origins": format_counts(self.origin_counts),
            "Drafts": f"{self.draft_count:,}",
            "With depth": f"{self.depth_count:,}",
            "Splits": splits,
            "Cameras": format_counts(self.camera_counts),
            "Sources": format_counts(self.source_counts),
            "Glass pixels": _format_percent(self.glass_percent),
            "Valid depth in glass": _format_percent(self.valid_depth_in_glass_percent),
            "Valid depth outside glass": _format_percent(self.valid_depth_in_background_percent),
            "Fingerprint": self.fingerprint,
        }


def summarize_dataset(store: Store) -> DatasetSummary:
    """Compute the summary from the records, without decoding any pixels."""
    records = store.records
    labeled = [record for record in records if record.is_labeled]
    records_with_depth = [record for record in labeled if record.has_depth]
    split_counts = {split: len(get_split_indices(store, split)) for split in SPLIT_NAMES}
    return DatasetSummary(
        frame_count=len(records),
        size=store.size,
        fingerprint=compute_fingerprint(records),
        labeled_count=len(labeled),
        glass_frame_count=sum(record.glass_pixels > 0 for record in labeled),
        origin_counts=count_mask_origins(labeled),
        draft_count=len(store.list_draft_indices()) if isinstance(store, Snapshot) else 0,
        depth_count=sum(record.has_depth for record in records),
        simulated_count=sum(record.simulated for record in records),
        split_counts={split: count for split, count in split_counts.items() if count},
        unassigned_count=sum(record.split is None for record in records),
        split_kind=store.split_kind,
        camera_counts=_count_by_name(record.camera or "unknown" for record in records),
        source_counts=_count_by_name(record.source for record in records),
        glass_percent=_compute_percent(
            sum(record.glass_pixels for record in labeled),
            sum(record.glass_pixels + record.background_pixels for record in labeled),
        ),
        valid_depth_in_glass_percent=_compute_percent(
            sum(record.valid_depth_glass_pixels for record in records_with_depth),
            sum(record.glass_pixels for record in records_with_depth),
        ),
        valid_depth_in_background_percent=_compute_percent(
            sum(record.valid_depth_background_pixels for record in records_with_depth),
            sum(record.background_pixels for record in records_with_depth),
        ),
    )


def count_mask_origins(records: Iterable[FrameRecord]) -> dict[str, int]:
    """Return the number of masks of each origin."""
    return _count_by_name(record.mask_origin for record in records if record.mask_origin)


def _count_by_name(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items()))


def _compute_percent(numerator: int, denominator: int) -> float | None:
    return 100 * numerator / denominator if denominator else None


def format_counts(counts: Mapping[str, int]) -> str:
    """Return counts by name as a list in one line."""
    separator = "; " if any("," in name for name in counts) else ", "
    return separator.join(f"{name} {count:,}" for name, count in counts.items()) or "none"


def _format_percent(percent: float | None) -> str:
    return "unknown" if percent is None else f"{percent:.1f}%"
