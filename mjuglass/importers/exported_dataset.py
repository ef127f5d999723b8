"""mjuglass exports as sources of frames, with their ids and splits."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from mjuglass.core import (
    Array,
    CorruptDataError,
    Diagnostics,
    MjuglassError,
    NotFoundError,
    Size,
    SkipReason,
    compute_digest,
    hash_pixels,
    parse_json,
)
from mjuglass.dataset import (
    IMPORT_ORIGIN,
    MANIFEST_NAME,
    FrameRecord,
    SplitMethods,
    parse_description,
    parse_record_objects,
    parse_split_description,
    read_frame,
)
from mjuglass.formats import (
    IMAGE_SUFFIXES,
    STANDARD_ENCODING,
    FileEntry,
    decode_color,
    decode_depth,
)
from mjuglass.importers.base import (
    DecodedImages,
    FrameSet,
    ImporterResult,
    ImportOptions,
    SourceFrame,
)

_HDF5_SUFFIXES = (".h5", ".hdf5")
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_Arrays = tuple[Array, Array | None, Array]


def find_exports(
    entries: list[FileEntry], options: ImportOptions, diagnostics: Diagnostics
) -> ImporterResult:
    """Find HDF5 exports, and directories with a manifest. See `Importer`.

    Raises:
        MjuglassError: If an HDF5 file that was named directly is not a valid export.
    """
    frame_sets = []
    claimed: set[FileEntry] = set()
    for entry in entries:
        if entry.is_system_file:
            continue
        if entry.name == MANIFEST_NAME:
            prefix = str(entry).removesuffix(MANIFEST_NAME)
            members = [member for member in entries if str(member).startswith(prefix)]
            claimed.update(members)
            frame_sets.append(_open_directory(entry, members, diagnostics))
        elif entry.path and (entry.suffix in _HDF5_SUFFIXES or _is_named_hdf5_file(entry)):
            claimed.add(entry)
            try:
                frame_sets.append(_open_hdf5_file(entry.path))
            except MjuglassError as error:
                if entry.root.is_file():
                    raise
                diagnostics.skip_file(error, SkipReason.INVALID_HDF5)
            else:
                diagnostics.used_file_count += 1
    return ImporterResult(frame_sets, [entry for entry in entries if entry not in claimed])


def _is_named_hdf5_file(entry: FileEntry) -> bool:
    """Return whether the user named this very file, and it is HDF5 under another suffix."""
    if entry.suffix in IMAGE_SUFFIXES or entry.path != entry.root or not entry.root.is_file():
        return False
    with entry.root.open("rb") as file:
        return file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE


def _open_hdf5_file(path: Path) -> FrameSet:
    from mjuglass.dataset import Hdf5Store

    store = Hdf5Store(path)
    methods = parse_split_description(store.split_kind, store.records)
    frames = (
        _make_source_frame(record, str(path), partial(read_frame, store, index), 0, methods)
        for index, record in enumerate(store.records)
    )
    return FrameSet(
        len(store.records),
        frames,
        cameras={record.camera for record in store.records},
        size=store.size,
        difficult=store.difficult,
    )


def _open_directory(
    manifest: FileEntry, members: list[FileEntry], diagnostics: Diagnostics
) -> FrameSet:
    document = parse_json(manifest.read_text(), manifest)
    description = parse_description(document, manifest)
    records = parse_record_objects(document.get("frames"), manifest)
    try:
        names_by_frame = [
            [path.rpartition("/")[2] for path in document["files"][record.id]] for record in records
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise CorruptDataError("its list of files is corrupt.", manifest) from error
    methods = parse_split_description(description.split_kind, records)
    entries = {entry.name: entry for entry in members if not entry.is_system_file}
    listed = {entries[name] for names in names_by_frame for name in names if name in entries}
    diagnostics.used_file_count += 1
    for entry in members:
        if entry not in listed and entry != manifest:
            diagnostics.skip_file(entry, SkipReason.NOT_IN_MANIFEST)

    def read_source_frame(record: FrameRecord, names: list[str]) -> SourceFrame:
        if missing_names := [name for name in names if name not in entries]:
            raise NotFoundError(f"lists {missing_names[0]}, which is missing.", manifest)
        files = [(entries[name].read_bytes(), entries[name]) for name in dict.fromkeys(names)]
        if len(files) != (3 if record.has_depth else 2):
            raise CorruptDataError(f"frame {record.id} has the wrong files.", manifest)
        location = str(entries[names[0]])
        return _make_source_frame(
            record, location, partial(_decode_files, files), len(files), methods
        )

    def iterate_frames() -> Iterator[SourceFrame]:
        for record, names in zip(records, names_by_frame, strict=True):
            try:
                yield read_source_frame(record, names)
            except MjuglassError as error:
                diagnostics.add_failure(error)

    return FrameSet(
        len(records),
        iterate_frames(),
        color_files=[
            entries[names[0]] for names in names_by_frame if names and names[0] in entries
        ],
        cameras={record.camera for record in records},
        size=description.size,
        difficult=description.difficult,
    )


def _decode_files(files: Sequence[tuple[bytes, FileEntry]]) -> _Arrays:
    color_file, *depth_files, mask_file = files
    rgb, _ = decode_color(*color_file)
    depth = decode_depth(*depth_files[0]) if depth_files else None
    return rgb, depth, STANDARD_ENCODING.decode(*mask_file)


def _make_source_frame(
    record: FrameRecord,
    location: str,
    read_arrays: Callable[[], _Arrays],
    file_count: int,
    methods: SplitMethods,
) -> SourceFrame:
    @cache
    def read_verified_arrays() -> _Arrays:
        arrays = read_arrays()
        digests = record.rgb_digest, record.depth_digest, record.mask_digest
        for array, digest in zip(arrays, digests, strict=True):
            if digest and (array is None or hash_pixels(array) != digest):
                raise CorruptDataError(f"frame {record.id} does not match its checksum.", location)
        return arrays

    def decode_images() -> DecodedImages:
        rgb, depth, _ = read_verified_arrays()
        return DecodedImages(rgb, depth if record.has_depth else None)

    def decode_mask() -> Array:
        return read_verified_arrays()[2]

    return SourceFrame(
        record.metadata,
        location=location,
        input_digest=compute_digest(record.id, record.rgb_digest, record.depth_digest or ""),
        decode_images=decode_images,
        decode_mask=decode_mask if record.is_labeled else None,
        id=record.id,
        split=record.split,
        group=record.group,
        split_methods=methods.get(record.source, frozenset()),
        file_digests=(record.rgb_digest, record.depth_digest or "", record.mask_digest or ""),
        calibration=record.calibration,
        source_size=Size(record.source_width, record.source_height),
        mask_origin=record.mask_origin or IMPORT_ORIGIN,
        file_count=file_count,
        replaces_depth=False,
    )
