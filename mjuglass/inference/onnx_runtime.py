"""Imports ONNX Runtime without the telemetry that its official builds send by default."""

import importlib
import os
from typing import Any

_TELEMETRY_VARIABLE = "ORT_DISABLE_TELEMETRY"


def _import_without_telemetry() -> Any:
    """Import ONNX Runtime with telemetry disabled, unless the user has set the variable.

    ONNX Runtime reads the variable once, during the import, and keeps the result for the lifetime
    of the process. The variable can therefore be removed afterwards.
    """
    if _TELEMETRY_VARIABLE in os.environ:
        return importlib.import_module("onnxruntime")
    os.environ[_TELEMETRY_VARIABLE] = "1"
    try:
        return importlib.import_module("onnxruntime")
    finally:
        del os.environ[_TELEMETRY_VARIABLE]


onnxruntime = _import_without_telemetry()
