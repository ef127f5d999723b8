"""Loading pyorbbecsdk v1 or v2. Only child processes load it, because it can crash the process."""

import importlib
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mjuglass.core import CameraError, NextStep

INSTALL_HINT = (
    "A Gemini Pro needs SDK v1, on Python 3.10 to 3.12: 'pip install --no-deps "
    "pyorbbecsdk-community', or build it as capture/README.md describes. Newer models need 'pip "
    "install --no-deps pyorbbecsdk2', up to Python 3.13."
)
# v2 would otherwise search the network for cameras.
_USB_ONLY_CONFIG = (
    "<Config><Device><EnumerateNetDevice>false</EnumerateNetDevice></Device></Config>"
)


def get_library_environment() -> dict[str, str]:
    """Return the environment variables that a process needs to import the SDK.

    The v1 wheel puts its shared libraries next to the module, where the loader does not search.
    """
    spec = importlib.util.find_spec("pyorbbecsdk")
    if spec is None or spec.origin is None or sys.platform != "linux":
        return {}
    directories = [str(Path(spec.origin).parent), os.environ.get("LD_LIBRARY_PATH")]
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, directories))}


def load_sdk() -> Any:
    """Import the SDK, and restrict its logging to errors on the console.

    Raises:
        CameraError: If it cannot be imported. The reason ends with `INSTALL_HINT`.
    """
    try:
        sdk = importlib.import_module("pyorbbecsdk")
    except ImportError as error:
        raise CameraError(
            f"Orbbec's SDK cannot be loaded ({error}). {INSTALL_HINT}",
            next_step=NextStep.USE_SIMULATOR,
        ) from error
    # By default, it writes log files into the working directory.
    sdk.Context.set_logger_to_file(sdk.OBLogLevel.NONE, "")
    sdk.Context.set_logger_to_console(sdk.OBLogLevel.ERROR)
    return sdk


def get_sdk_version(sdk: Any) -> str:
    """Return the version of the SDK's native library, such as "1.10.16"."""
    return str(sdk.get_version())


def is_v1(version: str) -> bool:
    """Return whether `version` belongs to v1, the only generation that supports a Gemini Pro."""
    return version.startswith("1")


def create_context(sdk: Any) -> Any:
    """Return an SDK context that enumerates USB devices only."""
    if is_v1(get_sdk_version(sdk)):
        return sdk.Context()
    with tempfile.TemporaryDirectory() as directory:
        config_path = Path(directory, "settings.xml")
        config_path.write_text(_USB_ONLY_CONFIG)
        return sdk.Context(str(config_path))


@contextmanager
def convert_sdk_errors(sdk: Any) -> Iterator[None]:
    """Convert the SDK's exceptions in the block.

    Raises:
        CameraError: If the block raises an exception of the SDK.
    """
    try:
        yield
    except (sdk.OBError, RuntimeError) as error:
        raise CameraError(f"SDK error: {error}.", next_step=NextStep.RUN_DOCTOR) from error
