import time
from datetime import datetime

import pytest

from mjuglass.core import parse_time
from mjuglass.dataset import FrameFilter, FrameMetadata
from tests.helpers import SIZE, make_frame, save_image

# 2025-03-01T14:30:10 at UTC+8.
UNIX_SECONDS = 1740810610
MINUTE = {"after": "2025-03-01T14:30", "before": "2025-03-01T14:31"}


@pytest.fixture(autouse=True)
def set_time_zone():
    """Make local time UTC+8."""
    if not hasattr(time, "tzset"):
        pytest.skip("cannot set the time zone")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("TZ", "CST-8")
        time.tzset()
        yield
    time.tzset()


def import_named_images(workspace, names):
    directory = workspace.directory.parent / "photos"
    for name in names:
        save_image(directory / f"{name}.png", make_frame(list(name.encode()))[0])
    return workspace.import_paths(directory, size=SIZE)


def list_names(workspace):
    return sorted(workspace.load_dataset().frames["name"])


@pytest.mark.parametrize(
    "bounds",
    [
        MINUTE,
        {"after": "2025-03-01T14:30+08:00", "before": "2025-03-01T14:31+08:00"},
        {"after": datetime(2025, 3, 1, 14, 30), "before": datetime(2025, 3, 1, 14, 31)},
    ],
)
def test_purge_compares_date_in_name_as_written(workspace, bounds):
    kept_names = ["IMG_20250301_063010", "IMG_20250301_223010"]
    import_named_images(workspace, [*kept_names, "IMG_20250301_143010", "a_2025-03-01_14-30-40_b"])
    workspace.remove_frames(purge=True, **bounds)
    assert list_names(workspace) == kept_names


@pytest.mark.parametrize("pattern", ["{}", "frame_{}", "cam_{}250_left"])
def test_purge_compares_unix_time_in_name_with_local_time(workspace, pattern):
    kept_name = pattern.format(UNIX_SECONDS + 8 * 3600)
    import_named_images(workspace, [pattern.format(UNIX_SECONDS), kept_name])
    workspace.remove_frames(purge=True, **MINUTE)
    assert list_names(workspace) == [kept_name]


def test_purged_interval_compares_date_in_name_as_written(workspace):
    import_named_images(workspace, ["IMG_20250301_143010"])
    workspace.remove_frames(purge=True, **MINUTE)
    import_named_images(workspace, ["IMG_20250301_143020", "IMG_20250301_063020"])
    assert list_names(workspace) == ["IMG_20250301_063020"]


def test_remove_command_compares_date_in_name_as_written(workspace, cli):
    import_named_images(workspace, ["IMG_20250301_063010", "IMG_20250301_143010"])
    cli("remove", "--after", MINUTE["after"], "--before", MINUTE["before"], "--purge")
    assert list_names(workspace) == ["IMG_20250301_063010"]


@pytest.mark.parametrize(("name", "expected"), [(f"frame_{UNIX_SECONDS}", True), ("door", False)])
def test_matches_metadata_reads_name_without_stored_time(name, expected):
    frame_filter = FrameFilter(**{key: parse_time(text) for key, text in MINUTE.items()})
    assert frame_filter.matches_metadata(FrameMetadata(name, "photos")) is expected
