"""Keyframe selection: the sharpest frames of each new view, for all cameras together."""

import math
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby

import cv2
import numpy as np

from mjuglass.core import NANOSECONDS_PER_SECOND
from mjuglass.importers.recording.descriptors import FrameDescriptor

# Thresholds on the result of _measure_change.
_NEW_VIEW_CHANGE = 0.35
_SAME_VIEW_CHANGE = 0.1
_MOTION_CHANGE = 0.01
# A view stays the same under a translation of up to a fifth of the image.
_MAX_DX_CELLS = 4
_MAX_DY_CELLS = 3
_NOISE_GRAY_LEVELS = 1.0
_BRIGHTNESS_OFFSET = 8  # Keeps the ratio of two nearly black images near 1.
_MAX_BRIGHTNESS_RATIO = 1.8
_RECENT_VIEW_COUNT = 8
_MAX_CAMERA_SKEW_NS = NANOSECONDS_PER_SECOND // 10
_MAX_INTERVALS_PER_SEGMENT = 20

_Frames = list[FrameDescriptor]
ReadableCheck = Callable[[FrameDescriptor], bool]


def select_keyframes(
    descriptors: Sequence[FrameDescriptor],
    existing_ids: Collection[str],
    is_readable: ReadableCheck,
) -> _Frames:
    """Select one frame per camera from each view.

    Args:
        descriptors: The frames of any number of recordings.
        existing_ids: Frames that the dataset has or had. Their views get no other frame.
        is_readable: Whether a frame's chunk is intact. It is called only for candidates.
    """
    selected: _Frames = []
    recent: dict[tuple[str, str], deque[FrameDescriptor]] = defaultdict(
        lambda: deque(maxlen=_RECENT_VIEW_COUNT)
    )

    def repeats_recent_view(frame: FrameDescriptor) -> bool:
        keyframes = recent[frame.recording, frame.camera]
        return any(_measure_change(keyframe, frame) < _SAME_VIEW_CHANGE for keyframe in keyframes)

    for view in _iterate_segments(descriptors, _is_new_view):
        frames = [frame for frame in view if frame.id in existing_ids]
        if not frames:
            frames = _select_sharpest(view, is_readable)
            # For example, the view that returns after a person has walked past.
            if all(map(repeats_recent_view, frames)):
                continue
        selected += frames
        for frame in frames:
            recent[frame.recording, frame.camera].append(frame)
    return selected


def select_evenly(
    count: int,
    descriptors: Sequence[FrameDescriptor],
    existing_ids: Collection[str],
    is_readable: ReadableCheck,
) -> _Frames:
    """Select about `count` new frames, evenly spaced by how much the view changes.

    The other arguments are those of `select_keyframes`.
    """
    segments = list(_iterate_segments(descriptors, _has_moved))
    if not segments or count <= 0:
        return []
    distances = np.cumsum([0, *map(_estimate_distance, segments, segments[1:])])
    positions = distances / (distances[-1] * (1 + 1e-9) or 1)
    has_existing = np.array([any(frame.id in existing_ids for frame in item) for item in segments])
    camera_counts = np.array([len({frame.camera for frame in segment}) for segment in segments])

    def find_free_intervals(interval_count: int) -> tuple[list[range], int]:
        """Return the intervals without an existing frame, and how many frames they would give."""
        starts = np.flatnonzero(np.diff((positions * interval_count).astype(int), prepend=-1))
        is_free = ~np.logical_or.reduceat(has_existing, starts)
        bounds = np.stack([starts, np.append(starts[1:], len(segments))], axis=1)[is_free]
        frame_count = int(np.maximum.reduceat(camera_counts, starts) @ is_free)
        return [range(start, stop) for start, stop in bounds], frame_count

    interval_counts = range(1, _MAX_INTERVALS_PER_SEGMENT * len(segments))
    index = bisect_left(interval_counts, count, key=lambda value: find_free_intervals(value)[1])
    selected: _Frames = []
    for interval in find_free_intervals(index + 1)[0]:
        margin = len(interval) // 4  # Keeps the frames of adjacent intervals apart.
        center = interval[margin : len(interval) - margin]
        candidates = [frame for segment_index in center for frame in segments[segment_index]]
        selected += _select_sharpest(candidates, is_readable)
    return selected


