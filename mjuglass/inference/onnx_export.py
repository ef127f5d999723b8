"""Conversion of a run to one ONNX file that includes its preprocessing."""

import io
import math
import tempfile
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from mjuglass.core import (
    Array,
    InvalidInputError,
    Size,
    locate_errors,
    resize_color,
    resize_nearest,
)
from mjuglass.inference.onnx_backend import FORMAT_VERSION, MODEL_KEY, VERSION_KEY
from mjuglass.inference.onnx_runtime import onnxruntime
from mjuglass.inference.torch_backend import compute_probability
from mjuglass.models import MAX_COLOR_VALUE, MILLIMETERS_PER_METER, get_spatial_shape, load_model

OPSET = 13
"""The newest opset that the TensorRT of JetPack 4 supports."""

_MAX_PROBABILITY_ERROR = 0.02
_CPU_PROVIDERS = ["CPUExecutionProvider"]


def convert_to_onnx(run_directory: Path, rgb: Array, depth: Array) -> bytes:
    """Return the content of an ONNX file that maps a frame to its probability of glass.

    Args:
        run_directory: A finished run.
        rgb: A uint8 H×W×3 image. The file accepts only this size, and is verified against torch on
            this frame.
        depth: Its uint16 H×W depth in millimeters.

    Raises:
        InvalidInputError: If `OPSET` cannot express the model, or the file disagrees with torch.
            `load_model` documents the errors for an unusable run.
    """
    saved_model = load_model(run_directory)
    module = _ExportModule(
        saved_model.network, Size.from_image(rgb), saved_model.architecture.input_size
    ).eval()
    try:
        content = _export_module(module, saved_model.name, rgb, depth)
        session = onnxruntime.InferenceSession(content, providers=_CPU_PROVIDERS)
    except Exception as error:  # The errors of the exporter and ONNX Runtime share no base class.
        cause = str(error).partition("\n")[0]
        raise InvalidInputError(
            f"cannot be written in opset {OPSET}: {cause}", run_directory
        ) from error
    with locate_errors(run_directory):
        _verify_export(session, module, rgb, depth)
    return content


