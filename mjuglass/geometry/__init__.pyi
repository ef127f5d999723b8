from . import edge_correlation as edge_correlation
from .align import Aligner as Aligner
from .calibration import Calibration as Calibration, Intrinsics as Intrinsics
from .edge_correlation import (
    EDGE_MAP_SIZE as EDGE_MAP_SIZE,
    correlate_edges as correlate_edges,
    detect_color_edges as detect_color_edges,
    detect_depth_edges as detect_depth_edges,
)
from .rig import MAX_CAMERA_COUNT as MAX_CAMERA_COUNT, Mount as Mount, Rig as Rig
