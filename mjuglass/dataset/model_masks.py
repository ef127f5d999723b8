"""Keeping a model's unchanged masks out of the test split's ground truth."""

from collections.abc import Collection

from mjuglass.dataset.mask_versions import list_active_versions
from mjuglass.dataset.records import ACCEPTED_DRAFT_ORIGIN
from mjuglass.dataset.storage.snapshot import Snapshot
from mjuglass.dataset.storage.transaction import Transaction


def list_model_mask_ids(snapshot: Snapshot) -> set[str]:
    """Return the frames whose mask is an unchanged draft, and so cannot be a test target.

    Frames that were drafted while in test are exempt, because the user requested that explicitly.
    """
    frame_ids = {
        record.id for record in snapshot.records if record.mask_origin == ACCEPTED_DRAFT_ORIGIN
    }
    return frame_ids - snapshot.list_test_draft_ids() if frame_ids else frame_ids


def reconcile_model_masks(transaction: Transaction, frame_ids: Collection[str]) -> int:
    """Turn accepted drafts of test frames back into drafts, and restore them outside test.

    Returns:
        The number of masks that became drafts.
    """
    exempt_ids = transaction.list_test_draft_ids()
    demoted_count = 0
    for frame_id in frame_ids:
        state = transaction.get_state(frame_id)
        version = transaction.get_mask_version(state.mask_number or state.draft_number)
        if version is None or version.origin != ACCEPTED_DRAFT_ORIGIN:
            continue
        if state.split == "test" and frame_id not in exempt_ids:
            demoted_count += state.mask_number is not None
            transaction.set_mask(frame_id, None, draft_number=version.number)
        elif not state.mask_number and version in list_active_versions(transaction, frame_id):
            transaction.set_mask(frame_id, version.number)
    return demoted_count
