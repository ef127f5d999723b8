"""Reading annotations in parallel, with each invalid one reported and skipped."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar, cast

from mjuglass.core import Diagnostics, Message, MjuglassError, map_in_threads, track_progress
from mjuglass.formats.annotations.base import Annotation, AnnotationReader
from mjuglass.formats.annotations.label_map import LabelMap, normalize_label

T = TypeVar("T")


def map_annotations(
    readers: Iterable[AnnotationReader],
    estimated_count: int,
    label_map: LabelMap,
    diagnostics: Diagnostics,
    function: Callable[[Annotation], T],
) -> Iterator[T]:
    """Yield `function(annotation)` for each reader in order, computed in threads.

    Args:
        readers: The annotations to read.
        estimated_count: The total of the progress bar.
        label_map: Which labels mean glass.
        diagnostics: Receives each `MjuglassError` of a reader or of `function` as a failure, and
            finally warnings about unused glass labels and about labels that are not glass.
        function: A thread-safe function.
    """

    def process_reader(
        reader: AnnotationReader,
    ) -> tuple[Annotation | None, Message | None, T | None]:
        annotation = None
        try:
            annotation = reader.read_annotation()
            return annotation, None, function(annotation)
        except MjuglassError as error:
            return annotation, error.message, None

    other_label_counts: Counter[str] = Counter()
    seen_labels: set[str] = set()
    outcomes = map_in_threads(process_reader, readers)
    for annotation, failure, result in track_progress(
        outcomes, "Reading annotations", estimated_count
    ):
        if annotation:
            other_label_counts += label_map.count_other_labels(annotation)
            seen_labels.update(normalize_label(shape.label) for shape in annotation.shapes)
        if failure:
            diagnostics.failures.append(failure)
        else:
            diagnostics.used_file_count += 1
            yield cast(T, result)

    # These concern the entire set, so they precede the warnings about single files.
    label_warnings = []
    if unused_labels := sorted(label_map.glass_labels - seen_labels):
        listing = ", ".join(map(repr, unused_labels))
        label_warnings.append(Message(f"No shape has the label {listing}."))
    if other_label_counts:
        listing = label_map.format_label_counts(other_label_counts)
        label_warnings.append(Message(f"Labels that are not glass: {listing}."))
    diagnostics.warnings[:0] = label_warnings
