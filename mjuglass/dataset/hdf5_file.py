"""A dataset as one HDF5 file that plain h5py can read."""

import json
import os
from pathlib import Path
from typing import IO, Any, NamedTuple, get_args, get_type_hints

import h5py
import numpy as np

from mjuglass.core import (
    InvalidInputError,
    check_format_version,
    map_in_threads,
    parse_json,
    track_progress,
)
from mjuglass.dataset.intrinsics import fit_calibration
from mjuglass.dataset.manifest import (
    EXPORT_FORMAT_VERSION,
    parse_description,
    parse_record_rows,
    serialize_description,
)
from mjuglass.dataset.records import SPLIT_NAMES, FrameRecord
from mjuglass.dataset.serialization import FRAME_RECORD_KEYS
from mjuglass.dataset.storage.codecs import CODECS, ArrayCodec, locate_chunks, write_chunk
from mjuglass.dataset.store import FrameChunks, Store, get_split_indices, read_frame
from mjuglass.formats import MAX_FILE_COUNT

_FORMAT_NAME = "mjuglass dataset"
_NULL_VALUES = {str: "", int: -1, float: np.nan, bool: False}
_MAX_CELL_BYTES = 4096
_MIN_BYTES_PER_FRAME = 16


class _Column(NamedTuple):
    name: str
    value_type: type
    is_nullable: bool


_COLUMNS = [
    _Column(name, (get_args(hint) or [hint])[0], bool(get_args(hint)))
    for name, hint in zip(FRAME_RECORD_KEYS, get_type_hints(FrameRecord).values(), strict=True)
]


def write_hdf5_file(store: Store, output: IO[bytes]) -> None:
    """Write all frames of `store`, copying their compressed chunks.

    Raises:
        CorruptDataError: If a frame fails its checksum.
    """
    frame_count = len(store.records)

    def read_verified_chunks(index: int) -> FrameChunks:
        read_frame(store, index)  # Decoding checks the checksums, so corruption is not exported.
        return store.read_chunks(index)

    with h5py.File(output, "w") as file:
        _write_metadata(file, store)
        datasets = [codec.create_dataset(file, frame_count, store.size) for codec in CODECS]
        frames = map_in_threads(read_verified_chunks, range(frame_count))
        for index, chunks in enumerate(track_progress(frames, "Exporting", frame_count)):
            for dataset, chunk in zip(datasets, chunks, strict=True):
                if chunk is not None:
                    write_chunk(dataset, index, chunk)


def _write_metadata(file: Any, store: Store) -> None:
    description = serialize_description(store)
    file.attrs.update(format=_FORMAT_NAME, format_version=EXPORT_FORMAT_VERSION)
    file.attrs.update(depth_unit_mm=1.0, fingerprint=description["card"]["fingerprint"])
    file["description"] = json.dumps(description)
    for column, values in zip(_COLUMNS, zip(*store.records, strict=True), strict=True):
        cells = [_NULL_VALUES[column.value_type] if value is None else value for value in values]
        dtype = h5py.string_dtype() if column.value_type is str else column.value_type
        file.create_dataset(f"frames/{column.name}", data=cells, dtype=dtype)
    file["id"] = file["frames/id"]
    splits = file.create_group("splits")
    for split in SPLIT_NAMES:
        if indices := get_split_indices(store, split):
            splits[split] = np.array(indices)


