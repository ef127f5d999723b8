import shutil
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image, ImageFilter

from mjuglass import Workspace
from mjuglass.importers import ImportResult
from mjuglass.recording import scan_file
from tests.helpers import SIZE, make_scene_frame, write_tum_sequence

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")

# The sequence numbers of the recording's three phases.
STATIC_FRAMES = range(12)
PANNING_FRAMES = range(12, 52)
DARK_FRAMES = range(52, 55)
SHARPEST_STATIC_FRAME = 7
FRAMES_PER_CAMERA = DARK_FRAMES.stop
CAMERA_COUNT = 2
FRAME_WIDTH = 640
FRAME_HEIGHT = 480
PAN_START_PIXELS = 300
PAN_PIXELS_PER_FRAME = 25


def render_frames():
    """Return (rgb, depth) of a camera that is static and mostly blurred, pans, and then fails."""
    generator = np.random.default_rng(0)
    scene_rgb, _ = make_scene_frame(1, 1000, 240)
    panorama = np.array(Image.fromarray(scene_rgb).resize((2000, FRAME_HEIGHT)))
    depth = np.full((FRAME_HEIGHT, FRAME_WIDTH), 1500, np.uint16)
    sharp_rgb = panorama[:, :FRAME_WIDTH]
    blurred_rgb = np.array(Image.fromarray(sharp_rgb).filter(ImageFilter.GaussianBlur(2)))
    frames = []
    for sequence in STATIC_FRAMES:
        rgb = sharp_rgb if sequence == SHARPEST_STATIC_FRAME else blurred_rgb
        sensor_noise = generator.integers(0, 4, rgb.shape, np.uint8)
        frames.append((rgb + sensor_noise, depth))
    for index in range(len(PANNING_FRAMES)):
        left = PAN_START_PIXELS + PAN_PIXELS_PER_FRAME * index
        frames.append((panorama[:, left : left + FRAME_WIDTH], depth))
    last_rgb, _ = frames[-1]
    return frames + [(last_rgb // 8, np.zeros_like(depth)) for _ in DARK_FRAMES]


@pytest.fixture(scope="module")
def recording_path(tmp_path_factory):
    """A recording in which both cameras show `render_frames()`."""
    directory = tmp_path_factory.mktemp("keyframes")
    sequence_directory = write_tum_sequence(directory / "tum", render_frames())
    workspace = Workspace(directory)
    status = workspace.capture_recording(source=f"replay:{sequence_directory}", keep_raw=False)
    (path,) = status.directory.glob("*.mcap")
    return path


class KeyframeImport(NamedTuple):
    workspace: Workspace
    result: ImportResult
    original_recording: bytes


@pytest.fixture(scope="module")
def keyframe_import(tmp_path_factory, recording_path):
    """The default import of the recording. Do not modify its workspace."""
    original_recording = recording_path.read_bytes()
    workspace = Workspace(tmp_path_factory.mktemp("imported"))
    result = workspace.import_paths(recording_path.parent, size=SIZE)
    return KeyframeImport(workspace, result, original_recording)


@pytest.fixture(scope="module")
def target_template(tmp_path_factory, recording_path):
    workspace = Workspace(tmp_path_factory.mktemp("target"))
    workspace.import_paths(recording_path, target_count=10, size=SIZE)
    return workspace


@pytest.fixture
def target_workspace(workspace, target_template):
    """`workspace` after an import with `target_count=10`."""
    shutil.copytree(target_template.directory, workspace.directory)
    return workspace


def list_sequence_numbers(workspace):
    """Return the sorted sequence numbers, which must be the same for both cameras."""
    frames = workspace.load_dataset().frames
    numbers_by_camera = frames.groupby("camera")["sequence"].apply(sorted)
    assert numbers_by_camera["cam1"] == numbers_by_camera["cam2"]
    return numbers_by_camera["cam1"]


def select_phase(sequence_numbers, phase):
    return [number for number in sequence_numbers if number in phase]


def test_keyframes_have_only_sharpest_frame_of_static_view(keyframe_import):
    sequence_numbers = list_sequence_numbers(keyframe_import.workspace)
    assert select_phase(sequence_numbers, STATIC_FRAMES) == [SHARPEST_STATIC_FRAME]


def test_keyframes_subsample_panning_views(keyframe_import):
    sequence_numbers = list_sequence_numbers(keyframe_import.workspace)
    assert 4 <= len(select_phase(sequence_numbers, PANNING_FRAMES)) <= 10


def test_keyframes_include_dark_view_without_depth(keyframe_import):
    assert len(select_phase(list_sequence_numbers(keyframe_import.workspace), DARK_FRAMES)) == 1
    attribute_counts = keyframe_import.result.attribute_counts
    assert attribute_counts["with poor light"] == CAMERA_COUNT
    assert attribute_counts["with little depth"] == CAMERA_COUNT


def test_import_counts_each_frame_as_added_or_unselected(keyframe_import):
    result = keyframe_import.result
    assert result.added_count + result.unselected_count == CAMERA_COUNT * FRAMES_PER_CAMERA


def test_import_does_not_modify_recording(keyframe_import, recording_path):
    assert recording_path.read_bytes() == keyframe_import.original_recording


def test_target_count_is_total_of_all_cameras(target_workspace):
    assert len(list_sequence_numbers(target_workspace)) == 10 / CAMERA_COUNT


def test_import_without_options_adds_nothing_after_target_count(target_workspace, recording_path):
    assert target_workspace.import_paths(recording_path).added_count == 0


def test_larger_target_count_adds_other_views(target_workspace, recording_path):
    previous_numbers = list_sequence_numbers(target_workspace)
    target_workspace.import_paths(recording_path, target_count=40)
    sequence_numbers = list_sequence_numbers(target_workspace)
    assert len(sequence_numbers) == pytest.approx(40 / CAMERA_COUNT, abs=1)
    assert set(previous_numbers) < set(sequence_numbers)
    assert len(select_phase(sequence_numbers, STATIC_FRAMES)) <= 1


def test_all_frames_adds_unselected_frames(target_workspace, recording_path):
    target_workspace.import_paths(recording_path, all_frames=True)
    assert list_sequence_numbers(target_workspace) == list(range(FRAMES_PER_CAMERA))


def test_purged_keyframe_is_not_replaced(workspace, keyframe_import, recording_path, tmp_path):
    shutil.copytree(keyframe_import.workspace.directory, workspace.directory)
    workspace.remove_frames(name=f"*-{SHARPEST_STATIC_FRAME:06d}", purge=True)
    copy_path = shutil.copy(recording_path, tmp_path / "copy.mcap")
    assert workspace.import_paths(copy_path).added_count == 0


def test_corrupt_keyframe_is_replaced_by_frame_of_same_view(workspace, recording_path, tmp_path):
    frame_chunks = [chunk for chunk in scan_file(recording_path).chunks if chunk.is_frame]
    frame_chunks.sort(key=lambda chunk: chunk.time_ns)
    chunk = frame_chunks[CAMERA_COUNT * SHARPEST_STATIC_FRAME]
    content = bytearray(recording_path.read_bytes())
    # Invert a byte near the end of the chunk's compressed records.
    content[chunk.offset + chunk.compressed_bytes - 9] ^= 0xFF
    (tmp_path / "corrupt.mcap").write_bytes(content)
    workspace.import_paths(tmp_path / "corrupt.mcap", size=SIZE)
    assert list_sequence_numbers(workspace)[0] in set(STATIC_FRAMES) - {SHARPEST_STATIC_FRAME}