def _measure_change(
    first: FrameDescriptor, second: FrameDescriptor, allow_translation: bool = False
) -> float:
    """Return 0 for the same view at any exposure, and about 1 for an unrelated view."""
    ratio = (first.brightness + _BRIGHTNESS_OFFSET) / (second.brightness + _BRIGHTNESS_OFFSET)
    if not 1 / _MAX_BRIGHTNESS_RATIO < ratio < _MAX_BRIGHTNESS_RATIO:
        return 1.0  # Darkness and glare are worth labeling even at the same position.
    template, window = first.signature, second.signature
    if allow_translation:
        template = template[_MAX_DY_CELLS:-_MAX_DY_CELLS, _MAX_DX_CELLS:-_MAX_DX_CELLS]
        x, y = cv2.minMaxLoc(cv2.matchTemplate(window, template, cv2.TM_CCORR_NORMED))[3]
        window = window[y : y + template.shape[0], x : x + template.shape[1]]
    noise_energy = _NOISE_GRAY_LEVELS**2 * template.size
    first_energy = float(np.vdot(template, template))
    second_energy = float(np.vdot(window, window))
    norm = max(
        math.sqrt(first_energy * second_energy) + noise_energy, (first_energy + second_energy) / 3
    )
    return 1 - (float(np.vdot(template, window)) + noise_energy) / norm


def _is_new_view(first: FrameDescriptor, later: FrameDescriptor) -> bool:
    return (
        _measure_change(first, later) > _NEW_VIEW_CHANGE
        and _measure_change(first, later, allow_translation=True) > _NEW_VIEW_CHANGE
    )


def _has_moved(first: FrameDescriptor, later: FrameDescriptor) -> bool:
    return _measure_change(first, later) > _MOTION_CHANGE


def _iterate_segments(
    descriptors: Sequence[FrameDescriptor],
    is_boundary: Callable[[FrameDescriptor, FrameDescriptor], bool],
) -> Iterator[_Frames]:
    """Cut each recording where `is_boundary` holds for any camera's first and current frame."""
    ordered = sorted(descriptors, key=lambda frame: (frame.recording, frame.time_ns, frame.camera))
    for _, recording in groupby(ordered, key=lambda frame: frame.recording):
        segment: _Frames = []
        first_by_camera: dict[str, FrameDescriptor] = {}
        for frames in _group_simultaneous(list(recording)):
            comparable = (frame for frame in frames if frame.camera in first_by_camera)
            if any(is_boundary(first_by_camera[frame.camera], frame) for frame in comparable):
                yield segment
                segment = []
                first_by_camera = {}
            for frame in frames:
                first_by_camera.setdefault(frame.camera, frame)
            segment += frames
        yield segment


def _group_simultaneous(ordered: _Frames) -> Iterator[_Frames]:
    """Yield groups of at most one frame per camera, so that a cut never separates the cameras."""
    group: _Frames = []
    for frame in ordered:
        has_camera = any(other.camera == frame.camera for other in group)
        if has_camera or (group and frame.time_ns - group[0].time_ns > _MAX_CAMERA_SKEW_NS):
            yield group
            group = []
        group.append(frame)
    yield group


def _select_sharpest(segment: _Frames, is_readable: ReadableCheck) -> _Frames:
    """Return each camera's frame at the time when the sum of their sharpness is highest."""
    frames_by_camera: dict[str, _Frames] = defaultdict(list)
    for frame in segment:
        frames_by_camera[frame.camera].append(frame)
    times_by_camera = {
        camera: [frame.time_ns for frame in frames] for camera, frames in frames_by_camera.items()
    }

    def find_nearest_frames(time_ns: int) -> _Frames:
        nearest = []
        for camera, frames in frames_by_camera.items():
            index = bisect_left(times_by_camera[camera], time_ns)
            neighbors = frames[max(index - 1, 0) : index + 1]
            nearest.append(min(neighbors, key=lambda frame: abs(frame.time_ns - time_ns)))
        return nearest

    def score_frames(frames: _Frames) -> tuple[bool, float]:
        skew_ns = max(frame.time_ns for frame in frames) - min(frame.time_ns for frame in frames)
        return skew_ns <= _MAX_CAMERA_SKEW_NS, sum(frame.sharpness for frame in frames)

    candidate_times = max(times_by_camera.values(), key=len)
    ranked = sorted(map(find_nearest_frames, candidate_times), key=score_frames, reverse=True)
    return next((frames for frames in ranked if all(map(is_readable, frames))), ranked[0])


def _estimate_distance(before: _Frames, after: _Frames) -> float:
    """Return a measure, up to 1, of the camera's motion between the starts of two segments."""
    first_before = {(frame.recording, frame.camera): frame for frame in reversed(before)}
    first_after = {(frame.recording, frame.camera): frame for frame in reversed(after)}
    streams = first_before.keys() & first_after.keys()
    if not streams:
        return 1.0
    change = max(_measure_change(first_before[stream], first_after[stream]) for stream in streams)
    # For small motions, the change grows with the square of the distance.
    return math.sqrt(min(max(change, _MOTION_CHANGE), 1))
