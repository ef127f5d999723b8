"""`Predictor`: the probability of glass for each pixel of a frame."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from mjuglass.core import Array, InvalidInputError, NotFoundError, Size, StrPath
from mjuglass.models import ModelSpec, find_model_spec, require_depth


class Backend(Protocol):
    """A runtime with a loaded model.

    Attributes:
        input_size: The size to which frames are resized for the model.
        name: The runtime and its device, such as "ONNX Runtime on TensorRT".
    """

    input_size: Size
    name: str

    def __call__(self, rgb: Sequence[Array], depth: Sequence[Array]) -> Array:
        """Return float32 B×H×W probabilities of glass for B frames that all have the size H×W."""


class Predictor:
    """Predicts glass in single frames of any size. `load` creates one.

    Attributes:
        inference_backend: The runtime that executes the model.
        model_name: The model's name.
        spec: The model's capabilities. They are the defaults if this release does not know the
            name, which can happen with an ONNX file.
    """

    def __init__(self, inference_backend: Backend, model: str) -> None:
        self.inference_backend = inference_backend
        self.model_name = model
        self.spec = find_model_spec(model) or ModelSpec(name=model, family=model)

    @classmethod
    def load(cls, path: StrPath) -> "Predictor":
        """Load a run's directory, which needs torch, or an exported ONNX file, which does not.

        Raises:
            NotFoundError: If `path` does not exist, or is a directory without a finished run.
            InvalidInputError: If the file is not an export, or the run's model is untrusted.
            CorruptDataError: If a file of the run is corrupt.
            UnsupportedVersionError: If a later release wrote it.
        """
        path = Path(path).expanduser()
        if not path.exists():
            raise NotFoundError("no such run or ONNX file.", path)
        if path.is_file():
            from mjuglass.inference.onnx_backend import OnnxBackend

            onnx_backend = OnnxBackend(path)
            return cls(onnx_backend, onnx_backend.model_name)
        from mjuglass.inference.torch_backend import TorchBackend
        from mjuglass.models import load_model

        model = load_model(path)
        return cls(TorchBackend(model.network, model.architecture.input_size), model.name)

    @property
    def backend(self) -> str:
        """The name of the runtime and its device."""
        return self.inference_backend.name

    def __call__(self, rgb: Array, depth: Array | None = None) -> Array:
        """Return the float32 H×W probability of glass.

        Args:
            rgb: A uint8 H×W×3 image.
            depth: uint16 H×W depth in millimeters, aligned to `rgb`. A model that can do without
                it treats None as a failed depth stream, in which every pixel is invalid.

        Raises:
            InvalidInputError: If an array has another type or shape, or the model requires depth
                and `depth` is None.
        """
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
            raise InvalidInputError(f"rgb must be uint8 H×W×3, not {rgb.dtype} {rgb.shape}.")
        require_depth(self.spec, depth is not None, "The frame")
        if depth is None:
            depth = np.zeros(rgb.shape[:2], np.uint16)
        if depth.dtype != np.uint16 or depth.shape != rgb.shape[:2]:
            raise InvalidInputError(
                f"depth must be uint16 millimeters, aligned to rgb as {rgb.shape[:2]}, not "
                f"{depth.dtype} {depth.shape}."
            )
        return self.inference_backend([rgb], [depth])[0]
