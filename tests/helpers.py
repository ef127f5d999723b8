"""Small synthetic image sets, and a runner for the command line."""

import importlib.util
import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from mjuglass import GlassDataset
from mjuglass.cli import main

HAS_TORCH = bool(importlib.util.find_spec("torch"))
WIDTH = 64
HEIGHT = 48
SIZE = (WIDTH, HEIGHT)
SIZE_OPTION = ("--size", f"{WIDTH}x{HEIGHT}")
START_TIMESTAMP = 1693272485.544243
ROLES = ("image", "depth", "mask")

requires_torch = pytest.mark.skipif(not HAS_TORCH, reason="the train extra is not installed")


def make_frame(seed, width=WIDTH, height=HEIGHT):
    """Return rgb, depth and mask: noise with one bright rectangle of glass without valid depth."""
    generator = np.random.default_rng(seed)
    rgb = generator.integers(0, 120, (height, width, 3), np.uint8)
    depth = generator.integers(400, 3000, (height, width), np.uint16)
    mask = np.zeros((height, width), np.uint8)
    x, y = generator.integers(0, width // 2), generator.integers(0, height // 2)
    mask[y : y + height // 2, x : x + width // 2] = 1
    rgb[mask == 1] += 130
    depth[mask == 1] = 0
    return rgb, depth, mask


def make_scene_frame(seed, width=320, height=240):
    """Return rgb and depth of rectangles at different distances, with edges in common."""
    generator = np.random.default_rng(seed)
    rgb = np.full((height, width, 3), 110, np.uint8)
    depth = np.full((height, width), 3000, np.uint16)
    for _ in range(width * height // 1200):
        x, y = generator.integers(-20, (width, height))
        dx, dy = generator.integers(15, 70, 2)
        region = slice(max(y, 0), max(y + dy, 0)), slice(max(x, 0), max(x + dx, 0))
        rgb[region] = generator.integers(30, 220, 3)
        depth[region] = generator.integers(600, 2800)
    return rgb, depth


def save_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(path, **options)
    return path


def write_tum_sequence(directory, frames):
    """Write (rgb, depth in millimeters) pairs as a 30 fps sequence in the TUM RGB-D layout."""
    timestamps = [f"{START_TIMESTAMP + index / 30:.6f}" for index in range(len(frames))]
    for timestamp, (rgb, depth) in zip(timestamps, frames, strict=True):
        save_image(directory / f"rgb/{timestamp}.png", rgb, compress_level=1)
        save_image(directory / f"depth/{timestamp}.png", depth * np.uint16(5), compress_level=1)
    for stream in ("rgb", "depth"):
        lines = (f"{timestamp} {stream}/{timestamp}.png\n" for timestamp in timestamps)
        (directory / f"{stream}.txt").write_text("".join(lines))
    return directory


def write_image_set(directory, seeds, kinds=ROLES, **size):
    """Write `make_frame(seed)` as `<role>/<seed>.png`, for the roles in `kinds`."""
    for seed in seeds:
        rgb, depth, mask = make_frame(seed, **size)
        for role, pixels in zip(ROLES, (rgb, depth, mask * 255), strict=True):
            if role in kinds:
                save_image(directory / role / f"{seed:04d}.png", pixels)
    return directory


def write_mju_set(directory, groups=10, times=2):
    """Write `groups` sequences of `times` frames from each of two cameras, named like MJU-Glass."""
    for seed in range(groups * times * 2):
        group, position = divmod(seed, times * 2)
        timestamp = f"{START_TIMESTAMP + 500 * group + position // 2:.6f}"
        camera = f"cam{position % 2 + 1}"
        rgb, depth, mask = make_frame(seed)
        save_image(directory / "images" / f"{timestamp}_rgb_{camera}.png", rgb)
        save_image(directory / "depth" / f"{timestamp}_grey_depth_{camera}.png", depth)
        save_image(directory / "mask" / f"{timestamp}_rgb_{camera}_mask.png", mask * 255)
    return directory


def load_samples_by_name(data):
    """Return the samples of a `GlassDataset` by the names of their frames."""
    return dict(zip(data.frames["name"], data, strict=True))


class CommandRunner:
    """Runs `mjuglass` in one workspace. Calling it returns the output of a successful command."""

    def __init__(self, root):
        self.root = root

    def _invoke(self, arguments):
        words = ["-C", str(self.root), *map(str, arguments)]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        if not HAS_TORCH and "This command needs" in result.output:
            pytest.skip("the train extra is not installed")
        return result

    def __call__(self, *arguments):
        result = self._invoke(arguments)
        assert result.exit_code == 0, result.output
        return result.output

    def run_json(self, *arguments, status=0):
        result = self._invoke([*arguments, "--json"])
        assert result.exit_code == status, result.output
        return json.loads(result.stdout)

    def run_failing(self, *arguments):
        result = self._invoke(arguments)
        assert result.exit_code != 0, result.output
        return result.output

    def start_process(self, *arguments, **options):
        command = [sys.executable, "-m", "mjuglass", "-C", self.root, *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(list(map(str, command)), **pipes | options)

    def load_dataset(self, split=None, **options):
        return GlassDataset(self.root, split, **options)

    def load_samples_by_name(self):
        return load_samples_by_name(self.load_dataset())


def assert_sample_equal(sample, rgb, depth, mask):
    for key, expected in (("rgb", rgb), ("depth", depth), ("mask", mask)):
        assert sample[key].dtype == expected.dtype
        np.testing.assert_array_equal(sample[key], expected, err_msg=key)


def make_box_shape(left, top, right, bottom, label="glass"):
    points = [[left, top], [right, top], [right, bottom], [left, bottom]]
    return {"label": label, "points": points, "shape_type": "polygon"}


def make_box_mask(left, top, right, bottom):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[top : bottom + 1, left : right + 1] = 1
    return mask


def write_labelme(path, shapes, encoding="utf-8", **overrides):
    document = {"shapes": shapes, "imagePath": f"{path.stem}.png", "imageData": None}
    document |= {"imageWidth": WIDTH, "imageHeight": HEIGHT, "flags": {}} | overrides
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, ensure_ascii=False), encoding=encoding)
    return path
