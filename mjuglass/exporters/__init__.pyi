from .annotation_formats import (
    OUTPUT_FORMATS as OUTPUT_FORMATS,
    EncodedAnnotation as EncodedAnnotation,
    MaskToEncode as MaskToEncode,
    describe_conversion_loss as describe_conversion_loss,
)
from .pipeline import ExportResult as ExportResult, export_dataset as export_dataset
from .registry import LAYOUT_NAMES as LAYOUT_NAMES
