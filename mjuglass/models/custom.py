"""Models that the user defines, named `package.module:function`."""

import importlib
import os
from contextlib import suppress
from pathlib import Path

import click
import torch
from torch import Tensor, nn

from mjuglass.core import InvalidInputError, MjuglassError, compute_digest, write_file
from mjuglass.models.base import SegmentationNetwork
from mjuglass.models.config import Architecture
from mjuglass.models.specs import ModelSpec
from mjuglass.models.user_code import (
    MAIN_MODULE,
    ImportScope,
    SourceFiles,
    find_source_files,
    mark_modules_imported,
    unload_edited_modules,
)

TRUST_VARIABLE = "MJUGLASS_TRUST"

_LAZY_INITIALIZATION_SHAPE = (64, 64)

# Trust lasts for this process even if its marker file cannot be written.
_trusted_names: set[str] = set()


def trust_model(name: str, code_digest: str | None = None) -> None:
    """Record that the user requested the model, which allows its runs to import its code.

    With `code_digest`, a run may also use its own copy of exactly that code.
    """
    for key in (name, f"{name}@{code_digest}") if code_digest else (name,):
        _trusted_names.add(key)
        with suppress(MjuglassError, OSError):
            write_file(_get_trust_marker_path(key), key)


def require_trusted_model(name: str, location: Path) -> None:
    """Check that the user trusts the model, so that an untrusted run cannot select code to run.

    Args:
        name: The `package.module:function` that the run names.
        location: The run's directory.

    Raises:
        InvalidInputError: If the user has neither trained the model nor listed it in
            `TRUST_VARIABLE`.
    """
    if not _is_trusted(name) and name not in os.environ.get(TRUST_VARIABLE, "").split(","):
        raise InvalidInputError(
            f"needs the code '{name}', which you have not trained with on this machine. "
            f"If you trust it, set {TRUST_VARIABLE}={name}.",
            location,
        )


def is_trusted_code(name: str, code_digest: str) -> bool:
    """Return whether the user has trained the model with exactly this code on this machine."""
    return _is_trusted(f"{name}@{code_digest}")


def read_model_sources(name: str) -> SourceFiles:
    """Return the user's files that the model imports. An edit to any makes it another model.

    It imports the model's module, so the model must be trusted.

    Raises:
        InvalidInputError: If the model is defined in an interactive session, and so has no file.
    """
    module_name = name.partition(":")[0]
    unload_edited_modules(find_source_files(module_name, Path.cwd()))
    # The module may extend `sys.path` for its own imports. Building the model reports any error.
    with suppress(Exception):
        _import_model(name, ImportScope())
    files = find_source_files(module_name, Path.cwd())
    mark_modules_imported(files)
    if module_name == MAIN_MODULE and not files:
        raise InvalidInputError(
            f"The model '{name}' has no source file, so its code cannot be kept with a run. "
            "Define it in a .py file, and name it module:function."
        )
    return {relative_path: path.read_bytes() for relative_path, path in files.items()}


class CustomNetwork(SegmentationNetwork):
    """Wraps the user's module, and checks its signature and the shape of its output.

    The working directory at construction is importable while the module is imported, built and
    called, so the user's code can import the files beside it at any of these times.

    Args:
        name: The `package.module:function` that returns the module.
        sources: Use these files instead of those that are importable now.

    Raises:
        InvalidInputError: If the function cannot be imported, requires arguments or does not
            return a torch module.
    """

    # The user's code may call `view`, which fails on channels-last tensors.
    memory_format = torch.preserve_format
    may_have_unused_parameters = True

    def __init__(self, name: str, sources: SourceFiles | None = None) -> None:
        super().__init__()
        self.name = name
        if sources is None:
            module_name = name.partition(":")[0]
            unload_edited_modules(
                find_source_files(module_name, Path.cwd(), include_installed=False)
            )
        self._scope = ImportScope(sources)
        self.model = _build_user_module(name, self._scope)
        if any(map(nn.parameter.is_lazy, self.parameters())):
            self._initialize_lazy_parameters()

    # `torch.compile` skips this wrapper, which edits `sys.path`, and compiles the user's module.
    @torch.compiler.disable(recursive=False)
    def forward(self, rgb: Tensor, depth: Tensor) -> Tensor:
        """Return the module's logits as float32.

        Raises:
            InvalidInputError: If the module rejects the two inputs, or returns another shape.
        """
        try:
            with self._scope.activate():
                logits = self.model(rgb.contiguous(), depth.contiguous())
        except TypeError as error:
            raise InvalidInputError(f"'{self.name}' must take (rgb, depth): {error}") from error
        expected_shape = (rgb.shape[0], 2, *rgb.shape[2:])
        if not isinstance(logits, Tensor) or logits.shape != expected_shape:
            actual = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise InvalidInputError(
                f"'{self.name}' returned {actual}, not B×2×H×W logits {expected_shape}."
            )
        return logits.float()

    def get_backbone_parameters(self) -> list[nn.Parameter]:
        """Return the parameters of submodules whose attribute names end in `_stream`.

        The user's module is a plain torch module, so this convention is how it marks a backbone.
        """
        return [parameter for name, parameter in self.named_parameters() if "_stream." in name]

    def _initialize_lazy_parameters(self) -> None:
        rgb = torch.zeros(1, 3, *_LAZY_INITIALIZATION_SHAPE)
        depth = torch.zeros(1, 1, *_LAZY_INITIALIZATION_SHAPE)
        self.eval()
        self(rgb, depth)
        self.train()


def build_network(spec: ModelSpec, architecture: Architecture, pretrained: bool) -> CustomNetwork:
    """Build a custom model, whose own code selects its architecture and initial weights."""
    return CustomNetwork(spec.name)


def _get_trust_marker_path(name: str) -> Path:
    return Path(click.get_app_dir("mjuglass")) / "trusted-models" / compute_digest(name)


def _is_trusted(key: str) -> bool:
    return key in _trusted_names or _get_trust_marker_path(key).exists()


def _import_model(name: str, scope: ImportScope) -> object:
    """Return the attribute that `name` refers to.

    Raises:
        InvalidInputError: If it cannot be imported.
    """
    module_name, function_name = name.split(":")
    try:
        with scope.activate():
            module = importlib.import_module(module_name)
            return getattr(module, function_name)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise InvalidInputError(
            f"The model '{name}' cannot be imported: {error}. Install its package, or work in the "
            "directory that contains it."
        ) from error


def _build_user_module(name: str, scope: ImportScope) -> nn.Module:
    build_module = _import_model(name, scope)
    try:
        with scope.activate():
            module = build_module()  # type: ignore[operator]
    except TypeError as error:
        raise InvalidInputError(f"'{name}' must be callable with no arguments: {error}") from error
    if not isinstance(module, nn.Module):
        raise InvalidInputError(f"'{name}' returned {type(module).__name__}, not a torch module.")
    return module
