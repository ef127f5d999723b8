"""Serializing ROS 2 messages as CDR.

An encoder's `timestamp_ns` (nanoseconds since the Unix epoch) and `frame_id` (the name of a
coordinate frame) form the message's header.
"""

import json
from functools import cache
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_typestore

from mjuglass.core import NANOSECONDS_PER_SECOND, Array
from mjuglass.geometry import Intrinsics

STRING = "std_msgs/msg/String"
IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"

_DTYPES_BY_ENCODING = {"16UC1": np.dtype("<u2"), "mono8": np.dtype("u1")}
_ENCODINGS_BY_DTYPE = {dtype: encoding for encoding, dtype in _DTYPES_BY_ENCODING.items()}
_PLUMB_BOB_COEFFICIENT_COUNT = 5


@cache
def _get_typestore() -> Any:
    return get_typestore(Stores.ROS2_HUMBLE)


def _create_message(message_type: str, **fields: Any) -> Any:
    return _get_typestore().types[message_type](**fields)


def _encode_message(message_type: str, **fields: Any) -> memoryview:
    message = _create_message(message_type, **fields)
    return memoryview(_get_typestore().serialize_cdr(message, message_type, little_endian=True))


def _decode_message(message_type: str, data: memoryview) -> Any:
    return _get_typestore().deserialize_cdr(data, message_type)


def get_message_definition(message_type: str) -> str:
    """Return the ros2msg definition of `message_type`, as an MCAP schema stores it."""
    definition, _ = _get_typestore().generate_msgdef(message_type, ros_version=2)
    return str(definition)


def encode_stamped(
    message_type: str, timestamp_ns: int, frame_id: str, **fields: Any
) -> memoryview:
    """Encode a message that has a header, followed by `fields`."""
    seconds, nanoseconds = divmod(timestamp_ns, NANOSECONDS_PER_SECOND)
    stamp = _create_message("builtin_interfaces/msg/Time", sec=seconds, nanosec=nanoseconds)
    header = _create_message("std_msgs/msg/Header", stamp=stamp, frame_id=frame_id)
    return _encode_message(message_type, header=header, **fields)


def encode_json(document: Any) -> memoryview:
    """Encode `document` as JSON in a `STRING` message."""
    return _encode_message(STRING, data=json.dumps(document))


def decode_json(data: memoryview) -> Any:
    """Return the JSON document in a `STRING` message."""
    return json.loads(_decode_message(STRING, data).data)


def encode_compressed_image(
    timestamp_ns: int, frame_id: str, image_data: bytes, image_format: str
) -> memoryview:
    """Encode an image file of `image_format`, "jpeg" or "png", as a `COMPRESSED_IMAGE` message."""
    data = np.frombuffer(image_data, np.uint8)
    return encode_stamped(COMPRESSED_IMAGE, timestamp_ns, frame_id, format=image_format, data=data)


def decode_compressed_image(data: memoryview) -> bytes:
    """Return the image file in a `COMPRESSED_IMAGE` message."""
    return bytes(_decode_message(COMPRESSED_IMAGE, data).data)


def encode_image(timestamp_ns: int, frame_id: str, array: Array) -> memoryview:
    """Encode a uint8 or uint16 H×W array as an `IMAGE` message."""
    height, width = array.shape
    return encode_stamped(
        IMAGE,
        timestamp_ns,
        frame_id,
        height=height,
        width=width,
        encoding=_ENCODINGS_BY_DTYPE[array.dtype],
        is_bigendian=0,
        step=width * array.itemsize,
        data=np.ascontiguousarray(array).reshape(-1).view(np.uint8),
    )


def decode_image(data: memoryview) -> Array:
    """Return the uint8 or uint16 H×W array in an `IMAGE` message."""
    message = _decode_message(IMAGE, data)
    # The pixels are copied, because they may be unaligned inside their chunk.
    pixels: Array = message.data.copy().view(_DTYPES_BY_ENCODING[message.encoding])
    return pixels.reshape(message.height, message.width)


def encode_camera_info(timestamp_ns: int, frame_id: str, intrinsics: Intrinsics) -> memoryview:
    """Encode `intrinsics` as a `CAMERA_INFO` message."""
    projection = np.array(
        [
            [intrinsics.fx, 0, intrinsics.cx, 0],
            [0, intrinsics.fy, intrinsics.cy, 0],
            [0, 0, 1, 0],
        ]
    )
    coefficients = intrinsics.coefficients
    is_rational = coefficients[_PLUMB_BOB_COEFFICIENT_COUNT:].any()
    full_image_region = _create_message(
        "sensor_msgs/msg/RegionOfInterest",
        x_offset=0,
        y_offset=0,
        height=0,
        width=0,
        do_rectify=False,
    )
    return encode_stamped(
        CAMERA_INFO,
        timestamp_ns,
        frame_id,
        height=intrinsics.height,
        width=intrinsics.width,
        distortion_model="rational_polynomial" if is_rational else "plumb_bob",
        d=coefficients if is_rational else coefficients[:_PLUMB_BOB_COEFFICIENT_COUNT],
        k=projection[:, :3].ravel(),
        r=np.eye(3).ravel(),
        p=projection.ravel(),
        binning_x=0,
        binning_y=0,
        roi=full_image_region,
    )
