"""Parsing the roles, splits, cameras and timestamps in the names of an image set."""

import re
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import Literal, NamedTuple
from unicodedata import normalize

from mjuglass.formats.images import IMAGE_SUFFIXES

Role = Literal["color", "depth", "mask"]

DEFAULT_IMAGE_SUFFIX = ".png"

_DIRECTORY_PATTERNS: dict[Role, re.Pattern[str]] = {
    "color": re.compile(r"((rgb|colou?r|jpeg)[ _-]?)?(images?|imgs?)|rgbs?|colou?rs?"),
    "depth": re.compile(r"(aligned[ _-])?depths?([ _-]?(maps?|images?|aligned|normali[sz]ed|mm))?"),
    "mask": re.compile(
        r"(glass[ _-])?masks?(_single)?|segmentations?(class)?|labels?|annotations?|gts?"
        r"|ground[ _-]?truths?"
    ),
}
_SPLITS_BY_WORD = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
    "withheld": "withheld",
}
_IGNORED_WORDS = {"png", "jpg", "set", "data"}

_ROLES_BY_TAG: dict[str, Role] = {
    **dict.fromkeys(["rgb", "color", "colour"], "color"),
    **dict.fromkeys(["depth", "grey_depth"], "depth"),
    **dict.fromkeys(["mask", "gt", "label", "seg"], "mask"),
}
_MJU_PATTERN = re.compile(r"(.+)_(rgb|grey_depth)_(cam\d+)(_mask)?")
_TRAILING_TAG_PATTERN = re.compile(
    r"(.+?)(?:[_.-](?:rgb|colou?r))?[_.-](rgb|colou?r|depth|mask|gt|label|seg)"
)
_LEADING_TAG_PATTERN = re.compile(r"(rgb|colou?r|depth|mask)[_.-](.+)")
_MIN_TIME_LENGTH = 10
_UNIX_TIME_PATTERN = re.compile(r"(?P<seconds>[12]\d{9})(?P<fraction>\.\d+|(\d{3}){1,3})?")
# Inside a longer name only 2008 to 2033 counts, since other long numbers are more often ids.
_EMBEDDED_UNIX_TIME_PATTERN = re.compile(
    r"(?<![0-9a-z])[a-z]*(?P<seconds>1[2-9]\d{8})(?P<fraction>\.\d+|(\d{3}){1,3})?(?![0-9a-z])"
)
_AUGMENTATION_SUFFIX_PATTERN = re.compile(
    r"(_png|_jpe?g)?\.rf\.[0-9a-z]+$"
    r"|([_-](aug(mented)?([_-]?\d+)?|[hv]?flip(ped)?|rot(ated?)?[_-]?\d+))+$"
)
_COLOR_PREFIXES = ("image_", "img_", "frame_")
_DATETIME_PATTERN = re.compile(
    r"(?<!\d)(20\d\d)-?(\d\d)-?(\d\d)[_t -]?(\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
)


class ParsedStem(NamedTuple):
    """The metadata in a file's stem.

    Attributes:
        key: The part that a frame's color, depth and mask files share, in lowercase.
        role: The role that a tag such as "_depth" states.
        camera: The camera name, which only MJU-Glass names contain.
        timestamp: The time in seconds since the Unix epoch.
        is_wall_clock: Whether the stem has a date and time without a zone, which is read as UTC.
    """

    key: str
    role: Role | None = None
    camera: str | None = None
    timestamp: float | None = None
    is_wall_clock: bool = False


def get_directory_role(name: str) -> Role | None:
    """Return the role in a directory name such as "masks", "train_images" or "depth_png"."""
    role, _ = _parse_directory_name(name)
    return role


def get_directory_split(name: str) -> str | None:
    """Return the split in a directory name such as "test", "val2017" or "train_images"."""
    _, split = _parse_directory_name(name)
    return split


