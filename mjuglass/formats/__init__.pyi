from . import images as images, ros_messages as ros_messages, tum as tum
from .annotations.base import Annotation as Annotation
from .annotations.discovery import (
    ANNOTATION_FORMATS as ANNOTATION_FORMATS,
    AnnotationSearch as AnnotationSearch,
)
from .annotations.label_map import LABEL_NAMES as LABEL_NAMES, LabelMap as LabelMap
from .annotations.loader import map_annotations as map_annotations
from .file_tree import (
    MAX_FILE_COUNT as MAX_FILE_COUNT,
    FileEntry as FileEntry,
    list_files as list_files,
    list_unique_files as list_unique_files,
)
from .filename_patterns import (
    Role as Role,
    get_directory_role as get_directory_role,
    get_directory_split as get_directory_split,
    get_qualified_split as get_qualified_split,
    list_color_stems as list_color_stems,
    parse_stem as parse_stem,
    split_image_name as split_image_name,
    strip_augmentation_suffix as strip_augmentation_suffix,
)
from .images import (
    IMAGE_SUFFIXES as IMAGE_SUFFIXES,
    NORMAL_ORIENTATION as NORMAL_ORIENTATION,
    apply_orientation as apply_orientation,
    decode_color as decode_color,
    decode_depth as decode_depth,
    encode_jpeg as encode_jpeg,
    encode_png as encode_png,
    read_oriented_size as read_oriented_size,
)
from .mask_images import (
    STANDARD_ENCODING as STANDARD_ENCODING,
    MaskEncoding as MaskEncoding,
    decode_mask_values as decode_mask_values,
    encode_mask_png as encode_mask_png,
    infer_mask_encoding as infer_mask_encoding,
    parse_mask_value as parse_mask_value,
)
from .prediction_png import mark_prediction_png as mark_prediction_png
from .ros_messages import (
    CAMERA_INFO as CAMERA_INFO,
    COMPRESSED_IMAGE as COMPRESSED_IMAGE,
    IMAGE as IMAGE,
    STRING as STRING,
)
from .tum import MAX_SKEW_SECONDS as MAX_SKEW_SECONDS
