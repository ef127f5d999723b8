import zipfile

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from mjuglass import InvalidInputError
from mjuglass.core import IGNORE, NextStep
from mjuglass.formats import images
from tests.helpers import (
    ROLES,
    SIZE,
    WIDTH,
    assert_sample_equal,
    load_samples_by_name,
    make_frame,
    save_image,
    write_image_set,
)

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")

RGB, DEPTH, MASK = make_frame(1)
ROTATE_CLOCKWISE_ORIENTATION = 6
BLACK = (0, 0, 0)
WHITE = (255, 255, 255)
RED = (255, 0, 0)
DARK_BLUE = (0, 0, 128)
# Background, the first class, the other classes, and the void color at index 255.
VOC_PALETTE = [BLACK, (128, 0, 0), *[(9, 9, 9)] * 253, (224, 224, 192)]


def create_exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def create_palette_image(indices, colors):
    image = Image.fromarray(indices)
    image.putpalette([channel for color in colors for channel in color])
    return image


def create_rgba_array(gray, alpha):
    return np.dstack([gray, gray, gray, alpha])


# Encodings of MASK, by file name.
MASK_IMAGES = {
    "zero_and_one.png": MASK,
    "1_bit.png": MASK > 0,
    "16_bit.png": MASK.astype(np.uint16) * 65535,
    "voc_palette.png": create_palette_image(MASK, VOC_PALETTE),
    "reversed_palette.png": create_palette_image(1 - MASK, [WHITE, BLACK]),
    "dark_blue.png": MASK[..., None] * np.uint8(DARK_BLUE),
    "red_and_white.png": MASK[..., None] * np.uint8([RED, WHITE])[np.arange(WIDTH) % 2],
    "alpha_only.png": create_rgba_array(np.zeros_like(MASK), MASK * 255),
    "antialiased.png": cv2.GaussianBlur(MASK * 255, (3, 3), 0),
    "black_on_transparent_white.png": create_rgba_array(255 - MASK * 255, MASK * 255),
    "lossy.jpg": MASK * 255,
}


@pytest.fixture
def set_directory(tmp_path):
    return tmp_path / "set"


@pytest.mark.parametrize("orientation", range(1, 9))
def test_decode_color_applies_exif_orientation_like_pillow(tmp_path, orientation):
    path = save_image(tmp_path / "a.jpg", RGB, exif=create_exif(orientation))
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    actual, _ = images.decode_color(path.read_bytes(), path)
    np.testing.assert_array_equal(actual, expected)


def test_import_rotates_depth_with_color_and_keeps_oriented_mask(workspace, set_directory):
    exif = create_exif(ROTATE_CLOCKWISE_ORIENTATION)
    save_image(set_directory / "image/a.png", np.rot90(RGB), exif=exif)
    save_image(set_directory / "depth/a.png", np.rot90(DEPTH).copy())
    save_image(set_directory / "mask/a.png", MASK * 255)
    workspace.import_paths(set_directory, size=SIZE)
    assert_sample_equal(workspace.load_dataset()[0], RGB, DEPTH, MASK)


@pytest.fixture
def mixed_size_data(workspace, set_directory):
    """The frames "0001" at the dataset's size, "large" at twice that size, and "portrait"."""
    write_image_set(set_directory, [1])
    for role, pixels in zip(ROLES, (RGB, DEPTH, MASK * 255), strict=True):
        save_image(set_directory / role / "large.png", pixels.repeat(2, 0).repeat(2, 1))
    save_image(set_directory / "image/portrait.JPG", RGB.transpose(1, 0, 2))
    workspace.import_paths(set_directory, size=SIZE)
    return workspace.load_dataset()


def test_import_resizes_frame_to_dataset_size(mixed_size_data):
    assert_sample_equal(load_samples_by_name(mixed_size_data)["large"], RGB, DEPTH, MASK)


def test_import_stores_source_size(mixed_size_data):
    sizes = mixed_size_data.frames.set_index("name")[["source_width", "source_height"]]
    assert sizes.loc[["large", "portrait"]].to_numpy().tolist() == [[128, 96], [48, 64]]


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [
        pytest.param(RGB[..., 0], RGB[..., [0, 0, 0]], id="gray"),
        pytest.param(np.dstack([RGB, np.full_like(MASK, 255)]), RGB, id="RGBA"),
    ],
)
def test_import_converts_color_to_rgb(workspace, set_directory, pixels, expected):
    save_image(set_directory / "image/a.png", pixels)
    workspace.import_paths(set_directory, size=SIZE)
    np.testing.assert_array_equal(workspace.load_dataset()[0]["rgb"], expected)


@pytest.mark.parametrize("file_name", MASK_IMAGES)
def test_import_infers_mask_encoding(workspace, set_directory, file_name):
    write_image_set(set_directory, [1], ["image"])
    path = set_directory / "mask" / file_name
    save_image(path.with_stem("0001"), MASK_IMAGES[file_name])
    workspace.import_paths(set_directory, size=SIZE)
    np.testing.assert_array_equal(workspace.load_dataset()[0]["mask"], MASK)


@pytest.fixture
def ambiguous_set(set_directory):
    """Two frames. The first mask has the values 0 and 1, and the second has 0 and 255."""
    write_image_set(set_directory, [1, 2], ["image"])
    save_image(set_directory / "mask/0001.png", MASK)
    save_image(set_directory / "mask/0002.png", MASK * 255)
    return set_directory


def test_import_rejects_ambiguous_mask_values(workspace, ambiguous_set):
    with pytest.raises(InvalidInputError) as error_info:
        workspace.import_paths(ambiguous_set, size=SIZE)
    assert error_info.value.next_step is NextStep.SET_GLASS_VALUES


def test_import_applies_explicit_glass_values(workspace, ambiguous_set):
    workspace.import_paths(ambiguous_set, size=SIZE, glass_values=[1, 255])
    masks = [sample["mask"] for sample in workspace.load_dataset()]
    np.testing.assert_array_equal(masks, [MASK, MASK])


def test_import_reads_255_as_ignore_if_one_mask_has_1_and_255(workspace, ambiguous_set):
    save_image(ambiguous_set / "mask/0001.png", np.where(MASK, MASK, IGNORE))
    workspace.import_paths(ambiguous_set, size=SIZE)
    np.testing.assert_array_equal(workspace.load_dataset()[1]["mask"], MASK * IGNORE)


def read_archived_image(directory, role, stem):
    with zipfile.ZipFile(directory / f"{role}.zip") as archive:
        content = archive.read(f"{role}/{stem}.png")
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)


def test_import_keeps_pixels_of_real_mju_layout(workspace, real_data):
    directory = real_data / "mju-layout"
    workspace.import_paths(directory)
    samples = load_samples_by_name(workspace.load_dataset())
    assert len(samples) == 70
    for name, sample in samples.items():
        bgr = read_archived_image(directory, "images", name)
        depth = read_archived_image(directory, "depth", name.replace("_rgb_", "_grey_depth_"))
        mask = read_archived_image(directory, "mask", f"{name}_mask") // 255
        assert_sample_equal(sample, bgr[..., ::-1], depth, mask)
