"""Frame records as a pandas table."""

from collections.abc import Collection, Sequence

import pandas as pd

from mjuglass.dataset.records import FrameRecord
from mjuglass.dataset.serialization import FRAME_RECORD_KEYS

_COLUMN_DTYPES = {"timestamp": "float64", "sequence": "Int64", "simulated": "bool"}
# Users' programs select these columns by name.
_COLUMNS = [
    "id",
    "name",
    "camera",
    "timestamp",
    "group",
    "split",
    "difficult",
    "source",
    "labelled",
    "has_depth",
    "simulated",
    "glass_share",
    "mask_origin",
    "source_width",
    "source_height",
    "recording",
    "sequence",
    "calibration",
]


def build_frame_table(
    records: Sequence[FrameRecord], difficult_ids: Collection[str]
) -> pd.DataFrame:
    """Return the table of `GlassDataset.frames`, with one row per record."""
    table = pd.DataFrame(records, columns=list(FRAME_RECORD_KEYS)).astype(_COLUMN_DTYPES)
    scored_pixels = (table["glass_pixels"] + table["background_pixels"]).astype(float)
    return table.assign(
        difficult=table["id"].isin(difficult_ids),
        labelled=table["mask_digest"].notna(),
        has_depth=table["depth_digest"].notna(),
        glass_share=table["glass_pixels"] / scored_pixels.where(scored_pixels > 0),
    )[_COLUMNS]
