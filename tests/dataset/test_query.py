import pytest

from mjuglass import InvalidInputError, NotFoundError
from mjuglass.dataset import FrameLookup, NameIndex, read_id_list
from tests.dataset.helpers import make_record
from tests.helpers import SIZE, make_frame, save_image

DOOR = make_record("door-1a", name="door")
FIRST_HALL = make_record("hall-2b", name="hall")
SECOND_HALL = make_record("hall-3c", name="hall")


def create_index(*names):
    return NameIndex((name, name) for name in names)


@pytest.fixture
def lookup():
    return FrameLookup([DOOR, FIRST_HALL, SECOND_HALL])


@pytest.mark.parametrize(
    "query",
    [
        "door.1",
        "DOOR.1",
        "door.1_mask",
        "images/door.1.png",
        "C:\\set\\images\\door.1.JPG",
        "0007~door.1.png",
        "door.1_png.rf.0123abcd.jpg",
    ],
)
def test_find_closest_matches_accepts_name_variant(query):
    assert create_index("door.1", "door.2", "door").find_closest_matches(query) == ["door.1"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Door", ["Door"]),
        ("DOOR", ["door", "Door"]),
        ("door_mask", ["door", "Door", "door_rgb"]),
        ("window", []),
    ],
)
def test_find_closest_matches_prefers_exact_name_then_other_case(query, expected):
    assert create_index("door", "Door", "door_rgb").find_closest_matches(query) == expected


def test_find_closest_matches_can_require_same_role_tag():
    assert create_index("door").find_closest_matches("door_mask", ignore_role_tags=False) == []


def test_find_candidates_includes_inexact_matches():
    index = create_index("door", "Door", "door_rgb", "window")
    assert index.find_candidates("door") == ["door", "Door", "door_rgb"]


@pytest.mark.parametrize("query", ["door-1a", "DOOR-1A", "door", "masks/door_mask.png"])
def test_find_frame_accepts_id_or_name(lookup, query):
    assert lookup.find_frame(query) == DOOR


def test_find_frame_prefers_exact_id_to_name():
    lookup = FrameLookup([make_record("other", name=DOOR.id), DOOR])
    assert lookup.find_frame(DOOR.id) == DOOR


def test_find_frame_merges_matches_of_all_queries(lookup):
    assert lookup.find_frame("window", DOOR.name, DOOR.id) == DOOR


def test_find_frame_rejects_unknown_name(lookup):
    with pytest.raises(NotFoundError, match="has no frame 'window'"):
        lookup.find_frame("window")


def test_find_frame_rejects_ambiguous_name(lookup):
    with pytest.raises(InvalidInputError, match=r"matches 2 frames\. Use an id: hall-2b, hall-3c"):
        lookup.find_frame("hall")


@pytest.fixture
def room_workspace(workspace, tmp_path):
    """`workspace` with two frames named "door": `make_frame(0)` in roomA, and 1 in roomB."""
    for seed, room in enumerate(["roomA", "roomB"]):
        save_image(tmp_path / f"set/{room}/images/door.png", make_frame(seed)[0])
    workspace.import_paths(tmp_path / "set", size=SIZE)
    return workspace


def find_sample(workspace, seed):
    rgb, _, _ = make_frame(seed)
    return next(sample for sample in workspace.load_dataset() if (sample["rgb"] == rgb).all())


@pytest.mark.parametrize(
    "query",
    ["roomB/images/door.png", "./roomB/door", "D:\\set\\ROOMB\\masks\\door_mask.png"],
)
def test_find_frame_selects_by_directory(room_workspace, query):
    result = room_workspace.remove_frames(query, dry_run=True)
    assert result.frame_ids == (find_sample(room_workspace, 1)["id"],)


@pytest.mark.parametrize("query", ["images/door.png", "roomC/images/door.png"])
def test_find_frame_rejects_path_without_distinct_directory(room_workspace, query):
    with pytest.raises(InvalidInputError, match="matches 2 frames"):
        room_workspace.remove_frames(query, dry_run=True)


def test_find_frame_selects_by_directory_of_annotation(room_workspace, tmp_path):
    _, _, mask = make_frame(1)
    path = save_image(tmp_path / "set/roomB/masks/door.png", mask * 255)
    room_workspace.import_annotations(path.parent)
    assert (find_sample(room_workspace, 1)["mask"] == mask).all()


@pytest.fixture
def mju_export(workspace, tmp_path):
    """An export of `workspace`, whose frames have a time but are not named like MJU-Glass."""
    for seed in range(4):
        rgb, _, mask = make_frame(seed)
        directory = tmp_path / "set" / ("test" if seed % 2 else "train")
        save_image(directory / f"images/{1700000000 + 100 * seed}.png", rgb)
        save_image(directory / f"masks/{1700000000 + 100 * seed}.png", mask * 255)
    workspace.import_paths(tmp_path / "set", size=SIZE)
    return workspace.export_dataset("mju", tmp_path / "export").path


def test_read_id_list_accepts_exported_split_file(workspace, mju_export):
    lookup = FrameLookup(workspace.load_dataset().records)
    frame_ids = read_id_list(mju_export / "splits/test.txt", lookup)
    assert frame_ids == workspace.load_dataset("test").frames["id"].tolist()


def test_find_frame_accepts_names_of_exported_masks(workspace, mju_export):
    result = workspace.import_annotations(mju_export / "mask.zip")
    assert not result.diagnostics.failures
    assert result.diagnostics.used_file_count == 4
