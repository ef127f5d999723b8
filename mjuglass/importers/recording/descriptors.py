"""Descriptors of recorded frames, from which keyframes are selected without decoding depth."""

from typing import NamedTuple

import cv2
import numpy as np

from mjuglass.core import Array, Size
from mjuglass.dataset import ANALYSIS_SIZE, measure_sharpness
from mjuglass.recording import ChunkLocation, FrameHeader

_GRID_SIZE = Size(20, 15)
_FINE_SIGMA_CELLS = 0.7
_COARSE_SIGMA_CELLS = 3.0


class FrameDescriptor(NamedTuple):
    """A compact description of a recorded frame.

    Attributes:
        time_ns: The frame's log time in nanoseconds.
        chunk: Where the frame is stored.
        sharpness: The result of `measure_sharpness`.
        brightness: The mean gray level.
        signature: A band-passed grid of gray levels. The filter removes the vertical gradient from
            floor to ceiling that all views share.
    """

    id: str
    recording: str
    source: str
    camera: str
    time_ns: int
    chunk: ChunkLocation
    sharpness: float
    brightness: float
    signature: Array


def get_source_name(header: FrameHeader) -> str:
    """Return the source that a recorded frame has in a dataset."""
    return "simulator" if header.simulated else header.source


def compute_descriptor(
    header: FrameHeader, chunk: ChunkLocation, encoded_color: bytes
) -> FrameDescriptor | None:
    """Describe a frame from its JPEG or PNG color image, or return None if that is undecodable."""
    buffer = np.frombuffer(encoded_color or b"\0", np.uint8)
    gray = cv2.imdecode(buffer, cv2.IMREAD_REDUCED_GRAYSCALE_2)
    if gray is None:
        return None
    gray = cv2.resize(gray, ANALYSIS_SIZE, interpolation=cv2.INTER_AREA)
    cells = cv2.resize(gray, _GRID_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
    fine = cv2.GaussianBlur(cells, (0, 0), _FINE_SIGMA_CELLS)
    coarse = cv2.GaussianBlur(cells, (0, 0), _COARSE_SIGMA_CELLS)
    return FrameDescriptor(
        id=header.frame_id,
        recording=header.recording,
        source=get_source_name(header),
        camera=header.camera,
        time_ns=header.time_ns,
        chunk=chunk,
        sharpness=measure_sharpness(gray),
        brightness=cv2.mean(cells)[0],
        signature=fine - coarse,
    )
