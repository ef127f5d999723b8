"""What the directories above a file say about it."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from mjuglass.formats import (
    FileEntry,
    Role,
    get_directory_role,
    get_directory_split,
    get_qualified_split,
)

Scope = tuple[str, ...]
"""A directory path without its role directories. Files of one frame have the same scope."""


class PathContext(NamedTuple):
    """The name of a file's image set, its scope, and the role and split of its directories.

    `directories` starts with the path of the set's parent, followed by one name per level.
    """

    source: str
    scope: Scope
    role: Role | None
    split: str | None
    directories: tuple[str, ...]


def get_path_context(entry: FileEntry) -> PathContext:
    """Interpret the directories of `entry`, including those above the path that was listed."""
    return _parse_directories(entry.root, entry.directories)


@lru_cache(maxsize=1024)
def _parse_directories(root: Path, directories: tuple[str, ...]) -> PathContext:
    names = list(directories)
    if root.is_dir():
        names.insert(0, root.name)
    elif root.suffix.lower() == ".zip":
        names.insert(0, root.stem)
    # A root such as train/images is one part of a larger set, whose name is further up.
    parent = root.parent
    while parent.name and (not names or _is_part_of_set(parent, names[0])):
        names.insert(0, parent.name)
        parent = parent.parent
    roles = [role for name in names if (role := get_directory_role(name))]
    splits = [split for name in names[1:] if (split := get_directory_split(name))]
    scope_parts = (
        get_directory_split(name) if get_directory_role(name) else name.lower() for name in names
    )
    return PathContext(
        source=names[0],
        scope=(str(parent), *filter(None, scope_parts)),
        role=roles[-1] if roles else None,
        split=splits[-1] if splits else None,
        directories=(str(parent), *names),
    )


def find_qualified_splits(contexts: Collection[PathContext]) -> dict[PathContext, str]:
    """Return the splits of directories such as "test_hard" that lie beside another split's."""
    siblings: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for context in contexts:
        for level, name in enumerate(context.directories[1:], 1):
            siblings[context.directories[:level]].add(name)

    @cache
    def is_split_level(parent: tuple[str, ...], split: str) -> bool:
        names = siblings[parent] | {
            path.name for path in Path(*parent).glob("[!.]*/") if path.is_dir()
        }
        if any(get_directory_split(name) not in (None, split) for name in names):
            return True
        splits = set(map(get_qualified_split, names))
        return len(splits) > 1 and None not in splits

    splits = {}
    for context in contexts:
        for level, name in enumerate(context.directories[1:], 1):
            split = get_qualified_split(name)
            if split and not context.split and is_split_level(context.directories[:level], split):
                splits[context] = split
    return splits


def _is_part_of_set(parent: Path, name: str) -> bool:
    split = get_directory_split(name)
    if split == "test" and not get_directory_role(name):
        # "test" is a common name for any scratch directory, so it needs another split beside it.
        return any(get_directory_split(path.stem) not in (None, split) for path in parent.iterdir())
    return bool(split or get_directory_role(name))
