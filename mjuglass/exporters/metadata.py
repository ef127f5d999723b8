"""The manifest, split lists, calibrations, data card and checksums of an exported directory."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from mjuglass.core import compute_digest, hash_file, map_in_threads
from mjuglass.dataset import (
    MANIFEST_NAME,
    SPLIT_NAMES,
    Store,
    get_split_indices,
    serialize_description,
    serialize_record,
    summarize_dataset,
)


def write_metadata_files(
    store: Store, files_by_id: Mapping[str, Sequence[str]], directory: Path
) -> None:
    """Complete an export whose frames are already in `directory`."""
    frames = list(map(serialize_record, store.records))
    manifest = serialize_description(store) | {"frames": frames, "files": files_by_id}
    stems = [Path(files_by_id[record.id][0]).stem for record in store.records]
    texts = {MANIFEST_NAME: json.dumps(manifest), "README.md": _format_readme(store)}
    for split in SPLIT_NAMES:
        if indices := get_split_indices(store, split):
            texts[f"splits/{split}.txt"] = "".join(f"{stems[index]}\n" for index in indices)
    stems_by_calibration = defaultdict(list)
    for record, stem in zip(store.records, stems, strict=True):
        if record.calibration:
            stems_by_calibration[record.calibration].append(stem)
    for calibration, calibrated_stems in stems_by_calibration.items():
        name = f"calibration/{compute_digest(calibration)[:8]}"
        texts[f"{name}.json"] = calibration + "\n"
        texts[f"{name}.frames"] = "\n".join(calibrated_stems) + "\n"
    for name, text in texts.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(text.encode())
    _write_checksums(directory)


def _format_readme(store: Store) -> str:
    rows = summarize_dataset(store).format_rows()
    # As an indented code block, users' text is not interpreted as Markdown.
    card = "\n".join(f"    {heading:<26}{' '.join(text.split())}" for heading, text in rows.items())
    return (
        f"# Data card\n\n{card}\n\nDepth is 16-bit millimeters, aligned to color; 0 is invalid. "
        "Mask images hold 0 for background, 255 for glass and 127 for ignore.\n"
    )


def _write_checksums(directory: Path) -> None:
    # Strings, because a Path for each file would double the memory of a large export.
    names = sorted(
        Path(parent, name).relative_to(directory).as_posix()
        for parent, _, file_names in os.walk(directory)
        for name in file_names
    )
    checksums = map_in_threads(hash_file, (directory / name for name in names))
    with (directory / "SHA256SUMS").open("wb") as file:
        for checksum, name in zip(checksums, names, strict=True):
            file.write(f"{checksum}  {name}\n".encode())
