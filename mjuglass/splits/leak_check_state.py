"""The stored result of the last leak check. Any change to the frames or splits invalidates it."""

from collections.abc import Sequence
from enum import Enum

from mjuglass.core import compute_digest
from mjuglass.dataset import FrameRecord, Snapshot, Transaction

_PROPERTY_KEY = "leak check"


class LeakCheckState(Enum):
    """What is known about leaks between the current splits. The values are stored."""

    UNCHECKED = "unchecked"
    LEAK_FREE = "leak-free"
    LEAKS_KEPT = "leaks kept"


def read_leak_check_state(snapshot: Snapshot) -> LeakCheckState:
    """Return the result of the last check, if that was of exactly these frames and splits."""
    states = snapshot.read_property(_PROPERTY_KEY) or {}
    key = _compute_key(snapshot.records, snapshot.split_kind)
    return LeakCheckState(states.get(key, LeakCheckState.UNCHECKED))


def store_leak_check_state(
    transaction: Transaction, records: Sequence[FrameRecord], state: LeakCheckState
) -> None:
    """Store the result for `records` and the transaction's description of the splits."""
    key = _compute_key(records, transaction.split_kind)
    transaction.set_property(_PROPERTY_KEY, {key: state.value})


def _compute_key(records: Sequence[FrameRecord], split_kind: str | None) -> str:
    keys = (f"{record.id}:{record.rgb_digest}:{record.split}" for record in records)
    return compute_digest(split_kind or "", "\n".join(keys))
