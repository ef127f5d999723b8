from .base import (
    ALL_CAMERAS as ALL_CAMERAS,
    ImportOptions as ImportOptions,
    SourceFrame as SourceFrame,
)
from .depth_alignment import align_depth_files as align_depth_files
from .download import download_dataset as download_dataset
from .merge import ImportResult as ImportResult
from .pipeline import import_paths as import_paths
from .recording.reader import (
    RecordingReader as RecordingReader,
    list_swapped_frame_ids as list_swapped_frame_ids,
    make_frame_metadata as make_frame_metadata,
)
from .registry import find_sources as find_sources
