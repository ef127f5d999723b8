"""A trained model on disk: safetensors weights and a JSON description, so loading runs no code."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import safetensors
import safetensors.torch
from torch import Tensor, nn

from mjuglass.core import (
    CorruptDataError,
    InvalidInputError,
    NextStep,
    NotFoundError,
    check_format_version,
    parse_json,
    read_text,
    write_file,
    write_json,
)
from mjuglass.models.base import SegmentationNetwork
from mjuglass.models.config import Architecture
from mjuglass.models.custom import (
    CustomNetwork,
    is_trusted_code,
    read_model_sources,
    require_trusted_model,
)
from mjuglass.models.random_state import preserve_random_state
from mjuglass.models.registry import create
from mjuglass.models.specs import get_model_spec
from mjuglass.models.user_code import MAIN_MODULE, SourceFiles, hash_sources

FORMAT_VERSION = 1
DESCRIPTION_FILE_NAME = "model.json"
WEIGHTS_FILE_NAME = "weights.safetensors"
CODE_DIRECTORY_NAME = "code"

_MAX_CAUSE_LENGTH = 200


class ModelDescription(NamedTuple):
    """The arguments of `create` that rebuild a saved network."""

    name: str
    architecture: Architecture


class SavedModel(NamedTuple):
    """A network, with the name and architecture that it was built from."""

    name: str
    architecture: Architecture
    network: SegmentationNetwork


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    """Write a safetensors file atomically.

    Raises:
        ResourceError: If the file cannot be written.
    """
    # safetensors rejects tensors that share memory, such as tied weights.
    copies = {key: tensor.cpu().contiguous().clone() for key, tensor in tensors.items()}
    write_file(path, safetensors.torch.save(copies, metadata))


def save_model(directory: Path, model: SavedModel, sources: SourceFiles | None = None) -> None:
    """Write the weights and description of `model`, and a custom one's code, into `directory`.

    Raises:
        ResourceError: If a file cannot be written.
    """
    write_tensors(directory / WEIGHTS_FILE_NAME, model.network.state_dict())
    for name, content in (sources or {}).items():
        write_file(directory / CODE_DIRECTORY_NAME / name, content)
    description = {
        "format_version": FORMAT_VERSION,
        "model": model.name,
        # The architecture may be a subclass that also holds training settings.
        "architecture": model.architecture.model_dump(include=set(Architecture.model_fields)),
        "input": {"rgb": "0 to 1", "depth": "metres"},
    }
    write_json(directory / DESCRIPTION_FILE_NAME, description)


def read_model_description(directory: Path) -> ModelDescription:
    """Read the name and architecture of the model in `directory`.

    Raises:
        NotFoundError: If `directory` has no description.
        InvalidInputError: If the description is not JSON, or its architecture is invalid.
        CorruptDataError: If it lacks a key.
        UnsupportedVersionError: If a later release wrote it.
    """
    path = directory / DESCRIPTION_FILE_NAME
    if not path.is_file():
        raise NotFoundError("is not a finished run.", directory, NextStep.TRAIN_MODEL)
    description = parse_json(read_text(path), path)
    try:
        check_format_version(path, description["format_version"], FORMAT_VERSION)
        return ModelDescription(
            str(description["model"]), Architecture.parse(description["architecture"], path)
        )
    except (KeyError, TypeError) as error:
        raise CorruptDataError(f"is corrupt ({error!r}).", path) from error


def load_weights(network: nn.Module, directory: Path) -> None:
    """Load the weights in `directory` into `network`.

    Raises:
        CorruptDataError: If the file is missing or unreadable.
        InvalidInputError: If its keys or shapes differ from the network's.
    """
    path = directory / WEIGHTS_FILE_NAME
    try:
        network.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, OSError) as error:
        raise CorruptDataError(f"cannot be loaded ({error}).", path) from error
    except RuntimeError as error:
        # torch's message is a header line, followed by one line for each mismatch.
        cause = str(error).splitlines()[1].strip()[:_MAX_CAUSE_LENGTH]
        raise InvalidInputError(f"does not fit the model ({cause}).", path) from error


def load_model(directory: Path) -> SavedModel:
    """Rebuild the model in `directory` on the CPU.

    Raises:
        NotFoundError: If `directory` is not a finished run.
        InvalidInputError: If the model is unknown or untrusted, its code is not the code that it
            was trained with, or the weights do not fit it.
        CorruptDataError: If one of its files is corrupt.
        UnsupportedVersionError: If a later release wrote it.
    """
    name, architecture = read_model_description(directory)
    network: SegmentationNetwork
    with preserve_random_state():
        if get_model_spec(name).is_custom:
            network = CustomNetwork(name, _select_sources(name, directory))
        else:
            network = create(name, pretrained=False, architecture=architecture)
    load_weights(network, directory)
    return SavedModel(name, architecture, network)


def _select_sources(name: str, directory: Path) -> SourceFiles | None:
    """Return the run's copy of a custom model's code, or None if the importable code is that.

    Raises:
        InvalidInputError: If the code differs, and the user has not trained with that copy.
    """
    require_trusted_model(name, directory)
    code_directory = directory / CODE_DIRECTORY_NAME
    sources = {
        path.relative_to(code_directory).as_posix(): path.read_bytes()
        for path in code_directory.rglob("*.py")
    }
    current_sources = read_model_sources(name)
    if not sources or sources == current_sources:
        return None
    # Importing the copy of a script would run the whole script again.
    if f"{MAIN_MODULE}.py" not in sources and is_trusted_code(name, hash_sources(sources) or ""):
        return sources
    paths = sources.keys() | current_sources.keys()
    changed_path = min(path for path in paths if sources.get(path) != current_sources.get(path))
    raise InvalidInputError(
        f"was trained with other code for '{name}' than is importable ({changed_path} differs). "
        f"Its own copy is in {code_directory}; if you trust that, work in that directory.",
        directory,
    )
