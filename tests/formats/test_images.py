import struct
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin, TiffTags

from mjuglass.core.errors import InvalidInputError
from mjuglass.core.messages import NextStep
from mjuglass.formats import images
from mjuglass.formats.mask_images import decode_mask_values
from tests.helpers import make_frame, save_image

WARNING_FILTER_SCRIPT = """
import warnings, numpy, PIL.Image
original_filters = list(warnings.filters)
import mjuglass.formats.images
assert warnings.filters == original_filters
"""


def test_import_keeps_warning_filters():
    subprocess.run([sys.executable, "-c", WARNING_FILTER_SCRIPT], check=True)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_read_oriented_size_matches_pillow(tmp_path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = save_image(tmp_path / "a.jpg", make_frame(0)[0], exif=exif)
    assert images.read_oriented_size(path, path) == ImageOps.exif_transpose(Image.open(path)).size


@pytest.mark.parametrize("decode", [images.decode_color, images.decode_depth, decode_mask_values])
def test_decoder_rejects_tiff_tag_of_wrong_type(tmp_path, decode):
    data = save_image(tmp_path / "a.tif", make_frame(0)[2]).read_bytes()
    integer_tag = struct.pack("<HH", TiffImagePlugin.STRIPOFFSETS, TiffTags.LONG)
    float_tag = struct.pack("<HH", TiffImagePlugin.STRIPOFFSETS, TiffTags.FLOAT)
    with pytest.raises(InvalidInputError, match="is a corrupt image"):
        decode(data.replace(integer_tag, float_tag), "a.tif")


def test_convert_to_millimeters_rejects_overflow():
    with pytest.raises(InvalidInputError, match="depth reaches 70 m") as error:
        images.convert_to_millimeters(np.uint16([[7000]]), unit_mm=10, location="a.png")
    assert error.value.next_step is NextStep.SET_DEPTH_UNIT