def get_qualified_split(name: str) -> str | None:
    """Return the split in a name with other words, such as "test_hard" or "TestEasy".

    It may also be a scene such as "train_station", so the caller must check its siblings.
    """
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    splits = {_SPLITS_BY_WORD[word] for word in words if word in _SPLITS_BY_WORD}
    return splits.pop() if len(splits) == 1 else None


@lru_cache(maxsize=4096)
def _parse_directory_name(name: str) -> tuple[Role | None, str | None]:
    words = re.findall(r"[^\W\d_]+", name.lower())
    splits = [_SPLITS_BY_WORD[word] for word in words if word in _SPLITS_BY_WORD]
    remainder = "_".join(
        word for word in words if word not in _SPLITS_BY_WORD and word not in _IGNORED_WORDS
    )
    role = next(
        (role for role, pattern in _DIRECTORY_PATTERNS.items() if pattern.fullmatch(remainder)),
        None,
    )
    # Numbered directories such as rgb1 and rgb2 hold different frames under the same names.
    if role and re.search(r"\d", name):
        return None, None
    has_split = len(splits) == 1 and (role or not remainder)
    return role, splits[0] if has_split else None


def parse_stem(stem: str) -> ParsedStem:
    """Parse a file's stem, such as "0001_depth" or "1693272485.544243_rgb_cam1"."""
    # macOS stores accents decomposed, so one name can arrive in two Unicode forms.
    name = normalize("NFC", stem).strip().lower()
    tag = ""
    camera = None
    if match := _MJU_PATTERN.fullmatch(name):
        name, tag, camera, mask_tag = match.groups()
        if mask_tag:
            tag = "mask"
    elif match := _TRAILING_TAG_PATTERN.fullmatch(name):
        name, tag = match.groups()
    elif match := _LEADING_TAG_PATTERN.fullmatch(name):
        tag, name = match.groups()
    key = f"{name}_{camera}" if camera else name
    return ParsedStem(key, _ROLES_BY_TAG.get(tag), camera, *_parse_timestamp(name))


def list_color_stems(stem: str) -> list[str]:
    """Return the stems such as "image_001" that the color file of "mask_001" may have."""
    match = _LEADING_TAG_PATTERN.fullmatch(stem.lower())
    return [prefix + match[2] for prefix in _COLOR_PREFIXES] if match else []


def strip_augmentation_suffix(stem: str) -> str:
    """Return `stem` in lowercase, without Roboflow's suffix or one such as "_aug3" or "_flip"."""
    return _AUGMENTATION_SUFFIX_PATTERN.sub("", stem.lower())


def _parse_timestamp(name: str) -> tuple[float | None, bool]:
    """Return the `timestamp` and `is_wall_clock` of a `ParsedStem`."""
    if len(name) < _MIN_TIME_LENGTH:
        return None, False
    match = _UNIX_TIME_PATTERN.fullmatch(name)
    if not match and (date_match := _DATETIME_PATTERN.search(name)):
        with suppress(ValueError):
            naive_time = datetime.strptime("".join(date_match.groups()), "%Y%m%d%H%M%S")
            return naive_time.replace(tzinfo=timezone.utc).timestamp(), True
    if match := match or _EMBEDDED_UNIX_TIME_PATTERN.search(name):
        fraction_digits = (match["fraction"] or "0").removeprefix(".")
        return float(f"{match['seconds']}.{fraction_digits}"), False
    return None, False


def split_image_name(path: object) -> tuple[str, str]:
    """Return the stem and the suffix of the file name in a POSIX or Windows path.

    Only an image suffix is split off, because frame names contain dots. Without one, the result
    is the full name and `DEFAULT_IMAGE_SUFFIX`.
    """
    name = PureWindowsPath(str(path)).name
    stem, dot, extension = name.rpartition(".")
    if dot + extension.lower() in IMAGE_SUFFIXES:
        return stem, dot + extension
    return name, DEFAULT_IMAGE_SUFFIX
