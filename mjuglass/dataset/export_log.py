"""A log of the files that frames were copied to, so that a purge can list them."""

import json
import os
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mjuglass.core import (
    ResourceError,
    WorkspacePaths,
    compute_digest,
    delete_partial_outputs,
    logger,
    write_file,
)

_FORMAT_VERSION = 1
_DIRECTORY_NAME = "copies"


@contextmanager
def track_export(paths: WorkspacePaths, output: Path, frame_ids: Iterable[str]) -> Iterator[None]:
    """Record that the block writes pixels of `frame_ids` to `output`, even if it is killed.

    `frame_ids` is read when the block ends. Until then, the output may contain any frame.
    """
    entry = {"format_version": _FORMAT_VERSION, "path": str(output.absolute())}
    pending_file = _write_entry(paths, entry | {"ids": [], "pending": secrets.token_hex(4)})
    try:
        yield
    finally:
        if output.exists():
            _write_entry(paths, entry | {"ids": list(frame_ids)})
        with suppress(OSError):
            pending_file.unlink()


def _write_entry(paths: WorkspacePaths, entry: dict[str, object]) -> Path:
    text = json.dumps(entry)
    path = paths.dataset / _DIRECTORY_NAME / f"{compute_digest(text)}.json"
    with suppress(ResourceError):  # A read-only dataset can still be exported.
        write_file(path, text)
    return path


def clean_exports(paths: WorkspacePaths, frame_ids: Collection[str]) -> set[str]:
    """Delete the partial outputs of killed commands, and return the outputs with `frame_ids`."""
    outputs: set[str] = set()
    for file in (paths.dataset / _DIRECTORY_NAME).glob("[!.]*.json"):
        try:
            entry = json.loads(file.read_bytes())
            output = Path(entry["path"])
            has_frames = any(frame_id in frame_ids for frame_id in entry["ids"])
        except (OSError, ValueError, KeyError, TypeError):
            logger.warning("%s: is corrupt, so the export that it logged cannot be listed.", file)
            continue
        if not has_frames and "pending" not in entry:
            continue
        outputs.update(map(str, delete_partial_outputs(output.parent, output.name)))
        for directory in (output, *output.glob("[!.]*/")):  # Overlays are in a subdirectory.
            outputs.update(map(str, delete_partial_outputs(directory)))
        if has_frames or output.exists():
            outputs.add(str(output))
    for directory in (paths.root, paths.reports, paths.labels, *paths.labels.glob("*/")):
        outputs.update(map(str, delete_partial_outputs(directory)))
    return outputs


def resolve_logged_path(paths: WorkspacePaths, logged_path: Path) -> list[str]:
    """Return the candidate locations of `logged_path`, since the workspace may have moved."""
    original_exists = _is_present(logged_path)
    # While the original exists, an equal file name alone is too weak a match.
    min_part_count = 2 if original_exists else 1
    root = paths.root.absolute()
    part_counts = range(len(logged_path.parts) - 1, min_part_count - 1, -1)
    candidates = (root.joinpath(*logged_path.parts[-count:]) for count in part_counts)
    moved_path = next(filter(_is_present, candidates), None)
    if moved_path is None:
        return [str(logged_path)]
    return [str(logged_path), str(moved_path)] if original_exists else [str(moved_path)]


def _is_present(path: Path) -> bool:
    """Return whether `path` exists, or names a member of an archive that does."""
    return os.path.lexists(path) or any(map(os.path.isfile, path.parents))
