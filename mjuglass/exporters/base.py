"""The protocol of export layouts."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mjuglass.core import Message
from mjuglass.dataset import Store


class LayoutResult(NamedTuple):
    """What a directory layout wrote.

    Attributes:
        files_by_id: Each frame's color, depth (if any) and mask file, relative to the export.
        messages: What the user should know about the export.
    """

    files_by_id: Mapping[str, Sequence[str]]
    messages: Sequence[Message] = ()


DirectoryLayout = Callable[[Store, Path], LayoutResult]
"""Writes all frames of a store, which are labeled, into an empty directory."""
