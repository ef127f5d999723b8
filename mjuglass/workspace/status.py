"""What a workspace contains, and which stage it is ready for."""

from dataclasses import dataclass
from enum import Enum

from mjuglass.core import WorkspacePaths
from mjuglass.dataset import SPLITS, Action, DatasetSummary, Snapshot, summarize_dataset
from mjuglass.runs import find_latest_run
from mjuglass.splits import is_difficult_split_stale

_MIN_LABELED_COUNT = 10


class Stage(Enum):
    """A stage of the workflow. The value is the call of `Workspace` that runs it."""

    IMPORT = "import_paths()"
    ANNOTATE = "label_frames()"
    SPLIT = "build_splits()"
    MINE_DIFFICULT = "build_splits(difficult_count=...)"
    AUDIT = "audit_dataset()"
    BENCHMARK = "run_benchmark()"
    PREDICT = "predict_masks()"


@dataclass(frozen=True)
class WorkspaceStatus:
    """The data card, and the suggested next stage.

    Attributes:
        summary: The data card.
        next_stage: What to do next.
        difficult_count: For `Stage.MINE_DIFFICULT`, how many frames to mine.
        run_name: For `Stage.PREDICT`, the newest run.
    """

    summary: DatasetSummary
    next_stage: Stage
    difficult_count: int | None = None
    run_name: str | None = None


def read_status(paths: WorkspacePaths) -> WorkspaceStatus:
    """Summarize a workspace's dataset, and find the first stage that is incomplete."""
    snapshot = Snapshot(paths.dataset)
    summary = summarize_dataset(snapshot)
    if not summary.frame_count or _has_new_recording(paths, snapshot):
        return WorkspaceStatus(summary, Stage.IMPORT)
    if summary.labeled_count < min(summary.frame_count, _MIN_LABELED_COUNT):
        return WorkspaceStatus(summary, Stage.ANNOTATE)
    if summary.unassigned_count or not summary.split_counts.keys() >= set(SPLITS):
        return WorkspaceStatus(summary, Stage.SPLIT)
    if is_difficult_split_stale(snapshot):
        count = min(len(snapshot.difficult.frames), summary.split_counts["test"])
        return WorkspaceStatus(summary, Stage.MINE_DIFFICULT, difficult_count=count)
    if run := find_latest_run(paths.runs):
        return WorkspaceStatus(summary, Stage.PREDICT, run_name=run.name)
    return WorkspaceStatus(summary, Stage.BENCHMARK if paths.audit_report.exists() else Stage.AUDIT)


def _has_new_recording(paths: WorkspacePaths, snapshot: Snapshot) -> bool:
    # By modification time, since a recording's directory can be renamed.
    recording_times = [path.stat().st_mtime for path in paths.recordings.glob("*/*.mcap")]
    import_times = [
        revision.timestamp
        for revision in snapshot.list_revisions()
        if revision.action == Action.IMPORT_FRAMES
    ]
    return max(recording_times, default=0) > max(import_times, default=0)
