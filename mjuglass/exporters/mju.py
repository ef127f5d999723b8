"""The layout in which MJU-Glass is published: images.zip, depth.zip and mask.zip."""

import stat
import zipfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from mjuglass.core import map_in_threads, track_progress
from mjuglass.dataset import FrameRecord, Store, get_mju_camera, get_mju_prefix, read_frame
from mjuglass.exporters.base import LayoutResult
from mjuglass.formats import encode_mask_png, encode_png

_ARCHIVE_NAMES = ("images", "depth", "mask")
_MEMBER_DATE_TIME = (2020, 1, 1, 0, 0, 0)  # Constant, so that exports are reproducible.
_MEMBER_ATTRIBUTES = (stat.S_IFREG | 0o644) << 16


def write_mju_layout(store: Store, directory: Path) -> LayoutResult:
    """Write the three archives. See `DirectoryLayout`."""
    name_parts = _make_name_parts(store.records)

    def encode_frame(index: int) -> dict[str, bytes]:
        rgb, depth, mask = read_frame(store, index)
        prefix, camera = name_parts[index]
        files = {f"images/{prefix}_rgb_{camera}.png": encode_png(rgb)}
        if store.records[index].has_depth:
            files[f"depth/{prefix}_grey_depth_{camera}.png"] = encode_png(depth)
        files[f"mask/{prefix}_rgb_{camera}_mask.png"] = encode_mask_png(mask)
        return files

    files_by_id = {}
    frame_count = len(store.records)
    with ExitStack() as stack:
        archives = {
            name: stack.enter_context(zipfile.ZipFile(directory / f"{name}.zip", "w"))
            for name in _ARCHIVE_NAMES
        }
        results = map_in_threads(encode_frame, range(frame_count))
        results = track_progress(results, "Exporting", frame_count)
        for files, record in zip(results, store.records, strict=True):
            files_by_id[record.id] = list(files)
            for name, content in files.items():
                member = zipfile.ZipInfo(name, _MEMBER_DATE_TIME)
                member.external_attr = _MEMBER_ATTRIBUTES
                archives[name.partition("/")[0]].writestr(member, content)
    return LayoutResult(files_by_id)


def _make_name_parts(records: list[FrameRecord]) -> list[tuple[str, str]]:
    """Return each frame's timestamp and camera. The id replaces an absent or repeated timestamp."""
    parts = [(get_mju_prefix(record), get_mju_camera(record)) for record in records]
    counts = Counter(parts)
    return [
        (prefix if counts[prefix, camera] == 1 else record.id, camera)
        for record, (prefix, camera) in zip(records, parts, strict=True)
    ]
