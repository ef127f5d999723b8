"""A local labeling session: write frames, run labelme, and import what was saved."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from mjuglass.annotate.assignments import (
    DEPTH_DIRECTORY_NAME,
    FRAMES_DIRECTORY_NAME,
    create_assignment,
    select_frames_to_label,
)
from mjuglass.annotate.importer import AnnotationResult, import_annotations
from mjuglass.annotate.labelme_program import (
    CONFIG_FILE_NAME,
    find_labelme,
    read_kit_file,
    run_labelme,
)
from mjuglass.annotate.rasterizer import AnnotationOptions
from mjuglass.core import (
    ConflictError,
    Diagnostics,
    Message,
    MjuglassError,
    NextStep,
    WorkspacePaths,
    format_count,
    logger,
    write_file,
    write_output,
)
from mjuglass.dataset import (
    Action,
    Snapshot,
    open_transaction,
    read_all_records,
    require_dataset,
    strip_rank_prefix,
)
from mjuglass.formats import LabelMap


def run_labeling_session(
    paths: WorkspacePaths, frames: Sequence[str], count: int, label_map: LabelMap
) -> AnnotationResult:
    """Label the named `frames`, or else the next `count`, in labelme.

    Returns:
        What was imported, including the files of an earlier session that crashed.

    Raises:
        ConflictError: If another session is using the labels directory.
    """
    require_dataset(paths.dataset)
    paths.labels.mkdir(exist_ok=True)
    try:
        with FileLock(paths.labels / ".lock", timeout=0):
            return _run_session(paths, frames, count, label_map)
    except Timeout:
        raise ConflictError("another labeling session is using it.", paths.labels) from None


def _run_session(
    paths: WorkspacePaths, frames: Sequence[str], count: int, label_map: LabelMap
) -> AnnotationResult:
    recovered = _import_saved_files(paths, label_map)
    if recovered.outcome_counts:
        logger.info("Imported the files that an earlier session left.")
    try:
        program = find_labelme()
        if _write_frames(paths, frames, count):
            run_labelme(program, paths.labels)
    except MjuglassError as error:
        # Work that was saved before the error is still imported.
        result = _combine_results(recovered, _import_saved_files(paths, label_map))
        if not result.outcome_counts and not result.diagnostics.failures:
            raise
        failures = (*result.diagnostics.failures, error.message)
        return replace(result, diagnostics=replace(result.diagnostics, failures=failures))
    return _combine_results(recovered, _import_saved_files(paths, label_map))


def _combine_results(first: AnnotationResult, second: AnnotationResult) -> AnnotationResult:
    """Add two results. Files that failed in the first import were retried in the second."""
    diagnostics = replace(
        second.diagnostics,
        warnings=first.diagnostics.warnings + second.diagnostics.warnings,
        used_file_count=first.diagnostics.used_file_count + second.diagnostics.used_file_count,
    )
    return AnnotationResult(
        dict(Counter(first.outcome_counts) + Counter(second.outcome_counts)),
        second.agreements or first.agreements,
        first.processed_locations + second.processed_locations,
        diagnostics,
        first.empty_count + second.empty_count,
    )


def _write_frames(paths: WorkspacePaths, frames: Sequence[str], count: int) -> bool:
    """Write the next frames to the labels directory, and return whether it has any to open."""
    # Files that could not be imported are left as they are, and open again for correction.
    saved_files = (paths.labels / FRAMES_DIRECTORY_NAME).glob("*.json")
    pending_ids = {strip_rank_prefix(path.stem) for path in saved_files}
    with open_transaction(paths.dataset, Action.OPEN_ANNOTATOR) as transaction:
        snapshot = Snapshot(paths.dataset)
        indices = select_frames_to_label(transaction, snapshot, frames, count)
        indices = [index for index in indices if snapshot.records[index].id not in pending_ids]
        files = create_assignment(transaction, snapshot, indices)[1] if indices else iter(())
    for name, content in files:
        write_output(paths.labels / name, content, overwrite=True)
    if not indices and not pending_ids:
        logger.info(Message("Every frame has a mask.", next_step=NextStep.NAME_FRAMES))
        return False
    if not (paths.labels / CONFIG_FILE_NAME).exists():
        write_file(paths.labels / CONFIG_FILE_NAME, read_kit_file(CONFIG_FILE_NAME))
    logger.info(
        "Opening %s. Close labelme to import the annotations. Depth images: %s",
        format_count(len(indices) + len(pending_ids), "frame"),
        paths.labels / DEPTH_DIRECTORY_NAME,
    )
    return True


def _import_saved_files(paths: WorkspacePaths, label_map: LabelMap) -> AnnotationResult:
    directory = paths.labels.absolute() / FRAMES_DIRECTORY_NAME
    result = AnnotationResult({}, (), (), Diagnostics().build_report())
    if saved_files := sorted(directory.glob("[!.]*.json")):
        options = AnnotationOptions(label_map, is_local=True)
        result = _archive_files(paths, import_annotations(paths.dataset, saved_files, options))
    _delete_unused_images(paths)
    return result


def _archive_files(paths: WorkspacePaths, result: AnnotationResult) -> AnnotationResult:
    """Move the imported files to labels/done, and return `result` with their new locations."""
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() % 10**6:06d}"
    directory = paths.labels / "done" / name
    new_locations: dict[str | None, str] = {}
    for location in result.processed_locations:
        directory.mkdir(parents=True, exist_ok=True)
        new_locations[location] = str(Path(location).replace(directory / Path(location).name))
    warnings = tuple(
        replace(warning, location=new_locations.get(warning.location, warning.location))
        for warning in result.diagnostics.warnings
    )
    return replace(result, diagnostics=replace(result.diagnostics, warnings=warnings))


def _delete_unused_images(paths: WorkspacePaths) -> None:
    """Delete the images that a session wrote, except those whose annotation is still pending."""
    directory = paths.labels / FRAMES_DIRECTORY_NAME
    frame_ids = {record.id for record in read_all_records(paths.dataset)}
    for image in (*directory.glob("*.png"), *(paths.labels / DEPTH_DIRECTORY_NAME).glob("*.jpg")):
        is_pending = (directory / f"{image.stem}.json").exists()
        if strip_rank_prefix(image.stem) in frame_ids and not is_pending:
            image.unlink()
