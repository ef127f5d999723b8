"""The state of an unfinished run, from which training resumes (on a CPU, exactly).

A checkpoint is one safetensors file. Its tensors are named `PREFIX/KEY`, where the prefix selects
the current weights, the best weights, or the optimizer state of the parameter with that index.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import safetensors
import torch
from torch import Tensor, nn

from mjuglass.core import check_format_version, logger
from mjuglass.models import write_tensors

FORMAT_VERSION = 1
CHECKPOINT_FILE_NAME = "checkpoint.safetensors"

_METADATA_KEY = "progress"
_CURRENT_WEIGHTS_PREFIX = "now"
_BEST_WEIGHTS_PREFIX = "best"


class ValidationScores(TypedDict):
    """Scores on the validation split in percent, or None where a score is undefined."""

    iou: float | None
    miou: float | None
    biou: float | None


class _RequiredLogFields(TypedDict):
    step: int
    loss: float
    seconds: float


class LogEntry(_RequiredLogFields, total=False):
    """One line of `log.jsonl`. The keys are stored, so they must not change.

    Attributes:
        step: The number of completed steps.
        loss: The mean training loss since the previous entry.
        seconds: The training time so far.
        val: The scores, if this step was validated.
    """

    val: ValidationScores


@dataclass
class TrainingState:
    """The progress of a run.

    Attributes:
        step: The number of completed steps.
        seconds: The training time, including that before a resumption.
        history: The log entries so far.
        best_step: The step with the highest validation mIoU, or 0 before the first validation.
        best_miou: The validation mIoU at `best_step` in percent, or -1 before the first validation.
        best_weights: The result of `get_mutable_weights` at `best_step`.
    """

    step: int = 0
    seconds: float = 0.0
    history: list[LogEntry] = field(default_factory=list)
    best_step: int = 0
    best_miou: float = -1.0
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def get_mutable_weights(network: nn.Module) -> dict[str, Tensor]:
    """Return the state dict without frozen parameters, which training does not change."""
    frozen_keys = {
        key for key, parameter in network.named_parameters() if not parameter.requires_grad
    }
    return {key: tensor for key, tensor in network.state_dict().items() if key not in frozen_keys}


def save_checkpoint(
    directory: Path, network: nn.Module, optimizer: torch.optim.Optimizer, state: TrainingState
) -> None:
    """Replace the checkpoint in `directory` atomically.

    Raises:
        ResourceError: If the file cannot be written.
    """
    tensor_groups = {
        _CURRENT_WEIGHTS_PREFIX: get_mutable_weights(network),
        _BEST_WEIGHTS_PREFIX: state.best_weights,
        **optimizer.state_dict()["state"],
    }
    tensors = {
        f"{prefix}/{key}": tensor
        for prefix, group in tensor_groups.items()
        for key, tensor in group.items()
    }
    metadata = {
        "step": state.step,
        "seconds": state.seconds,
        "history": state.history,
        "best_step": state.best_step,
        "best_miou": state.best_miou,
        "best_weights": {},  # Format version 1 has this key, although the weights are tensors.
        "format_version": FORMAT_VERSION,
    }
    write_tensors(directory / CHECKPOINT_FILE_NAME, tensors, {_METADATA_KEY: json.dumps(metadata)})


def restore_checkpoint(
    directory: Path, network: nn.Module, optimizer: torch.optim.Optimizer
) -> TrainingState:
    """Load the checkpoint in `directory` into `network` and `optimizer`, and return its state.

    If the checkpoint is absent or corrupt, both are unchanged and the initial state is returned.

    Raises:
        UnsupportedVersionError: If a later release wrote the checkpoint.
    """
    path = directory / CHECKPOINT_FILE_NAME
    if not path.is_file():
        return TrainingState()
    try:
        metadata, tensor_groups = _read_checkpoint(path)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        logger.warning("%s: is corrupt (%s), so the run restarts from step 0.", path, error)
        return TrainingState()
    check_format_version(path, metadata["format_version"], FORMAT_VERSION)
    state = TrainingState(
        step=metadata["step"],
        seconds=metadata["seconds"],
        history=metadata["history"],
        best_step=metadata["best_step"],
        best_miou=metadata["best_miou"],
        best_weights=tensor_groups.pop(_BEST_WEIGHTS_PREFIX, {}),
    )
    network.load_state_dict(tensor_groups.pop(_CURRENT_WEIGHTS_PREFIX), strict=False)
    _restore_optimizer(optimizer, {int(prefix): group for prefix, group in tensor_groups.items()})
    logger.info("Resuming %s after step %d", directory, state.step)
    return state


def _read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, dict[str, Tensor]]]:
    """Return the metadata, and the tensors by prefix and key."""
    tensor_groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    with safetensors.safe_open(path, "pt") as file:
        metadata = json.loads((file.metadata() or {})[_METADATA_KEY])
        for name in file.keys():  # noqa: SIM118 - the file is not iterable
            prefix, _, key = name.partition("/")
            tensor_groups[prefix][key] = file.get_tensor(name).clone()
    return metadata, tensor_groups


def _restore_optimizer(
    optimizer: torch.optim.Optimizer, stored_states: Mapping[int, Mapping[str, Tensor]]
) -> None:
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    # The fused optimizer assumes that each moment has the memory layout of its parameter.
    states = {
        index: {
            key: tensor if key == "step" else parameters[index].detach().clone().copy_(tensor)
            for key, tensor in stored_state.items()
        }
        for index, stored_state in stored_states.items()
    }
    optimizer.load_state_dict(optimizer.state_dict() | {"state": states})
