"""Matching an image set's color, depth and mask files into frames.

One rule covers MJU-Glass and the other public sets: a file's directory or name gives its role, and
files belong to one frame when their names and the rest of their paths agree.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mjuglass.core import Diagnostics, InvalidInputError, NextStep, SkipReason
from mjuglass.formats import (
    IMAGE_SUFFIXES,
    FileEntry,
    Role,
    get_directory_split,
    list_color_stems,
    parse_stem,
    tum,
)
from mjuglass.importers.image_directory.path_context import (
    PathContext,
    Scope,
    find_qualified_splits,
    get_path_context,
)
from mjuglass.importers.image_directory.split_files import is_split_file, read_split_file

_UNMATCHED_REASONS: dict[Role, SkipReason] = {
    "depth": SkipReason.DEPTH_WITHOUT_IMAGE,
    "mask": SkipReason.MASK_WITHOUT_IMAGE,
}
_UNSUPPORTED_DEPTH_SUFFIXES = (".npy", ".npz", ".exr", ".mat", ".raw", ".pfm")
_ANNOTATION_SUFFIXES = (".json", ".xml")
_FilesByScope = dict[Scope, dict[str, FileEntry]]
"""The files of one role, by scope and then by the key of their stem."""


@dataclass(slots=True)
class FrameFiles:
    """The files of one frame, and what their paths say about it.

    Attributes:
        depth_unit_mm: Millimeters per depth value, if the layout defines it.
        split_file: The file that assigned `split`, if no directory did.
    """

    color: FileEntry
    source: str
    depth: FileEntry | None = None
    mask: FileEntry | None = None
    split: str | None = None
    camera: str | None = None
    timestamp: float | None = None
    depth_unit_mm: float | None = None
    split_file: FileEntry | None = None

    @property
    def entries(self) -> list[FileEntry]:
        """The color, depth and mask files that are present."""
        return [entry for entry in (self.color, self.depth, self.mask) if entry]


def match_files(
    entries: Sequence[FileEntry], diagnostics: Diagnostics, use_depth: bool
) -> list[FrameFiles]:
    """Group `entries` into frames, and record every other file as skipped."""
    frames, entries = _match_tum_sequences(entries, diagnostics)
    split_files = [entry for entry in entries if is_split_file(entry)]
    other_files = [entry for entry in entries if not is_split_file(entry)]
    files_by_role = _group_by_role(_select_images(other_files, diagnostics, use_depth), diagnostics)
    for frame in frames:
        masks = files_by_role["mask"][get_path_context(frame.color).scope]
        frame.mask = masks.pop(parse_stem(frame.color.stem).key, None)
    frames_by_scope = {
        scope: {key: _make_frame(entry) for key, entry in color_files.items()}
        for scope, color_files in files_by_role["color"].items()
    }
    for role in _UNMATCHED_REASONS:
        _match_sidecar_files(role, files_by_role[role], frames_by_scope, diagnostics)
    frames += [
        frame for scope_frames in frames_by_scope.values() for frame in scope_frames.values()
    ]
    contexts = [get_path_context(frame.color) for frame in frames]
    qualified_splits = find_qualified_splits(set(contexts))
    for frame, context in zip(frames, contexts, strict=True):
        frame.split = frame.split or qualified_splits.get(context)
    if any(frame.split for frame in frames):
        for frame in frames:  # Beside other splits, a top directory named "test" is a split too.
            frame.split = frame.split or get_directory_split(frame.source)
    for split_file in split_files:
        _apply_split_file(split_file, frames, diagnostics)
    for frame in frames:
        if frame.depth and not use_depth:
            diagnostics.skip_file(frame.depth, SkipReason.DEPTH_DISABLED)
            frame.depth = None
    return frames


def _make_frame(color: FileEntry) -> FrameFiles:
    context = get_path_context(color)
    stem = parse_stem(color.stem)
    return FrameFiles(
        color,
        context.source,
        split=context.split,
        camera=stem.camera,
        timestamp=stem.timestamp,
        depth_unit_mm=1.0 if stem.camera else None,  # Only MJU-Glass names include a camera.
    )


def _match_tum_sequences(
    entries: Sequence[FileEntry], diagnostics: Diagnostics
) -> tuple[list[FrameFiles], list[FileEntry]]:
    """Return the frames that TUM index files define, and the entries of no such sequence."""
    frames: list[FrameFiles] = []
    claimed: set[FileEntry] = set()
    stream_directories: set[tuple[Path, tuple[str, ...]]] = set()
    for sequence in tum.find_sequences(entries):
        diagnostics.used_file_count += len(sequence.index_files)
        claimed.update(sequence.index_files, sequence.unpaired_files)
        for entry in sequence.unpaired_files:
            diagnostics.skip_file(entry, SkipReason.UNPAIRED)
        for color, depth in sequence.pairs:
            frame = _make_frame(color.file)
            frame.depth = depth.file
            frame.depth_unit_mm = tum.DEPTH_UNIT_MM
            frame.timestamp = color.timestamp
            frames.append(frame)
            claimed.update(frame.entries)
            stream_directories.update((entry.root, entry.directories) for entry in frame.entries)
    remaining = []
    for entry in entries:
        if entry in claimed:
            continue
        if (entry.root, entry.directories) in stream_directories:
            diagnostics.skip_file(entry, SkipReason.NOT_IN_TUM_INDEX)
        else:
            remaining.append(entry)
    return frames, remaining


def _select_images(
    entries: Sequence[FileEntry], diagnostics: Diagnostics, use_depth: bool
) -> list[tuple[FileEntry, PathContext]]:
    images = []
    for entry in entries:
        if entry.is_system_file:
            diagnostics.skip_file(entry, SkipReason.SYSTEM_FILE)
            continue
        context = get_path_context(entry)
        if entry.suffix in IMAGE_SUFFIXES:
            images.append((entry, context))
        elif use_depth and context.role == "depth" and entry.suffix in _UNSUPPORTED_DEPTH_SUFFIXES:
            raise InvalidInputError(
                "depth is read from PNG, TIFF or PGM files only.", entry, NextStep.SKIP_DEPTH
            )
        elif entry.suffix in _ANNOTATION_SUFFIXES or context.role == "mask":
            diagnostics.skip_file(entry, SkipReason.ANNOTATION_FILE)
        else:
            diagnostics.skip_file(entry, SkipReason.NOT_IMAGE)
    return images


def _group_by_role(
    images: Sequence[tuple[FileEntry, PathContext]], diagnostics: Diagnostics
) -> dict[Role, _FilesByScope]:
    color_scopes = {context.scope for _, context in images if context.role == "color"}
    files_by_role: dict[Role, _FilesByScope] = defaultdict(lambda: defaultdict(dict))
    for entry, context in images:
        stem = parse_stem(entry.stem)
        role = stem.role if context.role in (None, "color") and stem.role else context.role
        # Beside a color directory, images without a role are previews, edge maps and the like.
        if role is None and _is_beside_color_directory(context.scope, color_scopes):
            diagnostics.skip_file(entry, SkipReason.OUTSIDE_ROLE_DIRECTORIES)
            continue
        first_entry = files_by_role[role or "color"][context.scope].setdefault(stem.key, entry)
        if first_entry is entry:
            continue
        if first_entry.read_bytes() != entry.read_bytes():
            raise InvalidInputError(
                f"has the same name as {first_entry} and other content, so it is unclear which "
                "belongs to the frame. Rename or remove one.",
                entry,
            )
        diagnostics.skip_file(entry, SkipReason.DUPLICATE)
    return files_by_role


def _is_beside_color_directory(scope: Scope, color_scopes: set[Scope]) -> bool:
    if any(scope[:length] in color_scopes for length in range(2, len(scope) + 1)):
        return True
    return any(other[:-1] == scope and get_directory_split(other[-1]) for other in color_scopes)


def _match_sidecar_files(
    role: Role,
    files_by_scope: _FilesByScope,
    frames_by_scope: dict[Scope, dict[str, FrameFiles]],
    diagnostics: Diagnostics,
) -> None:
    # A browser's "depth (1).zip" has a scope without images, so its files match by name alone.
    unscoped_frames: dict[tuple[str | None, str], list[FrameFiles]] = defaultdict(list)
    if files_by_scope.keys() - frames_by_scope.keys():
        for scope in frames_by_scope.keys() - files_by_scope.keys():
            for key, frame in frames_by_scope[scope].items():
                unscoped_frames[frame.split, key].append(frame)
    unmatched = []
    for scope, entries in files_by_scope.items():
        for key, entry in entries.items():
            if scope in frames_by_scope:
                scope_frames = frames_by_scope[scope]
                keys = [key] if key in scope_frames else list_color_stems(entry.stem)
                frames = [scope_frames[key] for key in keys if key in scope_frames]
            else:
                frames = unscoped_frames.get((get_path_context(entry).split, key), [])
            if not frames:
                unmatched.append(entry)
            elif len(frames) > 1 or getattr(frames[0], role):
                raise InvalidInputError(
                    f"its name matches {frames[0].color}, but so does another file's. Put each "
                    f"{role} directory beside its image directory.",
                    entry,
                )
            else:
                setattr(frames[0], role, entry)
    if unmatched and len(unmatched) == sum(map(len, files_by_scope.values())):
        raise InvalidInputError(
            f"its name or directory marks it as {role}, but no such file has an image of the same "
            "name. Import them together with the images.",
            unmatched[0],
            NextStep.IMPORT_ANNOTATIONS,
        )
    for entry in unmatched:
        diagnostics.skip_file(entry, _UNMATCHED_REASONS[role])


def _apply_split_file(
    split_file: FileEntry, frames: list[FrameFiles], diagnostics: Diagnostics
) -> None:
    source = get_path_context(split_file).source
    split = get_directory_split(split_file.stem)
    frames_by_color = {frame.color: frame for frame in frames if frame.source == source}
    for color in read_split_file(split_file, list(frames_by_color), diagnostics):
        frame = frames_by_color[color]
        if frame.split not in (None, split) and (frame.split_file or frame.split == "test"):
            assigner = frame.split_file or "its directory"
            raise InvalidInputError(
                f"lists {color}, which {assigner} puts in {frame.split}.", split_file
            )
        frame.split = split
        frame.split_file = split_file
