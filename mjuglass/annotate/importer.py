"""Importing annotation files as masks of existing frames."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from mjuglass.annotate.agreement import Agreement, measure_agreement
from mjuglass.annotate.provenance import ExportManifests, find_base_mask
from mjuglass.annotate.rasterizer import AnnotationOptions, FrameRasterizer, RasterizedAnnotation
from mjuglass.core import (
    Diagnostics,
    DiagnosticsReport,
    InvalidInputError,
    Message,
    NextStep,
    NotFoundError,
    format_count,
)
from mjuglass.dataset import (
    Action,
    FrameMasks,
    MergeOutcome,
    Snapshot,
    Transaction,
    apply_merge_decision,
    decide_annotation_merge,
    list_active_versions,
    open_transaction,
)
from mjuglass.formats import AnnotationSearch, map_annotations


@dataclass(frozen=True)
class AnnotationResult:
    """The outcome of importing annotations.

    Attributes:
        outcome_counts: The number of annotations with each effect.
        agreements: How well annotators agree on the frames that they share.
        processed_locations: The annotations that did not fail.
        diagnostics: The files that were skipped or could not be used.
        empty_count: The annotations that were skipped because they are empty.
    """

    outcome_counts: Mapping[MergeOutcome, int]
    agreements: tuple[Agreement, ...]
    processed_locations: tuple[str, ...] = field(repr=False)
    diagnostics: DiagnosticsReport
    empty_count: int = 0


def import_annotations(
    directory: Path, input_paths: Sequence[Path], options: AnnotationOptions
) -> AnnotationResult:
    """Apply the merge policy to each annotation at `input_paths`, in one transaction.

    Raises:
        NotFoundError: If there is no annotation.
    """
    diagnostics = Diagnostics()
    label_map = options.label_map
    with (
        open_transaction(directory, Action.IMPORT_ANNOTATIONS) as transaction,
        ExitStack() as stack,
    ):
        assignments = transaction.list_assignments()
        search = AnnotationSearch(input_paths, stack, diagnostics, label_map, options.glass_values)
        if assignments:  # An annotator may return a frame several times, and the last must win.
            search.entries.sort(key=lambda entry: entry.modification_time)
        manifests = ExportManifests(search.entries)
        rasterizer = FrameRasterizer(Snapshot(directory), manifests, options)
        merger = _AnnotationMerger(transaction, options, diagnostics)
        for item in map_annotations(
            search.iterate_readers(),
            search.estimated_count,
            label_map,
            diagnostics,
            rasterizer.rasterize_annotation,
        ):
            merger.merge_annotation(item)
        if not merger.outcome_counts and not diagnostics.failures:
            raise NotFoundError("holds no annotations.", ", ".join(map(str, input_paths)))
        agreements = measure_agreement(transaction, merger.frame_ids, assignments)
    if empty_locations := merger.empty_locations:
        annotations = format_count(len(empty_locations), "empty annotation")
        reason = f"Skipped {annotations} (first: {empty_locations[0]})."
        diagnostics.warnings.insert(0, Message(reason, next_step=NextStep.ACCEPT_EMPTY))
    return AnnotationResult(
        dict(merger.outcome_counts),
        tuple(agreements),
        tuple(merger.processed_locations),
        diagnostics.build_report(),
        len(empty_locations),
    )


class _AnnotationMerger:
    def __init__(
        self, transaction: Transaction, options: AnnotationOptions, diagnostics: Diagnostics
    ) -> None:
        self._transaction = transaction
        self._options = options
        self._diagnostics = diagnostics
        self._assignments = transaction.list_assignments()
        self._test_draft_ids = transaction.list_test_draft_ids()
        self._first_unassigned: dict[str, tuple[str, str]] = {}
        self.outcome_counts: Counter[MergeOutcome] = Counter()
        self.processed_locations: list[str] = []
        self.empty_locations: list[str] = []
        self.frame_ids: set[str] = set()

    def merge_annotation(self, item: RasterizedAnnotation) -> None:
        imported = item.imported
        is_ignored = imported.is_empty and not (
            imported.confirms_no_glass or self._options.accept_empty
        )
        if imported.assigned_frame is None and not is_ignored:
            digest = imported.mask.digest
            first = self._first_unassigned.setdefault(item.frame_id, (item.location, digest))
            if first[1] != digest:
                reason = f"gives another mask for the same frame as {first[0]}."
                self._diagnostics.add_failure(InvalidInputError(reason, item.location))
                return
        self.outcome_counts[self._apply_policy(item)] += 1
        self.processed_locations.append(item.location)
        self.frame_ids.add(item.frame_id)

    def _apply_policy(self, item: RasterizedAnnotation) -> MergeOutcome:
        transaction, options = self._transaction, self._options
        state = transaction.get_state(item.frame_id)
        if state.is_removed:
            return MergeOutcome.REMOVED
        frame = FrameMasks(
            transaction.get_mask_version(state.mask_number),
            list_active_versions(transaction, item.frame_id),
            state.split == "test" and item.frame_id not in self._test_draft_ids,
        )
        assigned_frames = (
            assignment.frames[item.frame_id]
            for assignment in self._assignments
            if item.frame_id in assignment.frames
        )
        imported = find_base_mask(item.imported, frame, assigned_frames, transaction.size)
        decision = decide_annotation_merge(imported, frame, options.replace, options.accept_empty)
        assignment_id = imported.assignment_id if imported.assigned_frame else None
        apply_merge_decision(
            transaction, item.frame_id, imported.mask, decision, assignment_id, item.details
        )
        if decision.is_skipped_as_empty:
            self.empty_locations.append(item.location)
        if decision.warning:
            self._diagnostics.warnings.append(replace(decision.warning, location=item.location))
        self._diagnostics.warnings += item.warnings
        return decision.outcome
