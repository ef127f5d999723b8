"""The inputs that all checks share."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from mjuglass.dataset import (
    FrameRecord,
    ImageStatistics,
    Snapshot,
    SplitMethods,
    parse_split_description,
)
from mjuglass.runs import Run


class AuditContext:
    """A dataset and the workspace's runs.

    Attributes:
        checked_mask_counts: The label error check adds the masks that each run has checked.
    """

    def __init__(self, snapshot: Snapshot, runs: Sequence[Run] = ()) -> None:
        self.snapshot = snapshot
        self.records = snapshot.records
        self.runs = runs
        self.checked_mask_counts: dict[str, int] = {}

    @cached_property
    def split_methods(self) -> SplitMethods:
        """How each source was split."""
        return parse_split_description(self.snapshot.split_kind, self.records)

    @cached_property
    def lifetimes(self) -> dict[str, tuple[int, int]]:
        """The result of `Snapshot.read_frame_lifetimes`."""
        return self.snapshot.read_frame_lifetimes()

    @cached_property
    def statistics(self) -> list[ImageStatistics]:
        """The statistics of each record."""
        return self.snapshot.read_image_statistics()


def group_by_stream(records: Sequence[FrameRecord]) -> dict[str, list[int]]:
    """Return the indices of each camera of each recording or source, in time order."""
    streams = defaultdict(list)
    for index, record in enumerate(records):
        name = " ".join(filter(None, [record.recording or record.source, record.camera]))
        streams[name].append(index)
    return {
        name: sorted(indices, key=lambda index: records[index].timestamp or 0)
        for name, indices in streams.items()
    }