class Hdf5Store:
    """A `Store` of an HDF5 export, which may come from an untrusted source.

    HDF5 is used only to locate the chunks, so that reading is safe in threads and after a fork.

    Raises:
        InvalidInputError: If `path` is not a complete export, or refers to data outside itself.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        try:
            status = self.path.stat()
            self._file_bytes = status.st_size
            self._modification_time_ns = status.st_mtime_ns
            with h5py.File(path, "r", locking=False) as file:
                self._check_format(file)
                self._read_index(file)
        except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError) as error:
            raise InvalidInputError(f"is not a complete HDF5 export ({error}).", path) from error

    def _check_format(self, file: Any) -> None:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        for name, link in links.items():
            item = file[name] if isinstance(link, h5py.HardLink) else None
            is_dataset = isinstance(item, h5py.Dataset)
            if item is None or (is_dataset and (item.is_virtual or item.external)):
                raise InvalidInputError(
                    f"/{name} is an external link or refers to other data, which is never read.",
                    self.path,
                )
        if file.attrs.get("format") != _FORMAT_NAME:
            raise ValueError(f"its 'format' attribute is not '{_FORMAT_NAME}'")
        if file.userblock_size:  # Older HDF5 libraries omit it from the chunks' offsets.
            raise ValueError("it has a user block")
        check_format_version(self.path, int(file.attrs["format_version"]), EXPORT_FORMAT_VERSION)
        if file["description"].shape != ():
            raise ValueError("/description is not a single string")

    def _read_index(self, file: Any) -> None:
        description = parse_json(file["description"].asstr()[()], self.path)
        self.size, self.split_kind, self.difficult = parse_description(description, self.path)
        frame_count = len(file["id"])
        if frame_count > min(MAX_FILE_COUNT, self._file_bytes // _MIN_BYTES_PER_FRAME):
            raise ValueError(f"it declares {frame_count:,} frames")
        columns = [_read_column(file["frames"], column, frame_count) for column in _COLUMNS]
        self.records = [
            record._replace(calibration=fit_calibration(record.calibration, self.size))
            for record in parse_record_rows(list(zip(*columns, strict=True)), self.path)
        ]
        self._chunk_ranges = [self._locate_chunks(file[codec.name], codec) for codec in CODECS]

    def _locate_chunks(self, dataset: Any, codec: ArrayCodec) -> dict[int, tuple[int, int]]:
        shape = codec.get_shape(self.size)
        has_expected_layout = (
            dataset.shape == (len(self.records), *shape)
            and dataset.chunks == (1, *shape)
            and dataset.dtype == codec.dtype
            and dataset.compression == "gzip"
            and dataset.id.get_create_plist().get_nfilters() == 1
        )
        if not has_expected_layout:
            raise ValueError(f"/{codec.name} is not one gzip chunk per frame of {self.size}")
        return locate_chunks(dataset)

    def read_chunks(self, index: int) -> FrameChunks:
        """Read the compressed arrays of `records[index]`.

        Raises:
            ValueError: If the file has been modified since it was opened.
        """
        record = self.records[index]
        digests = record.rgb_digest, record.depth_digest, record.mask_digest
        chunks: list[bytes | None] = []
        with self.path.open("rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            if (status.st_size, status.st_mtime_ns) != (
                self._file_bytes,
                self._modification_time_ns,
            ):
                raise ValueError("the file has changed since it was opened")
            for ranges, digest in zip(self._chunk_ranges, digests, strict=True):
                offset, length = ranges.get(index, (0, 0))
                file.seek(offset)
                chunks.append(file.read(min(length, self._file_bytes)) if digest else None)
        return chunks[0], chunks[1], chunks[2]


def _read_column(group: Any, column: _Column, frame_count: int) -> list[Any]:
    dataset = group[column.name]
    if dataset.shape != (frame_count,) or dataset.dtype.itemsize > _MAX_CELL_BYTES:
        raise ValueError(
            f"/frames/{column.name} has shape {dataset.shape} and {dataset.dtype.itemsize} bytes "
            f"per cell, not ({frame_count},) and at most {_MAX_CELL_BYTES}"
        )
    cells = list((dataset.asstr() if column.value_type is str else dataset)[:].tolist())
    if not column.is_nullable:
        return cells
    null_value = _NULL_VALUES[column.value_type]
    return [None if cell == null_value or cell != cell else cell for cell in cells]  # NaN != NaN
