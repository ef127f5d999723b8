import hashlib

import h5py
import numpy as np
import pytest

from mjuglass import GlassDataset
from mjuglass.core import IGNORE
from tests.helpers import assert_sample_equal, make_frame


@pytest.fixture
def export_path(partly_labeled_workspace, tmp_path):
    return partly_labeled_workspace.export_dataset("hdf5", tmp_path / "glass.h5").path


@pytest.fixture
def export_file(export_path):
    with h5py.File(export_path) as file:
        yield file


def test_hdf5_export_has_frame_arrays(export_file):
    sample = {key: export_file[key][5] for key in ("rgb", "depth", "mask")}
    assert_sample_equal(sample, *make_frame(5))


def test_hdf5_export_fills_absent_depth_and_mask(export_file):
    assert (export_file["mask"][-1] == IGNORE).all()
    assert not export_file["depth"][-1].any()


def test_hdf5_export_has_split_indices(workspace, export_file):
    frame_ids = export_file["id"].asstr()[export_file["splits/test"][:]]
    assert frame_ids.tolist() == workspace.load_dataset("test").frames["id"].tolist()


def test_hdf5_export_has_sha256_of_color(export_file):
    rgb, _, _ = make_frame(5)
    assert export_file["frames/rgb_digest"].asstr()[5] == hashlib.sha256(rgb).hexdigest()


def test_hdf5_export_opens_as_glass_dataset(workspace, export_path):
    expected = list(workspace.load_dataset("difficult"))
    np.testing.assert_equal(list(GlassDataset(export_path, "difficult")), expected)


def test_hdf5_export_contains_no_local_path(export_path, tmp_path_factory):
    assert str(tmp_path_factory.getbasetemp()).encode() not in export_path.read_bytes()


def test_hdf5_export_passes_verification(workspace, export_path):
    assert workspace.verify_dataset(export_path) == ()