class _ExportModule(nn.Module):
    """A network with the resizing of `TorchBackend`, in ONNX operators instead of OpenCV."""

    def __init__(self, network: nn.Module, frame_size: Size, input_size: Size) -> None:
        super().__init__()
        self.network = network
        self._frame_size = frame_size
        self._input_size = input_size
        # For rows and then columns, the length before and after resizing.
        self._axis_lengths = list(zip(frame_size.shape, input_size.shape, strict=True))

    def forward(self, rgb: Tensor, depth: Tensor) -> Tensor:
        """Map a 1×H×W×3 image and 1×H×W depth in millimeters to 1×H×W probabilities."""
        color = rgb.permute(0, 3, 1, 2).float()
        depth_m = depth.float()[:, None] / MILLIMETERS_PER_METER
        if self._frame_size != self._input_size:
            color = (self._resize_area(color) + 0.5).floor()  # OpenCV rounds to uint8.
            depth_m = self._resize_nearest(depth_m)
        with _StaticPoolingMode() if torch.jit.is_tracing() else nullcontext():
            logits = self.network(color / MAX_COLOR_VALUE, depth_m)
        # The exporter drops an unused input, and every file must accept both.
        zero = 0 * (color[:, :1, :1, :1] + depth_m[:, :, :1, :1])
        return compute_probability(logits + zero, self._frame_size)

    def _resize_area(self, image: Tensor) -> Tensor:
        if all(source % target == 0 for source, target in self._axis_lengths):
            kernel_size = [source // target for source, target in self._axis_lengths]
            return functional.avg_pool2d(image, kernel_size)
        # Resizing is linear and separable, so a resized identity matrix holds its weights.
        row_weights, column_weights = (
            resize_color(np.eye(source, dtype=np.float32), Size(source, target))
            for source, target in self._axis_lengths
        )
        return _apply_separable_weights(image, row_weights, column_weights)

    def _resize_nearest(self, image: Tensor) -> Tensor:
        for axis, (source, target) in enumerate(self._axis_lengths, start=2):
            indices = resize_nearest(np.arange(source)[None], Size(target, 1))[0]
            image = image.index_select(axis, torch.from_numpy(indices))
        return image


class _StaticPoolingMode(TorchFunctionMode):
    """Replaces adaptive average pooling with two matrix products.

    ONNX has no operator for it where the bin count does not divide the size of the feature map.
    """

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        output_size = None
        if function is functional.adaptive_avg_pool2d:
            output_size = args[1]
        elif function is functional.interpolate and kwargs.get("mode") == "area":
            output_size = kwargs.get("size")  # This is the same operation.
        bin_counts = np.broadcast_to(np.array(output_size), 2).tolist()
        is_global_pooling = bin_counts == [1, 1]
        if not all(bin_counts) or is_global_pooling:
            return function(*args, **kwargs)
        features = args[0]
        row_weights, column_weights = map(
            _compute_pooling_weights, bin_counts, get_spatial_shape(features)
        )
        return _apply_separable_weights(features, row_weights, column_weights)


def _compute_pooling_weights(bin_count: int, length: int) -> Array:
    """Return the `bin_count`×`length` matrix of adaptive average pooling along one axis."""
    weights = np.zeros((bin_count, length), np.float32)
    for index in range(bin_count):
        start = index * length // bin_count
        end = math.ceil((index + 1) * length / bin_count)
        weights[index, start:end] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def _apply_separable_weights(image: Tensor, row_weights: Array, column_weights: Array) -> Tensor:
    """Resample B×C×H×W to B×C×h×w with h×H `row_weights` and w×W `column_weights`."""
    return torch.from_numpy(row_weights) @ image @ torch.from_numpy(column_weights.T)


def _export_module(module: nn.Module, model_name: str, rgb: Array, depth: Array) -> bytes:
    """Return the serialized model, with static shapes and mjuglass's metadata."""
    model = _fold_constants(_trace_module(module, rgb, depth))
    # Depth is traced as int32, because torch has few operations on uint16.
    model.graph.input[1].type.tensor_type.elem_type = onnx.TensorProto.UINT16
    output_dimensions = model.graph.output[0].type.tensor_type.shape.dim
    for dimension, length in zip(output_dimensions, (1, *rgb.shape[:2]), strict=True):
        dimension.dim_value = length
    onnx.helper.set_model_props(model, {VERSION_KEY: str(FORMAT_VERSION), MODEL_KEY: model_name})
    return model.SerializeToString()


def _make_module_inputs(rgb: Array, depth: Array) -> tuple[Tensor, Tensor]:
    return torch.from_numpy(rgb[None].copy()), torch.from_numpy(depth[None].astype(np.int32))


def _trace_module(module: nn.Module, rgb: Array, depth: Array) -> bytes:
    """Export with the tracing exporter, because the dynamo exporter cannot write `OPSET`."""
    file = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            _make_module_inputs(rgb, depth),
            file,  # type: ignore[arg-type]
            input_names=["rgb", "depth"],
            output_names=["probability"],
            opset_version=OPSET,
            dynamo=False,
        )
    return file.getvalue()


def _fold_constants(content: bytes) -> Any:
    """Return the parsed model without arithmetic on shapes."""
    options = onnxruntime.SessionOptions()
    # Higher levels introduce operators that only ONNX Runtime implements.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as directory:
        options.optimized_model_filepath = str(Path(directory) / "folded.onnx")
        onnxruntime.InferenceSession(content, options, _CPU_PROVIDERS)
        model = onnx.load(options.optimized_model_filepath)
    del model.graph.value_info[:]
    del model.opset_import[:]
    model.opset_import.add(domain="", version=OPSET)
    return model


def _verify_export(session: Any, module: nn.Module, rgb: Array, depth: Array) -> None:
    """Check that `session` agrees with `module`.

    Tracing records only the branches that one frame takes, so a different frame is also compared.

    Raises:
        InvalidInputError: If a probability differs by more than `_MAX_PROBABILITY_ERROR`.
    """
    frames = {
        "a frame": (rgb, depth),
        "a darker frame without depth": (rgb // 2, np.zeros_like(depth)),
    }
    for description, (frame_rgb, frame_depth) in frames.items():
        (actual,) = session.run(None, {"rgb": frame_rgb[None], "depth": frame_depth[None]})
        with torch.no_grad():
            expected = module(*_make_module_inputs(frame_rgb, frame_depth)).numpy()
        max_error = np.abs(actual - expected).max()
        if np.isnan(max_error) or max_error > _MAX_PROBABILITY_ERROR:
            raise InvalidInputError(
                f"on {description}, its export differs from torch by {max_error:.3f}, so none is "
                "written. An 'if' on a tensor's values cannot be exported."
            )
