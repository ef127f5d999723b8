"""The stored names of records, which the catalog and all exports share."""

from typing import Any

from mjuglass.dataset.records import DifficultFrame, DifficultSplit, FrameRecord

FRAME_RECORD_KEYS = (
    "id",
    "name",
    "source",
    "camera",
    "timestamp",
    "group",
    "split",
    "recording",
    "sequence",
    "simulated",
    "source_width",
    "source_height",
    "calibration",
    "rgb_digest",
    "depth_digest",
    "mask_digest",
    "mask_origin",
    "glass_pixels",
    "background_pixels",
    "depth_in_glass",
    "depth_in_background",
)
"""The stored name of each field of `FrameRecord`, in order."""


def serialize_record(record: FrameRecord) -> dict[str, Any]:
    """Return `record` as a JSON object."""
    return dict(zip(FRAME_RECORD_KEYS, record, strict=True))


def serialize_difficult_split(difficult: DifficultSplit) -> list[dict[str, Any]]:
    """Return one JSON object per frame. Each repeats the split's attributes that are set."""
    attributes = {
        "test": difficult.test_fingerprint,
        "asked": difficult.requested_count,
        "provisional": difficult.is_provisional,
    }
    attributes = {key: value for key, value in attributes.items() if value}
    return [
        {"id": frame.id, "miou": frame.miou, "runs": dict(frame.run_mious), **attributes}
        for frame in difficult.frames
    ]


def parse_difficult_split(items: list[dict[str, Any]]) -> DifficultSplit:
    """Invert `serialize_difficult_split`."""
    if not items:
        return DifficultSplit()
    return DifficultSplit(
        frames=tuple(DifficultFrame(item["id"], item["miou"], item["runs"]) for item in items),
        test_fingerprint=items[0].get("test"),
        requested_count=items[0].get("asked"),
        is_provisional=items[0].get("provisional", False),
    )
