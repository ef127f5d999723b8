import hashlib
import zipfile

import pytest


@pytest.fixture
def export_result(partly_labeled_workspace, tmp_path):
    return partly_labeled_workspace.export_dataset("mju", tmp_path / "export")


def read_checksums(directory):
    lines = (directory / "SHA256SUMS").read_text().splitlines()
    return {name: checksum for checksum, name in (line.split("  ") for line in lines)}


def test_mju_export_omits_unlabeled_frames(export_result):
    assert export_result.frame_count == 41
    assert export_result.unlabeled_count == 1


def test_mju_export_lists_checksums_of_its_files(export_result):
    checksums = read_checksums(export_result.path)
    expected_names = {"images.zip", "README.md", "splits/test.txt", "splits/difficult.txt"}
    assert checksums.keys() >= expected_names
    for name, checksum in checksums.items():
        assert hashlib.sha256((export_result.path / name).read_bytes()).hexdigest() == checksum


def test_mju_export_contains_no_local_path(export_result, tmp_path_factory):
    local_path = str(tmp_path_factory.getbasetemp()).encode()
    for name in read_checksums(export_result.path):
        assert local_path not in (export_result.path / name).read_bytes(), name


def test_mju_export_uses_published_file_names(export_result):
    with zipfile.ZipFile(export_result.path / "depth.zip") as archive:
        assert archive.namelist()[0] == "depth/1693272485.544243_grey_depth_cam1.png"
