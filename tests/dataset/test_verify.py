import numpy as np
import pytest

from mjuglass import CorruptDataError, MjuglassError
from mjuglass.core import NextStep
from tests.dataset.helpers import corrupt_chunk, flip_bit, get_catalog_path, list_shard_files
from tests.helpers import SIZE, write_image_set

SHARD_SAMPLE_COUNT = 150
CATALOG_SAMPLE_COUNT = 400


@pytest.fixture
def data(workspace, tmp_path):
    """Three frames in one shard of `workspace`."""
    workspace.import_paths(write_image_set(tmp_path / "set", range(3)), size=SIZE)
    return workspace.load_dataset()


def map_offsets_to_frame_ids(shard_content, data):
    """Return the id of the frame whose color or depth chunk contains each byte offset."""
    frame_ids_by_offset = {}
    for index, record in enumerate(data.records):
        rgb_chunk, depth_chunk, _ = data.store.read_chunks(index)
        for chunk in (rgb_chunk, depth_chunk):
            start = shard_content.index(chunk)
            frame_ids_by_offset |= dict.fromkeys(range(start, start + len(chunk)), record.id)
    return frame_ids_by_offset


def read_mask_bytes(data):
    return [sample["mask"].tobytes() for sample in data]


def is_corruption_detected(workspace):
    try:
        return bool(workspace.verify_dataset())
    except MjuglassError:
        return True


def test_verify_dataset_names_frame_of_any_shard_byte(workspace, data):
    (path,) = list_shard_files(workspace)
    content = path.read_bytes()
    frame_ids_by_offset = map_offsets_to_frame_ids(content, data)
    all_ids = tuple(record.id for record in data.records)
    for offset in np.random.default_rng(0).integers(len(content), size=SHARD_SAMPLE_COUNT).tolist():
        flip_bit(path, offset)
        (corruption,) = workspace.verify_dataset()
        # A byte outside all chunks belongs to the HDF5 structure, which the frames share.
        expected = (frame_ids_by_offset[offset],) if offset in frame_ids_by_offset else all_ids
        assert corruption.frame_ids == expected, offset
        flip_bit(path, offset)


def test_verify_dataset_names_frame_of_corrupt_mask(workspace, data):
    _, _, mask_chunk = data.store.read_chunks(1)
    corrupt_chunk(get_catalog_path(workspace), mask_chunk)
    assert workspace.verify_dataset()[0].frame_ids == (data.records[1].id,)


def test_verify_dataset_detects_any_catalog_byte_that_changes_frame(workspace, data):
    path = get_catalog_path(workspace)
    content = path.read_bytes()
    expected_masks = read_mask_bytes(data)
    nonzero_offsets = np.flatnonzero(np.frombuffer(content, np.uint8))
    for offset in np.random.default_rng(0).choice(nonzero_offsets, CATALOG_SAMPLE_COUNT).tolist():
        path.write_bytes(content)
        flip_bit(path, offset)
        if not is_corruption_detected(workspace):
            actual = workspace.load_dataset()
            assert actual.records == data.records, offset
            assert read_mask_bytes(actual) == expected_masks, offset


def test_dataset_read_names_frame_of_corrupt_chunk(workspace, data):
    (path,) = list_shard_files(workspace)
    _, depth_chunk, _ = data.store.read_chunks(2)
    corrupt_chunk(path, depth_chunk)
    with pytest.raises(CorruptDataError, match=data.records[2].id) as error_info:
        list(data)
    assert error_info.value.next_step is NextStep.VERIFY_DATASET
