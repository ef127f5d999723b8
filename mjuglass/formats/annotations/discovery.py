"""Finding the annotation files under some paths, and detecting their formats."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from mjuglass.core import Diagnostics, InvalidInputError, MjuglassError, SkipReason
from mjuglass.formats.annotations import coco, cvat, label_studio, labelme, png, yolo
from mjuglass.formats.annotations.base import AnnotationReader
from mjuglass.formats.annotations.fields import report_malformed_input
from mjuglass.formats.annotations.label_map import LabelMap
from mjuglass.formats.annotations.protocol import AnnotationFormat, CandidateFile, SearchContext
from mjuglass.formats.file_tree import list_unique_files
from mjuglass.formats.images import IMAGE_SUFFIXES

# A file belongs to the first format that accepts it. Mask images come last, because an image that
# another format annotates is not a mask.
ANNOTATION_FORMATS: tuple[AnnotationFormat, ...] = (
    labelme,
    coco,
    cvat,
    label_studio,
    yolo,
    png,
)


class AnnotationSearch:
    """The annotations in a set of files, directories and zip archives.

    Args:
        paths: The paths to search.
        open_archives: Receives the opened archives, and must stay open while readers are used.
        diagnostics: Receives skipped files, failures and warnings.
        label_map: Which labels mean glass.
        glass_values: The values that mean glass in mask images. By default they are inferred.

    Attributes:
        entries: All listed files, in reading order. A caller may reorder them.
        estimated_count: An estimate of the number of readers, for a progress bar.

    Raises:
        NotFoundError: If a path does not exist.
        InvalidInputError: If an archive is corrupt or unsafe.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        open_archives: ExitStack,
        diagnostics: Diagnostics,
        label_map: LabelMap,
        glass_values: Collection[int] = (),
    ) -> None:
        self.entries = list_unique_files(paths, open_archives)
        self._open_archives = open_archives
        self._diagnostics = diagnostics
        self._label_map = label_map
        self._glass_values = glass_values

        # Images beside annotation documents would make a progress bar end early.
        suffixes = set().union(*(module.SUFFIXES for module in ANNOTATION_FORMATS))
        document_suffixes = suffixes - IMAGE_SUFFIXES
        document_count = sum(entry.suffix in document_suffixes for entry in self.entries)
        self.estimated_count = document_count or len(self.entries)

    def iterate_readers(self) -> Iterator[AnnotationReader]:
        """Yield a reader for each annotated image, and record the other files in the diagnostics.

        Documents are parsed one at a time, so that embedded images do not accumulate in memory.
        """
        context = SearchContext(
            self.entries,
            self._open_archives,
            self._diagnostics,
            self._label_map,
            self._glass_values,
        )
        deferred_files: dict[AnnotationFormat, list[CandidateFile]] = {
            module: [] for module in ANNOTATION_FORMATS
        }
        for file in self._iterate_candidates():
            try:
                module = _detect_format(file, context)
                if module is None:
                    self._diagnostics.skip_file(file.entry, SkipReason.NOT_ANNOTATION)
                elif module.IS_SELF_CONTAINED:
                    with report_malformed_input(file.entry, module.FORMAT):
                        readers = list(module.create_readers([file], context))
                    yield from _record_stems(readers, context)
                else:
                    deferred_files[module].append(file)
            except MjuglassError as error:
                self._diagnostics.add_failure(error)
        for module, files in deferred_files.items():
            if files:
                yield from _record_stems(module.create_readers(files, context), context)

    def _iterate_candidates(self) -> Iterator[CandidateFile]:
        """Yield each entry, except for system files that the user did not name."""
        root_files = set(filter(Path.is_file, {entry.root for entry in self.entries}))
        for entry in self.entries:
            is_explicit = not entry.archive and entry.root in root_files
            if entry.is_system_file and not is_explicit:
                self._diagnostics.skip_file(entry, SkipReason.SYSTEM_FILE)
            else:
                yield CandidateFile(entry, is_explicit)


def _detect_format(file: CandidateFile, context: SearchContext) -> AnnotationFormat | None:
    """Return the format of `file`, or None if it is not an annotation.

    Raises:
        InvalidInputError: If it cannot be parsed, or the user named it and no format accepts it.
    """
    suffix = file.entry.suffix
    for module in ANNOTATION_FORMATS:
        if suffix in module.SUFFIXES and module.accepts_file(file, context):
            return module
    if file.is_explicit:
        names = ", ".join(module.FORMAT for module in ANNOTATION_FORMATS)
        raise InvalidInputError(f"is not in a supported annotation format ({names}).", file.entry)
    return None


def _record_stems(
    readers: Iterable[AnnotationReader], context: SearchContext
) -> Iterator[AnnotationReader]:
    """Yield `readers`, and add each one's image to `context.annotated_stems`."""
    for reader in readers:
        context.annotated_stems.add(reader.image_stem.casefold())
        yield reader
