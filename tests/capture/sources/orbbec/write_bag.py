"""Write scene.bag from scene0.jpg and scene0.npy, with the C recorder of SDK v1.

Arguments: the directory of the v1 wheel, and the number of frames.
"""

import ctypes
import os
import sys
import time
from pathlib import Path

import numpy as np

OB_FRAME_COLOR = 2
OB_FRAME_DEPTH = 3
OB_FORMAT_MJPG = 5
OB_FORMAT_Y16 = 8
UINT32_MASK = 0xFFFFFFFF
FPS = 30

sdk = ctypes.CDLL(f"{sys.argv[1]}/libOrbbecSDK.so")


def call_sdk(function_name, *arguments):
    function = getattr(sdk, function_name)
    function.restype = ctypes.c_void_p
    error = ctypes.c_void_p()
    result = function(*arguments, ctypes.byref(error))
    assert not error, function_name
    return ctypes.c_void_p(result)


streams = [
    (OB_FORMAT_Y16, 1280, 800, OB_FRAME_DEPTH, np.load("scene0.npy").tobytes()),
    (OB_FORMAT_MJPG, 640, 480, OB_FRAME_COLOR, Path("scene0.jpg").read_bytes()),
]
recorder = call_sdk("ob_create_recorder")
call_sdk("ob_recorder_start", recorder, b"scene.bag", False)
for _ in range(int(sys.argv[2])):
    time_ms = ctypes.c_uint64(int(time.time() * 1000))
    for pixel_format, width, height, frame_type, data in streams:
        frame = call_sdk("ob_create_frame", pixel_format, width, height, 0, frame_type)
        buffer = call_sdk("ob_frame_data", frame)
        ctypes.memset(buffer, 0, call_sdk("ob_frame_data_size", frame).value & UINT32_MASK)
        ctypes.memmove(buffer, data, len(data))
        call_sdk("ob_frame_set_system_time_stamp", frame, time_ms)
        call_sdk("ob_frame_set_device_time_stamp", frame, time_ms)
        call_sdk("ob_recorder_write_frame", recorder, frame)
    time.sleep(1 / FPS)
call_sdk("ob_recorder_stop", recorder)
os._exit(0)
