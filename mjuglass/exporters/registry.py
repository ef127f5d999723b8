"""The table of export layouts. It loads no library, because the command line lists the names."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from mjuglass.exporters.base import DirectoryLayout

HDF5_LAYOUT = "hdf5"
DIRECTORY_LAYOUTS = {
    "mju": "mjuglass.exporters.mju:write_mju_layout",
    "coco": "mjuglass.exporters.annotation_layouts:write_coco_layout",
    "yolo": "mjuglass.exporters.annotation_layouts:write_yolo_layout",
    "labelme": "mjuglass.exporters.annotation_layouts:write_labelme_layout",
}
LAYOUT_NAMES = (HDF5_LAYOUT, *DIRECTORY_LAYOUTS)


def load_layout(name: str) -> "DirectoryLayout":
    """Import the function that writes one of `DIRECTORY_LAYOUTS`."""
    return cast("DirectoryLayout", resolve_name(DIRECTORY_LAYOUTS[name]))
