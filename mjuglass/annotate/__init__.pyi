from .agreement import Agreement as Agreement
from .archives import (
    AnnotatorArchive as AnnotatorArchive,
    write_annotator_archives as write_annotator_archives,
)
from .convert import (
    ConversionOptions as ConversionOptions,
    convert_annotations as convert_annotations,
)
from .drafts import DraftResult as DraftResult, suggest_masks as suggest_masks
from .importer import AnnotationResult as AnnotationResult, import_annotations as import_annotations
from .labelme_session import run_labeling_session as run_labeling_session
from .orientation import Orientation as Orientation
from .rasterizer import AnnotationOptions as AnnotationOptions
