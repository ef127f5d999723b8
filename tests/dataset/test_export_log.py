import subprocess
import sys

import pytest

from tests.helpers import SIZE, write_image_set

# Exits without any cleanup, like a killed process, when a staged output would be renamed.
KILLED_PROGRAM = """
import os, pathlib, sys
from mjuglass import Workspace
from mjuglass.core import write_output
from mjuglass.dataset import track_export

replace = pathlib.Path.replace
pathlib.Path.replace = lambda self, target: (
    replace(self, target) if target.suffix == ".json" else os._exit(9)
)
workspace, output = Workspace(sys.argv[1]), pathlib.Path(sys.argv[2])
"""
KILLED_STATEMENTS = {
    "directory export": "workspace.export_dataset('mju', output)",
    "HDF5 export": "workspace.export_dataset('hdf5', output)",
    "archive": "workspace.write_annotator_archives('A', frames='0001', output_directory=output)",
    "prediction overlay": (
        "with track_export(workspace.paths, output, []):"
        " write_output(output / 'overlays/0001.jpg', b'pixels', False)"
    ),
}


@pytest.fixture(autouse=True)
def import_frames(workspace, tmp_path):
    workspace.import_paths(write_image_set(tmp_path / "set", [1, 2]), size=SIZE)


def run_killed_command(workspace, name, output):
    program = KILLED_PROGRAM + KILLED_STATEMENTS[name]
    process = subprocess.run([sys.executable, "-c", program, workspace.directory, output])
    assert process.returncode == 9
    assert list_partial_paths(output.parent)


def list_partial_paths(directory):
    return list(directory.rglob(".*.partial*"))


@pytest.mark.parametrize("name", KILLED_STATEMENTS)
def test_purge_deletes_partial_output_of_killed_command(workspace, tmp_path, name):
    run_killed_command(workspace, name, tmp_path / "outputs/glass")
    workspace.remove_frames("0001", purge=True)
    assert list_partial_paths(tmp_path) == []


def test_export_deletes_partial_output_of_killed_export(workspace, tmp_path):
    run_killed_command(workspace, "directory export", tmp_path / "glass")
    workspace.export_dataset("mju", tmp_path / "glass")
    assert list_partial_paths(tmp_path) == []


@pytest.mark.parametrize("directory", [".", "reports", "labels/packs"])
def test_purge_deletes_unlogged_partial_output_in_workspace(workspace, directory):
    path = workspace.directory / directory / ".glass.0123abcd.partial"
    path.mkdir(parents=True)
    workspace.remove_frames("0001", purge=True)
    assert not path.exists()


def test_purge_keeps_other_files_beside_export(workspace, tmp_path):
    workspace.export_dataset("hdf5", tmp_path / "glass.h5")
    paths = [tmp_path / ".other.h5.0123abcd.partial", tmp_path / ".glass.h5.partial"]
    for path in paths:
        path.touch()
    workspace.remove_frames("0001", purge=True)
    assert all(path.exists() for path in paths)


def test_purge_lists_partial_output_that_cannot_be_deleted(workspace, tmp_path, monkeypatch):
    workspace.export_dataset("hdf5", tmp_path / "glass.h5")
    path = tmp_path / ".glass.h5.0123abcd.partial"
    path.touch()
    unlink = type(path).unlink

    def unlink_unless_protected(self, **options):
        if self == path:
            raise PermissionError
        unlink(self, **options)

    monkeypatch.setattr(type(path), "unlink", unlink_unless_protected)
    assert str(path) in workspace.remove_frames("0001", purge=True).remaining_copies


@pytest.mark.parametrize("content", [b"", b"\xff\x00", b"[]", b'{"path": 1}', b'{"path": "a"}'])
def test_purge_reports_corrupt_log_entry_and_lists_others(workspace, tmp_path, caplog, content):
    workspace.export_dataset("hdf5", tmp_path / "first.h5")
    (log_file,) = workspace.paths.dataset.glob("copies/*.json")
    log_file.write_bytes(content)
    workspace.export_dataset("hdf5", tmp_path / "second.h5")
    result = workspace.remove_frames("0001", purge=True)
    assert str(tmp_path / "second.h5") in result.remaining_copies
    assert f"{log_file}: is corrupt" in caplog.text
