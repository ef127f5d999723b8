"""Split files such as train.txt, whose lines start with an image's name or path."""

import re
from collections.abc import Sequence

from mjuglass.core import Diagnostics, InvalidInputError, format_count
from mjuglass.dataset import NameIndex
from mjuglass.formats import FileEntry, get_directory_role, get_directory_split


def is_split_file(entry: FileEntry) -> bool:
    """Return whether `entry` is a text file that is named after a split."""
    has_split_name = get_directory_split(entry.stem) is not None and entry.stem.isalpha()
    return entry.suffix == ".txt" and has_split_name and not entry.is_system_file


def read_split_file(
    split_file: FileEntry, images: Sequence[FileEntry], diagnostics: Diagnostics
) -> list[FileEntry]:
    """Return those of `images` that `split_file` lists.

    Raises:
        InvalidInputError: If a line is ambiguous, or no line names an image.
    """
    index = NameIndex((image.stem, image) for image in images)
    lines = list(filter(None, map(str.strip, split_file.read_text().splitlines())))
    listed = list(filter(None, (_find_image(line, split_file, index) for line in lines)))
    if lines and not listed:
        raise InvalidInputError("no line names an image of the set. Fix or remove it.", split_file)
    if unmatched_count := len(lines) - len(listed):
        reason = f"no image matches {format_count(unmatched_count, 'line')}."
        diagnostics.add_warning(reason, split_file)
    diagnostics.used_file_count += 1
    return listed


def _find_image(line: str, split_file: FileEntry, index: NameIndex[FileEntry]) -> FileEntry | None:
    # A line may continue with other columns, such as the paths of depth and mask.
    for column in (line, line.split()[0], line.split(",")[0]):
        path = column.strip("\"' ").lower()
        if candidates := index.find_candidates(path):
            break
    else:
        return None
    directories = {name for name in re.split(r"[\\/]", path)[:-1] if not get_directory_role(name)}
    split = get_directory_split(split_file.stem)

    def score_image(image: FileEntry) -> tuple[int, bool]:
        image_directories = {name.lower() for name in (image.root.name, *image.directories)}
        is_in_split = split in map(get_directory_split, image_directories)
        return len(directories & image_directories), is_in_split

    best, *others = sorted(candidates, key=score_image, reverse=True)
    if others and score_image(others[0]) == score_image(best):
        raise InvalidInputError(
            f"'{line}' matches both {best} and {others[0]}. Include its directory.", split_file
        )
    return best
