import pytest

from mjuglass.formats.filename_patterns import ParsedStem, parse_stem, split_image_name


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("images/a.JPG", ("a", ".JPG")),
        ("C:\\images\\a.b.webp", ("a.b", ".webp")),
        ("1693272485.544243", ("1693272485.544243", ".png")),
    ],
)
def test_split_image_name_strips_only_image_suffix(path, expected):
    assert split_image_name(path) == expected


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("0001_Depth", ("0001", "depth", None, None)),
        ("mask-0001", ("0001", "mask", None, None)),
        ("1700000000250", ("1700000000250", None, None, 1700000000.25)),
        ("1700000000.5_rgb_cam2_mask", ("1700000000.5_cam2", "mask", "cam2", 1700000000.5)),
    ],
)
def test_parse_stem_extracts_metadata(stem, expected):
    assert parse_stem(stem) == ParsedStem(*expected)


@pytest.mark.parametrize(
    ("stem", "timestamp", "is_wall_clock"),
    [
        ("frame_1740839400", 1740839400, False),
        ("cam0-1740839400.25_left", 1740839400.25, False),
        ("t1740839400250", 1740839400.25, False),
        ("IMG_20250301_143000", 1740839400, True),
        ("VID_20250301_143000_0007", 1740839400, True),
        ("2025-03-01 14.30.00", 1740839400, True),
        ("photo_9876543210", None, False),
        ("3fa1740839400b", None, False),
    ],
)
def test_parse_stem_finds_time_inside_name(stem, timestamp, is_wall_clock):
    parsed = parse_stem(stem)
    assert (parsed.timestamp, parsed.is_wall_clock) == (timestamp, is_wall_clock)
