"""The table of importers, through which import and prediction turn paths into frames."""

from collections.abc import Sequence

from mjuglass.core import Diagnostics, NotFoundError
from mjuglass.formats import FileEntry
from mjuglass.importers.base import FrameSource, Importer, ImportOptions
from mjuglass.importers.exported_dataset import find_exports
from mjuglass.importers.image_directory.reader import find_image_sets
from mjuglass.importers.recording.source import find_recordings

IMPORTERS: tuple[Importer, ...] = (
    find_recordings,
    find_exports,
    find_image_sets,  # Last, because it accounts for every remaining file.
)


def find_sources(
    entries: list[FileEntry], options: ImportOptions, diagnostics: Diagnostics, location: str
) -> Sequence[FrameSource]:
    """Offer `entries`, which were listed at `location`, to each importer in turn.

    Raises:
        NotFoundError: If none of them finds a source.
    """
    sources: list[FrameSource] = []
    for importer in IMPORTERS:
        importer_sources, entries = importer(entries, options, diagnostics)
        sources += importer_sources
    if not sources:
        sentences = ["holds no images or recordings."]
        for reason, files in diagnostics.skipped.items():
            sentences.append(f"Skipped {len(files):,} ({reason.value}), such as {files[0]}.")
        raise NotFoundError(" ".join(sentences), location)
    return sources
