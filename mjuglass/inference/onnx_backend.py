"""Running an exported model with ONNX Runtime, without torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mjuglass.core import (
    Array,
    InvalidInputError,
    Size,
    check_format_version,
    resize_color,
    resize_nearest,
)
from mjuglass.inference.onnx_runtime import onnxruntime

FORMAT_VERSION = 1
# Keys of the file's metadata.
VERSION_KEY = "mjuglass_format_version"
MODEL_KEY = "mjuglass_model"

# In order of preference.
_PROVIDER_NAMES = {
    "TensorrtExecutionProvider": "TensorRT",
    "CUDAExecutionProvider": "CUDA",
    "CPUExecutionProvider": "CPU",
}


class OnnxBackend:
    """The `Backend` for an exported file, on the fastest available execution provider.

    Attributes:
        model_name: The name of the model that was exported.

    Raises:
        InvalidInputError: If the file cannot be loaded, or mjuglass did not export it.
        UnsupportedVersionError: If a later release exported it.
    """

    def __init__(self, path: Path) -> None:
        self._session = _create_session(path)
        metadata = self._session.get_modelmeta().custom_metadata_map
        if not metadata.get(VERSION_KEY, "").isdecimal():
            raise InvalidInputError("is an ONNX model that mjuglass did not export.", path)
        check_format_version(path, int(metadata[VERSION_KEY]), FORMAT_VERSION)
        self.model_name: str = metadata.get(MODEL_KEY, "")
        _, height, width, _ = self._session.get_inputs()[0].shape
        self.input_size = Size(width, height)
        # The session is queried, because it silently drops a provider that fails to start.
        self.name = f"ONNX Runtime on {_PROVIDER_NAMES[self._session.get_providers()[0]]}"

    def __call__(self, rgb: Sequence[Array], depth: Sequence[Array]) -> Array:
        """Return float32 B×H×W probabilities of glass."""
        return np.stack(list(map(self._predict_frame, rgb, depth)))

    def _predict_frame(self, rgb: Array, depth: Array) -> Array:
        inputs = {
            "rgb": np.ascontiguousarray(resize_color(rgb, self.input_size))[None],
            "depth": np.ascontiguousarray(resize_nearest(depth, self.input_size))[None],
        }
        probabilities = self._session.run(None, inputs)[0]
        return resize_color(probabilities[0], Size.from_image(rgb))


def _create_session(path: Path) -> Any:
    available_providers = onnxruntime.get_available_providers()
    providers = [provider for provider in _PROVIDER_NAMES if provider in available_providers]
    options = onnxruntime.SessionOptions()
    # Spinning idle threads would take CPU time from decoding and from the robot's other processes.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(str(path), options, providers)
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise InvalidInputError(f"is not an ONNX model that loads here: {error}", path) from error
