"""Properties are stored, so their keys and values must not change."""

import json
import sqlite3
from contextlib import closing

from PIL import Image

from mjuglass.dataset import Action, Snapshot, open_transaction
from tests.dataset.helpers import get_catalog_path
from tests.helpers import START_TIMESTAMP, make_frame, save_image


def read_stored_properties(workspace):
    with closing(sqlite3.connect(get_catalog_path(workspace))) as connection:
        markers = [row[0].split("\n") for row in connection.execute("SELECT mark FROM marks")]
    return {lines[0]: json.loads(lines[2]) for lines in markers if len(lines) == 3}


def test_snapshot_reads_last_value_of_its_revision(populated_workspace):
    directory = populated_workspace.paths.dataset
    snapshots = [Snapshot(directory)]
    for values in (range(12), ["line\nbreak"]):
        with open_transaction(directory, Action.REVIEW) as transaction:
            transaction.set_property("key 2", "another key")
            for value in values:
                transaction.set_property("key", value)
        snapshots.append(Snapshot(directory))
    assert [snapshot.read_property("key") for snapshot in snapshots] == [None, 11, "line\nbreak"]


def test_stored_properties_are_unchanged(populated_workspace, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    populated_workspace.import_paths(
        save_image(tmp_path / "photo.jpg", make_frame(99)[0], exif=exif)
    )
    photo_id = populated_workspace.load_dataset().records[-1].id
    start, end = START_TIMESTAMP - 1, START_TIMESTAMP + 1
    populated_workspace.remove_frames(after=start, before=end, camera="cam1", purge=True)
    populated_workspace.build_splits()
    properties = read_stored_properties(populated_workspace)
    assert properties[f"orientation of {photo_id}"] == 6
    assert [len(digests) for digests in properties[f"files of {photo_id}"]["files"].values()] == [3]
    assert list(properties["leak check"].values()) == ["leak-free"]
    unset = dict.fromkeys(["name", "source", "recording", "split"])
    assert properties["purged intervals"] == [
        {"ids": [], "camera": "cam1", "after": [start, start], "before": [end, end], **unset}
    ]
