"""The EXIF orientation that a frame's source image had, which annotations of that image need."""

from mjuglass.core import Size
from mjuglass.dataset.storage.snapshot import Snapshot
from mjuglass.dataset.storage.transaction import Transaction
from mjuglass.formats import NORMAL_ORIENTATION

_KEY_PREFIX = "orientation of "


def store_orientation(
    transaction: Transaction, frame_id: str, orientation: int, source_size: Size
) -> None:
    """Store the orientation, 1 to 8, unless it is the default."""
    key = _KEY_PREFIX + frame_id
    if orientation != (transaction.read_property(key) or get_default_orientation(source_size)):
        transaction.set_property(key, orientation)


def read_orientations(snapshot: Snapshot) -> dict[str, int]:
    """Return the stored orientations by frame id."""
    return snapshot.read_properties(_KEY_PREFIX)


def get_default_orientation(source_size: Size) -> int | None:
    """Return the orientation of a frame without a stored one. A portrait image's is unknown."""
    return NORMAL_ORIENTATION if source_size.width >= source_size.height else None
