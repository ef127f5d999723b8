"""The record of a finished run, and its stored form in run.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mjuglass.core import CorruptDataError, check_format_version

_FORMAT_VERSION = 1
PARENT_FRAMES = "init"
"""The key of `RunIdentity.content_keys` for the frames of the run that this one started from."""


@dataclass(frozen=True)
class RunIdentity:
    """Everything that determines a run's weights. A run is reused only for an equal identity.

    Attributes:
        model: The model's name.
        seed: The training seed.
        config: The recipe's hyperparameters for this model.
        code_digest: For a custom model, the digest of its code.
        parent_digest: For a fine-tuned run, the SHA-256 of the weights that it started from.
        content_keys: The sorted `FrameRecord.content_key` of the frames in "train", "val" and
            `PARENT_FRAMES`.
    """

    model: str
    seed: int
    config: Mapping[str, Any]
    code_digest: str | None
    parent_digest: str | None
    content_keys: Mapping[str, Sequence[str]] = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        """Return its keys of run.json. Their digest names an unfinished run, so order matters."""
        return {
            "model": self.model,
            "seed": self.seed,
            "recipe": self.config,
            "code": self.code_digest,
            "init": self.parent_digest,
            "frames": self.content_keys,
        }


@dataclass(frozen=True)
class RunRecord:
    """How a run was trained.

    Attributes:
        identity: What determines its weights.
        recipe_title: The recipe's name and overrides.
        parameter_count: The model's number of parameters.
        best_step: The step whose weights were kept.
        training_seconds: The duration of training.
        process_count: The number of processes that shared each batch.
        device: The device type and floating-point type.
        simulated_frame_count: The number of simulated training frames.
        versions: The versions of mjuglass and the main libraries.
        parent_name: For a fine-tuned run, the name of the run that it started from.
    """

    identity: RunIdentity
    recipe_title: str
    parameter_count: int
    best_step: int
    training_seconds: float
    process_count: int
    device: str
    simulated_frame_count: int
    versions: Mapping[str, str]
    parent_name: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the content of run.json."""
        return {
            "format_version": _FORMAT_VERSION,
            "recipe_title": self.recipe_title,
            "parameters": self.parameter_count,
            "best_step": self.best_step,
            "training_seconds": self.training_seconds,
            "processes": self.process_count,
            "device": self.device,
            "simulated_frames": self.simulated_frame_count,
            "versions": self.versions,
            "parent": self.parent_name,
            **self.identity.to_json(),
        }


def parse_run_record(document: Any, location: object) -> RunRecord:
    """Invert `RunRecord.to_json`.

    Raises:
        CorruptDataError: If `document` is not a run's record, or lacks a key.
    """
    if not isinstance(document, dict) or not isinstance(document.get("format_version"), int):
        raise CorruptDataError("is not a run's record.", location)
    check_format_version(location, document["format_version"], _FORMAT_VERSION)
    try:
        identity = RunIdentity(
            model=document["model"],
            seed=document["seed"],
            config=document["recipe"],
            code_digest=document["code"],
            parent_digest=document["init"],
            content_keys=document["frames"],
        )
        return RunRecord(
            identity=identity,
            recipe_title=document["recipe_title"],
            parameter_count=document["parameters"],
            best_step=document["best_step"],
            training_seconds=document["training_seconds"],
            process_count=document["processes"],
            device=document["device"],
            simulated_frame_count=document["simulated_frames"],
            versions=document["versions"],
            parent_name=document.get("parent"),
        )
    except KeyError as error:
        raise CorruptDataError(f"is corrupt: it has no {error}.", location) from error
