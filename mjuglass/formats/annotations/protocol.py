"""The interface between annotation discovery and the format modules."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol
from xml.etree.ElementTree import Element

from mjuglass.core import Diagnostics, InvalidInputError, parse_json
from mjuglass.formats.annotations.base import AnnotationReader
from mjuglass.formats.annotations.label_map import LabelMap
from mjuglass.formats.file_tree import FileEntry, list_unique_files
from mjuglass.formats.images import IMAGE_SUFFIXES

CLASS_FILE_NAMES = {
    "classes.txt",
    "obj.names",
    "labels.txt",
    "labelmap.txt",
    "class_names.txt",
    "data.yaml",
    "dataset.yaml",
}

_SIDECAR_PARENT_COUNT = 2


@dataclass
class CandidateFile:
    """A file that may hold annotations. It is read and parsed once, however many formats test it.

    Each property raises `InvalidInputError` if the file is unreadable or malformed.

    Attributes:
        entry: The file.
        is_explicit: Whether the user named the file, and not a directory or archive that holds it.
    """

    entry: FileEntry
    is_explicit: bool

    @cached_property
    def text(self) -> str:
        """The content as text."""
        return self.entry.read_text()

    @cached_property
    def json_document(self) -> Any:
        """The content parsed as JSON."""
        return parse_json(self.entry.read_text(), self.entry)

    @cached_property
    def xml_root(self) -> Element:
        """The root element of the content parsed as XML."""
        return _parse_xml(self.entry)


@dataclass
class SearchContext:
    """The options and the state of one search, which all formats share.

    Attributes:
        entries: All listed files.
        open_archives: Receives the archives that are opened.
        diagnostics: Receives skipped files, failures and warnings.
        label_map: Which labels mean glass.
        glass_values: The values that mean glass in mask images, if the user specified them.
        annotated_stems: The case-folded stems of the images that have a reader so far.
    """

    entries: list[FileEntry]
    open_archives: ExitStack
    diagnostics: Diagnostics
    label_map: LabelMap
    glass_values: Collection[int]
    annotated_stems: set[str] = field(default_factory=set)

    @cached_property
    def json_containers(self) -> set[str]:
        """The directories and archives that hold a JSON file."""
        return {entry.container for entry in self.entries if entry.suffix == ".json"}

    def list_with_sidecars(self, files: Collection[CandidateFile]) -> list[FileEntry]:
        """Return `entries`, followed by the images and class files near `files`.

        If the user names only a labels directory or one file, those are not among `entries`.
        """
        roots = {file.entry.root for file in files if not file.entry.archive}
        root_files = set(filter(Path.is_file, roots))
        paths = {path.with_suffix(suffix) for path in root_files for suffix in IMAGE_SUFFIXES}
        for directory in (roots - root_files) | {path.parent for path in root_files}:
            for ancestor in (directory, *directory.parents[:_SIDECAR_PARENT_COUNT]):
                with suppress(OSError):
                    paths.update(
                        path for path in ancestor.iterdir() if path.name.lower() in CLASS_FILE_NAMES
                    )
                if ancestor.name.lower() == "labels":
                    paths.add(ancestor.with_name("images") / directory.relative_to(ancestor))
        existing_paths = sorted(filter(Path.exists, paths))
        return self.entries + list_unique_files(existing_paths, self.open_archives)


class AnnotationFormat(Protocol):
    """What a format's module defines. `discovery.ANNOTATION_FORMATS` lists the modules.

    Attributes:
        FORMAT: The name of the format in messages. It is stored as the origin of a mask.
        SUFFIXES: The lowercase suffixes of the files that `accepts_file` is called for.
        IS_SELF_CONTAINED: Whether each file can be read alone. If so, `create_readers` is called
            for each file as it is found, so that parsed documents do not accumulate in memory. If
            not, it is called once for all files, after the self-contained formats.
    """

    FORMAT: str
    SUFFIXES: set[str]
    IS_SELF_CONTAINED: bool

    def accepts_file(self, file: CandidateFile, context: SearchContext) -> bool:
        """Return whether `file` is in this format."""

    def create_readers(
        self, files: Sequence[CandidateFile], context: SearchContext
    ) -> Iterator[AnnotationReader]:
        """Yield a reader for each image that the accepted `files` annotate.

        A self-contained format raises `MalformedAnnotationError` to reject an entire file. An error
        that concerns one image is raised by that image's reader.
        """


def _parse_xml(entry: FileEntry) -> Element:
    from defusedxml import ElementTree

    text = entry.read_text().lstrip()
    try:
        return ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError) as error:
        raise InvalidInputError(
            f"is not valid XML, or defines entities ({error}).", entry
        ) from error
