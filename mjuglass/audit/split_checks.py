"""Checks for splits that cannot give a valid score."""

from collections.abc import Iterator

from mjuglass.audit.context import AuditContext
from mjuglass.audit.findings import Finding
from mjuglass.core import NextStep, format_count
from mjuglass.dataset import IMPORTED_METHOD, list_model_mask_ids
from mjuglass.formats import get_qualified_split


def check_model_masks(context: AuditContext) -> Iterator[Finding]:
    """Yield each test frame whose mask a model drew and nobody changed."""
    frame_ids = list_model_mask_ids(context.snapshot)
    for record in context.records:
        if record.split == "test" and record.id in frame_ids:
            evidence = "Its mask is a model's unchanged draft, so it is not scored."
            yield Finding("model-mask", (record.id,), 1, evidence, NextStep.RELABEL_FRAME)


def check_splits(context: AuditContext) -> Iterator[Finding]:
    """Yield held-out splits without glass, and frames of test directories that are trained on."""
    records = context.records
    has_glass = any(record.glass_pixels for record in records)
    for split in ("val", "test"):
        labeled = [record for record in records if record.split == split and record.is_labeled]
        if has_glass and labeled and not any(record.glass_pixels for record in labeled):
            evidence = f"No mask of the {split} split has glass, so it cannot rank models."
            frame_ids = tuple(record.id for record in labeled)
            yield Finding("split", frame_ids, 1, evidence, NextStep.RESET_SPLITS)
    sources = {
        name for name, methods in context.split_methods.items() if IMPORTED_METHOD in methods
    }
    locations = context.snapshot.read_locations() if sources else {}
    frame_ids = tuple(
        record.id
        for record in records
        if record.source in sources
        and record.split in ("train", "val")
        and any(_is_in_test_directory(path, record.source) for path in locations.get(record.id, ()))
    )
    if frame_ids:
        evidence = (
            f"Train and val have {format_count(len(frame_ids), 'frame')} from a test directory of "
            "an imported split."
        )
        yield Finding("split", frame_ids, 2, evidence, NextStep.REMOVE_FRAMES)


def _is_in_test_directory(location: str, source: str) -> bool:
    names = location.replace("\\", "/").split("/")[:-1]
    names = names[len(names) - names[::-1].index(source) :] if source in names else []
    return list(filter(None, map(get_qualified_split, names)))[-1:] == ["test"]
