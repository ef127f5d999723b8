"""A check for runs whose scores on this dataset would be wrong."""

from collections.abc import Iterator
from contextlib import suppress

from mjuglass.audit.context import AuditContext
from mjuglass.audit.findings import Finding
from mjuglass.core import NextStep, NotFoundError, format_count
from mjuglass.dataset import UsableFrames
from mjuglass.models import find_model_spec
from mjuglass.runs import find_leaked_frames


def check_runs(context: AuditContext) -> Iterator[Finding]:
    """Yield runs that saw test frames, or that need depth and were trained on frames without it."""
    test_data = None
    with suppress(NotFoundError):
        test_data = UsableFrames(context.snapshot, "test")
    leaks_by_training_set: dict[frozenset[str], list[str]] = {}
    for run in context.runs:
        details = {"run": run.name}
        content_keys = frozenset(run.content_keys)
        if test_data and content_keys not in leaks_by_training_set:
            leaks_by_training_set[content_keys] = find_leaked_frames(run, test_data)
        if leaked_ids := tuple(leaks_by_training_set.get(content_keys, ())):
            frames = format_count(len(leaked_ids), "test frame")
            evidence = f"{run.name} was trained on {frames}, or on near-duplicates."
            yield Finding("invalid-run", leaked_ids, 2, evidence, NextStep.RETRAIN_MODEL, details)
        spec = find_model_spec(run.model)
        depthless_ids = {key.split(":")[0] for key in content_keys if key.split(":")[2] == "None"}
        if spec and spec.requires_depth and depthless_ids:
            frames = format_count(len(depthless_ids), "frame")
            evidence = f"{run.name} needs depth, and was trained on {frames} without it."
            frame_ids = tuple(sorted(depthless_ids))
            yield Finding("invalid-run", frame_ids, 1, evidence, NextStep.RETRAIN_MODEL, details)
