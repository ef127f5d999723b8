"""The directory layouts that COCO, YOLO and labelme tools expect."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mjuglass.core import Message, NextStep, map_in_threads, track_progress
from mjuglass.dataset import (
    ACCEPT_DRAFT_FLAG,
    ACCEPTED_DRAFT_ORIGIN,
    BASE_MASK_KEY,
    DRAFT_KEY,
    SPLITS,
    Store,
    read_frame,
)
from mjuglass.exporters.annotation_formats import (
    OUTPUT_FORMATS,
    EncodedAnnotation,
    MaskToEncode,
    describe_conversion_loss,
    encode_coco_file,
)
from mjuglass.exporters.base import LayoutResult
from mjuglass.formats import LABEL_NAMES, encode_mask_png, encode_png

_UNASSIGNED_DIRECTORY = "unsplit"
_AnnotationsBySplit = Mapping[str, Sequence[EncodedAnnotation]]


class _Layout(NamedTuple):
    format_name: str
    annotation_directory: str
    encode_shared_files: Callable[[_AnnotationsBySplit], dict[str, bytes]]


def _encode_coco_files(annotations: _AnnotationsBySplit) -> dict[str, bytes]:
    return {
        f"annotations/instances_{split}.json": encode_coco_file(items)
        for split, items in annotations.items()
    }


def _encode_yolo_config(annotations: _AnnotationsBySplit) -> dict[str, bytes]:
    # Without a `path` key, YOLO resolves the directories relative to this file.
    lines = [f"{split}: images/{split}\n" for split in SPLITS if split in annotations]
    return {"data.yaml": "".join([*lines, "names:\n  0: glass\n"]).encode()}


def _encode_labelme_labels(annotations: _AnnotationsBySplit) -> dict[str, bytes]:
    return {"labels.txt": "".join(f"{name}\n" for name in reversed(LABEL_NAMES.values())).encode()}


def write_coco_layout(store: Store, directory: Path) -> LayoutResult:
    """Write `annotations/instances_<split>.json` beside the images. See `DirectoryLayout`."""
    return _write_layout(store, directory, _Layout("coco", "annotations", _encode_coco_files))


def write_yolo_layout(store: Store, directory: Path) -> LayoutResult:
    """Write `labels/<split>/` and `data.yaml` beside the images. See `DirectoryLayout`."""
    return _write_layout(store, directory, _Layout("yolo", "labels", _encode_yolo_config))


def write_labelme_layout(store: Store, directory: Path) -> LayoutResult:
    """Write a JSON file beside each image. See `DirectoryLayout`."""
    return _write_layout(store, directory, _Layout("labelme", "images", _encode_labelme_labels))


def _write_layout(store: Store, directory: Path, layout: _Layout) -> LayoutResult:
    output_format = OUTPUT_FORMATS[layout.format_name]
    splits = [record.split or _UNASSIGNED_DIRECTORY for record in store.records]

    def write_files(files: dict[str, bytes]) -> None:
        for name, content in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(content)

    def write_frame(index: int) -> tuple[list[str], EncodedAnnotation]:
        record = store.records[index]
        rgb, depth, mask = read_frame(store, index)
        stem = f"{splits[index]}/{record.id}"
        images = {f"images/{stem}.png": encode_png(rgb)}
        if record.has_depth:
            images[f"depth/{stem}_depth.png"] = encode_png(depth)
        images[f"masks/{stem}_mask.png"] = encode_mask_png(mask)
        write_files(images)
        name = f"{record.id}.png"
        extras: dict[str, object] = {BASE_MASK_KEY: record.mask_digest}
        if record.mask_origin == ACCEPTED_DRAFT_ORIGIN:
            extras |= {DRAFT_KEY: record.mask_digest, "flags": {ACCEPT_DRAFT_FLAG: True}}
        annotation = output_format.encode(MaskToEncode(mask, name, name, extras=extras))
        if annotation.content is not None:
            path = f"{layout.annotation_directory}/{stem}{output_format.suffix}"
            write_files({path: annotation.content})
        return list(images), annotation._replace(content=None)

    files_by_id = {}
    annotations = defaultdict(list)
    results = track_progress(
        map_in_threads(write_frame, range(len(splits))), "Exporting", len(splits)
    )
    for (names, annotation), record, split in zip(results, store.records, splits, strict=True):
        files_by_id[record.id] = names
        annotations[split].append(annotation)
    write_files(layout.encode_shared_files(annotations))
    messages = describe_conversion_loss([item for items in annotations.values() for item in items])
    if _UNASSIGNED_DIRECTORY in annotations:
        reason = f"Frames without a split are in {_UNASSIGNED_DIRECTORY}/."
        messages.append(Message(reason, next_step=NextStep.BUILD_SPLITS))
    return LayoutResult(files_by_id, messages)
