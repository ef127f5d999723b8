from .pipeline import (
    OnnxExportResult as OnnxExportResult,
    PredictionResult as PredictionResult,
    PredictOptions as PredictOptions,
    export_onnx as export_onnx,
    predict_masks as predict_masks,
)
from .predictor import Backend as Backend, Predictor as Predictor
from .torch_backend import TorchBackend as TorchBackend
