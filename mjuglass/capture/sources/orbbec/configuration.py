"""Configuring an open Orbbec device: stream profiles, mirroring and calibration."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from mjuglass.core import DEFAULT_SIZE, CameraError, MjuglassError, Size
from mjuglass.geometry import Calibration

# In order of preference. The SDK unpacks each to 16 bits, but a Gemini Pro rejects Y16.
_DEPTH_FORMATS = ("Y11", "Y16", "Y12", "Y14", "Y10", "RLE")
_COLOR_FORMATS = ("MJPG",)
_PAPER_DEPTH_SIZE = Size(1280, 800)
_INTRINSIC_NAMES = ("width", "height", "fx", "fy", "cx", "cy")
_COEFFICIENT_NAMES = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_BROWN_CONRADY_COEFFICIENT_COUNT = 5


class StreamProfiles(NamedTuple):
    """The SDK's video profiles of a depth and a color stream with the same frame rate."""

    depth: Any
    color: Any


def get_size(frame_or_profile: Any) -> Size:
    """Return the size of one of the SDK's video frames or video profiles."""
    return Size(frame_or_profile.get_width(), frame_or_profile.get_height())


def select_profiles(sdk: Any, pipeline: Any, fps: float) -> StreamProfiles:
    """Return the profiles of at least `fps` whose sizes are closest to those of the paper.

    Raises:
        CameraError: If the device has no such profiles.
    """
    depth_profiles = _list_profiles(pipeline, sdk.OBSensorType.DEPTH_SENSOR, _DEPTH_FORMATS)
    color_profiles = _list_profiles(pipeline, sdk.OBSensorType.COLOR_SENSOR, _COLOR_FORMATS)
    combinations = [
        StreamProfiles(depth, color)
        for depth in depth_profiles
        for color in color_profiles
        if depth.get_fps() == color.get_fps()
    ]
    if candidates := [profiles for profiles in combinations if profiles.depth.get_fps() >= fps]:
        return min(candidates, key=_rank_profiles)
    rates = ", ".join(map(str, sorted({profiles.depth.get_fps() for profiles in combinations})))
    raise CameraError(
        f"it supports depth and MJPG color at {rates or 'no common'} fps, not {fps:g}."
    )


def disable_mirroring(sdk: Any, device: Any) -> dict[str, bool | None]:
    """Turn off the mirroring of both streams.

    Returns:
        The details to record for each stream: False, or None if the device has no such property.

    Raises:
        CameraError: If a stream remains mirrored.
    """
    details: dict[str, bool | None] = {}
    for stream_name in ("depth", "color"):
        property_id = getattr(sdk.OBPropertyID, f"OB_PROP_{stream_name.upper()}_MIRROR_BOOL")
        is_mirrored = None
        if device.is_property_supported(property_id, sdk.OBPermissionType.PERMISSION_READ_WRITE):
            device.set_bool_property(property_id, False)
            is_mirrored = bool(device.get_bool_property(property_id))
        if is_mirrored:
            raise CameraError(f"its {stream_name} stream stays mirrored, so it cannot be aligned.")
        details[f"{stream_name}_mirrored"] = is_mirrored
    return details


def read_calibration(
    sdk: Any, pipeline: Any, device: Any, depth_size: Size, color_size: Size
) -> Calibration:
    """Return the first valid calibration that scales to the sizes of the streams.

    Args:
        sdk: The SDK's module.
        pipeline: It must be running, because its parameters may be all zeros until then.
        device: The device, or None for a bag.
        depth_size: The size of the depth stream.
        color_size: The size of the color stream.

    Raises:
        CameraError: If there is none.
    """
    cause = "it has none"
    for parameters in _iterate_parameter_sets(sdk, pipeline, device):
        try:
            return _parse_calibration(parameters).scale_to_streams(depth_size, color_size)
        except MjuglassError as error:
            cause = error.reason.rstrip(".")
    raise CameraError(
        f"its calibration is unusable ({cause}). Add a calibration file for it to the rig file."
    )


def _list_profiles(pipeline: Any, sensor_type: Any, formats: Collection[str]) -> list[Any]:
    profile_list = pipeline.get_stream_profile_list(sensor_type)
    profiles = map(profile_list.get_stream_profile_by_index, range(profile_list.get_count()))
    return [
        profile.as_video_stream_profile()
        for profile in profiles
        if profile.get_format().name in formats
    ]


def _rank_profiles(profiles: StreamProfiles) -> tuple[int, ...]:
    """Return a sort key that is lowest for the best profiles."""
    depth_size = get_size(profiles.depth)
    color_size = get_size(profiles.color)
    return (
        abs(_count_pixels(depth_size) - _count_pixels(_PAPER_DEPTH_SIZE)),
        _count_pixels(color_size) < _count_pixels(DEFAULT_SIZE),
        color_size != DEFAULT_SIZE,
        _count_pixels(color_size),
        profiles.depth.get_fps(),
        _DEPTH_FORMATS.index(profiles.depth.get_format().name),
    )


def _count_pixels(size: Size) -> int:
    return size.width * size.height


def _iterate_parameter_sets(sdk: Any, pipeline: Any, device: Any) -> Iterator[Any]:
    """Yield the pipeline's camera parameters, then the unmirrored ones that the device stores."""
    with suppress(sdk.OBError):
        yield pipeline.get_camera_param()
    if device is None:
        return
    with suppress(sdk.OBError):
        parameter_list = device.get_calibration_camera_param_list()
        for index in range(parameter_list.get_count()):
            parameters = parameter_list.get_camera_param(index)
            if not getattr(parameters, "is_mirrored", False):
                yield parameters


def _parse_calibration(parameters: Any) -> Calibration:
    fields = {
        "depth": _read_intrinsics(parameters.depth_intrinsic, parameters.depth_distortion),
        "color": _read_intrinsics(parameters.rgb_intrinsic, parameters.rgb_distortion),
        "rotation": np.reshape(parameters.transform.rot, (3, 3)).tolist(),
        "translation_mm": np.ravel(parameters.transform.transform).tolist(),
    }
    return Calibration.parse(fields, None)


def _read_intrinsics(intrinsic: Any, distortion: Any) -> dict[str, Any]:
    fields = {name: getattr(intrinsic, name) for name in _INTRINSIC_NAMES}
    coefficients = [getattr(distortion, name) for name in _COEFFICIENT_NAMES]
    model_name = getattr(getattr(distortion, "model", None), "name", None)  # SDK v1 has no model.
    if model_name == "KANNALA_BRANDT4" and any(coefficients):
        raise CameraError("it has a fisheye distortion model.")
    if model_name == "BROWN_CONRADY":
        coefficients = coefficients[:_BROWN_CONRADY_COEFFICIENT_COUNT]
    return fields | {"distortion": coefficients}
