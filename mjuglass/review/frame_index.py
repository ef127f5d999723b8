"""An in-memory index of all frames, so that the page's filters respond immediately."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mjuglass.audit import FINDING_KINDS
from mjuglass.core import NotFoundError, WorkspacePaths
from mjuglass.dataset import (
    DIFFICULT,
    PURGED_STATISTICS,
    SPLIT_NAMES,
    TAG_DESCRIPTIONS,
    TRANSPARENT_TAG,
    FrameRecord,
    Snapshot,
    compute_image_tags,
    get_difficult_ids,
)
from mjuglass.evaluation import has_cached_statistics, read_cached_statistics
from mjuglass.metrics import compute_score_array, get_pixel_counts
from mjuglass.runs import list_runs

_STATES = ("labeled", "unlabeled", "draft", "queued", "excluded")
_MAX_CAMERA_SKEW_SECONDS = 0.1


class IndexedFrame(NamedTuple):
    """The frame `snapshot.records[store_index]`, with its tags and one of `_STATES`."""

    snapshot: Snapshot
    store_index: int
    record: FrameRecord
    tags: list[str]
    state: str


class IndexedFinding(NamedTuple):
    """A finding of the last audit. `rank` is its position there."""

    rank: int
    kind: str
    evidence: str
    next_step: str


class FrameIndex:
    """The frames of a workspace, with the findings of its last audit and the scores of its runs.

    Attributes:
        size: The size of the frames.
        runs: The finished runs by name, newest first.
        frames: The frames by id, including removed ones that were not purged.
        findings: Each frame's findings by id, most harmful first.
    """

    def __init__(self, paths: WorkspacePaths) -> None:
        self._directory = paths.dataset
        active, removed = Snapshot(paths.dataset), Snapshot(paths.dataset, removed=True)
        self.size = active.size
        self.runs = {run.name: run for run in reversed(list_runs(paths.runs))}
        self.findings, transparent_ids = _read_audit(paths)
        self.frames: dict[str, IndexedFrame] = {}
        for snapshot in (active, removed):
            for index, statistics in enumerate(snapshot.read_image_statistics()):
                if statistics is not PURGED_STATISTICS:
                    tags = compute_image_tags(statistics)
                    if snapshot.records[index].id in transparent_ids:
                        tags.append(TRANSPARENT_TAG)
                    self._add_frame(snapshot, index, tags, is_removed=snapshot is removed)
        self._difficult_ids = get_difficult_ids(active)
        self._scores_by_run: dict[str, dict[str, float]] = {}

    def _add_frame(self, snapshot: Snapshot, index: int, tags: list[str], is_removed: bool) -> None:
        record = snapshot.records[index]
        if is_removed:
            state = "excluded"
        elif snapshot.is_queued(index):
            state = "queued"
        elif record.is_labeled:
            state = "labeled"
        else:
            state = "draft" if snapshot.has_draft(index) else "unlabeled"
        self.frames[record.id] = IndexedFrame(snapshot, index, record, tags, state)

    def reload_frame(self, frame_id: str) -> None:
        """Read one frame's state again, which takes constant time."""
        tags = self.get_frame(frame_id).tags
        for is_removed in (False, True):
            snapshot = Snapshot(self._directory, is_removed, frame_id)
            if snapshot.records:
                self._add_frame(snapshot, 0, tags, is_removed)

    def get_frame(self, frame_id: str) -> IndexedFrame:
        """Return the frame with that id.

        Raises:
            NotFoundError: If there is none.
        """
        if frame_id not in self.frames:
            raise NotFoundError(f"The dataset has no frame '{frame_id}'.")
        return self.frames[frame_id]

    def get_score(self, run_name: str, record: FrameRecord) -> float | None:
        """Return a run's mIoU on a frame in percent, if it has been scored on that content."""
        if run_name not in self.runs:
            return None
        if run_name not in self._scores_by_run:
            self._scores_by_run[run_name] = self._read_scores(run_name)
        return self._scores_by_run[run_name].get(record.content_key)

    def _read_scores(self, run_name: str) -> dict[str, float]:
        if not (statistics := read_cached_statistics(self.runs[run_name])):
            return {}
        scores = compute_score_array(get_pixel_counts(np.array(list(statistics.values()))))
        mious = zip(statistics, scores[:, 1].round(1).tolist(), strict=True)
        return {content_key: miou for content_key, miou in mious if math.isfinite(miou)}

    def list_filter_choices(self) -> dict[str, list[str]]:
        """Return the values that each of the page's filters can take."""
        cameras = {frame.record.camera for frame in self.frames.values()}
        runs = sorted(
            self.runs.values(),
            key=lambda run: (has_cached_statistics(run), run.validation_iou),
            reverse=True,
        )
        return {
            "split": list(SPLIT_NAMES),
            "camera": sorted(filter(None, cameras)),
            "tag": list(TAG_DESCRIPTIONS),
            "finding": ["any", *FINDING_KINDS],
            "state": list(_STATES),
            "run": [run.name for run in runs],
        }

    def select_frames(self, query: Mapping[str, str]) -> list[IndexedFrame]:
        """Return the frames that match the page's filters, in the order of `query["sort"]`."""

        def get_score(frame: IndexedFrame) -> float | None:
            return self.get_score(query.get("run", ""), frame.record)

        def get_findings(frame: IndexedFrame) -> list[IndexedFinding]:
            return self.findings.get(frame.record.id, [])

        predicates: dict[str, Callable[[IndexedFrame, str], bool]] = {
            "split": lambda frame, split: (
                frame.record.id in self._difficult_ids
                if split == DIFFICULT
                else frame.record.split == split
            ),
            "camera": lambda frame, camera: frame.record.camera == camera,
            "tag": lambda frame, tag: tag in frame.tags,
            "finding": lambda frame, kind: any(
                kind in ("any", item.kind) for item in get_findings(frame)
            ),
            "state": lambda frame, state: frame.state == state,
            "below": lambda frame, limit: (
                (score := get_score(frame)) is not None and score < float(limit)
            ),
        }
        sort_keys: dict[str, Callable[[IndexedFrame], Any]] = {
            "time": lambda frame: frame.record.timestamp,
            "split": lambda frame: frame.record.split,
            "camera": lambda frame: frame.record.camera,
            "tag": lambda frame: frame.tags or None,
            "finding": lambda frame: next((finding.rank for finding in get_findings(frame)), None),
            "worst": get_score,
            "best": lambda frame: None if (score := get_score(frame)) is None else -score,
            "glass": lambda frame: -frame.record.glass_pixels,
        }
        frames = list(self.frames.values())
        if "state" not in query:
            frames = [frame for frame in frames if frame.state != "excluded"]
        for name in predicates.keys() & query.keys():
            frames = [frame for frame in frames if predicates[name](frame, query[name])]
        get_key = sort_keys.get(query.get("sort", ""), sort_keys["time"])
        return sorted(frames, key=lambda frame: ((key := get_key(frame)) is None, key))

    @cached_property
    def _records_by_time_bin(self) -> dict[int, list[FrameRecord]]:
        bins = defaultdict(list)
        for frame in self.frames.values():
            if frame.record.timestamp is not None and frame.record.camera:
                bins[int(frame.record.timestamp / _MAX_CAMERA_SKEW_SECONDS)].append(frame.record)
        return bins

    def find_simultaneous_frames(self, record: FrameRecord) -> list[FrameRecord]:
        """Return the frame of each other camera that is closest in time, if it is simultaneous."""
        if (timestamp := record.timestamp) is None:
            return []
        center_bin = int(timestamp / _MAX_CAMERA_SKEW_SECONDS)
        candidates = [
            (abs((other.timestamp or 0) - timestamp), other)
            for time_bin in range(center_bin - 1, center_bin + 2)
            for other in self._records_by_time_bin.get(time_bin, ())
            if other.camera != record.camera and other.recording == record.recording
        ]
        closest: dict[str | None, FrameRecord] = {}
        for skew_seconds, other in sorted(candidates, key=lambda candidate: candidate[0]):
            if skew_seconds <= _MAX_CAMERA_SKEW_SECONDS:
                closest.setdefault(other.camera, other)
        return list(closest.values())


def _read_audit(paths: WorkspacePaths) -> tuple[dict[str, list[IndexedFinding]], set[str]]:
    """Return the findings by frame id, and the ids with `TRANSPARENT_TAG`."""
    findings = defaultdict(list)
    with suppress(OSError, ValueError, KeyError):  # An audit can be repeated.
        audit = json.loads(paths.audit_report.read_bytes())
        for rank, item in enumerate(audit["findings"]):
            finding = IndexedFinding(rank, item["kind"], item["evidence"], item["next_step"])
            for frame_id in item["frames"]:
                findings[frame_id].append(finding)
        return dict(findings), set(audit["tags"][TRANSPARENT_TAG])
    return {}, set()
