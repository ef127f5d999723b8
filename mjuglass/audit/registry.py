"""The table of checks."""

from collections.abc import Callable, Iterable

from mjuglass.audit.context import AuditContext
from mjuglass.audit.depth_shift import check_depth_shift
from mjuglass.audit.depth_unit import check_depth_unit
from mjuglass.audit.findings import Finding
from mjuglass.audit.image_checks import check_blur, check_duplicates
from mjuglass.audit.label_errors import check_label_errors
from mjuglass.audit.mask_checks import check_empty_masks, check_inverted_masks
from mjuglass.audit.removal_checks import check_purged_intervals, check_swapped_frames
from mjuglass.audit.run_checks import check_runs
from mjuglass.audit.split_checks import check_model_masks, check_splits

CHECKS: dict[str, Callable[[AuditContext], Iterable[Finding]]] = {
    "purged-interval": check_purged_intervals,
    "leak": check_duplicates,
    "invalid-run": check_runs,
    "model-mask": check_model_masks,
    "split": check_splits,
    "swapped-streams": check_swapped_frames,
    "depth-unit": check_depth_unit,
    "depth-shift": check_depth_shift,
    "inverted-mask": check_inverted_masks,
    "disputed-mask": check_label_errors,
    "empty-mask": check_empty_masks,
    "duplicate": check_duplicates,
    "blur": check_blur,
}
"""The check that yields each kind of finding, most harmful first. Kinds are stored."""
FINDING_KINDS = tuple(CHECKS)
