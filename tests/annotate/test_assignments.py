from collections import Counter

import numpy as np
import pytest

from tests.annotate.helpers import extract_images, mock_labelme
from tests.helpers import SIZE, START_TIMESTAMP, make_frame, save_image

SEQUENCE_LENGTHS = (20, 3, 3, 3)
SEQUENCE_INTERVAL_SECONDS = 1000


@pytest.fixture
def sequence_workspace(workspace, tmp_path):
    """Unlabeled sequences. The first is longest, and has the frames that differ most."""
    for sequence, length in enumerate(SEQUENCE_LENGTHS):
        for index in range(length):
            rgb = make_frame(100 if sequence else index)[0]
            rgb[0, 0] = sequence, index, 0
            timestamp = START_TIMESTAMP + sequence * SEQUENCE_INTERVAL_SECONDS + index
            save_image(tmp_path / f"set/{timestamp:.6f}.png", rgb)
    workspace.import_paths(tmp_path / "set", size=SIZE)
    return workspace


def count_by_sequence(image_paths):
    timestamps = (float(path.stem.partition("-")[0]) for path in image_paths)
    return Counter(
        round((item - START_TIMESTAMP) / SEQUENCE_INTERVAL_SECONDS) for item in timestamps
    )


def test_label_frames_covers_all_sequences(sequence_workspace, monkeypatch):
    image_paths = []
    mock_labelme(monkeypatch, image_paths.extend)
    sequence_workspace.label_frames(count=4)
    assert count_by_sequence(image_paths) == dict.fromkeys(range(4), 1)


def test_write_annotator_archives_continues_with_uncovered_sequences(sequence_workspace, tmp_path):
    image_paths = []
    for annotator in ("Alpha", "Beta"):
        (archive,) = sequence_workspace.write_annotator_archives(annotator, count=2)
        image_paths += extract_images(archive.path, tmp_path / annotator).values()
    assert count_by_sequence(image_paths) == dict.fromkeys(range(4), 1)


def test_write_annotator_archives_selects_dissimilar_frames(workspace, tmp_path):
    for scene in range(3):
        for index in range(4):
            rgb = make_frame(scene)[0] + np.uint8(index)
            save_image(tmp_path / f"set/scene{scene}_copy{'abcd'[index]}.png", rgb)
    workspace.import_paths(tmp_path / "set", size=SIZE)
    (archive,) = workspace.write_annotator_archives("Alpha", count=3)
    names = extract_images(archive.path, tmp_path / "Alpha")
    assert {name.partition("_")[0] for name in names} == {"scene0", "scene1", "scene2"}
