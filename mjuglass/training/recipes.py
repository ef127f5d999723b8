"""Recipes: named sets of hyperparameters, and the user's changes to them."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, model_validator

from mjuglass.core import (
    InvalidInputError,
    NotFoundError,
    format_suggestion,
    read_config,
    sanitize_name,
)
from mjuglass.models import Architecture, get_model_spec


class Hyperparameters(Architecture):
    """Every setting of one training run. The defaults are the `paper` recipe.

    The field names are keys of recipes and `run.json`, so they must not change.

    Attributes:
        pretrained: Whether the backbones start from their published weights.
        batch_size: The number of frames in a step, over all processes.
        epochs: The number of passes over the training split.
        max_steps: A limit on the number of steps, which overrides `epochs` if it is reached first.
        learning_rate: The base rate of the schedule.
        backbone_rate: The factor on the learning rate of the backbone parameters.
        weight_decay: AdamW's weight decay.
        dice_weight: The weight of the Dice loss, which is added to the cross-entropy.
        glass_weight: The weight of glass pixels in the cross-entropy.
        flip: Whether half of the frames are flipped horizontally.
        min_scale: The lowest zoom factor.
        max_scale: The highest zoom factor.
        color_jitter: The largest relative change of brightness, contrast and saturation.
        splice: The probability that one side of a frame is replaced by that of another.
        depth_faults: The probability of each simulated fault of the depth sensor.
        views: The number of augmented views of each frame, which repeat across epochs so that
            frozen features can be cached. None gives a new view in every epoch.
        validations: The maximum number of validation passes in a run.
        compile: Whether to use `torch.compile`. None decides by hardware and step count.
    """

    pretrained: bool = True
    batch_size: int = Field(default=8, ge=2, le=4096)  # Batch normalization needs two frames.
    epochs: int = Field(default=50, ge=1, le=100_000)
    max_steps: int | None = Field(default=None, ge=1)
    learning_rate: float = Field(default=2e-4, gt=0)
    backbone_rate: float = Field(default=1.0, gt=0)
    weight_decay: float = Field(default=0.01, ge=0)
    dice_weight: float = Field(default=0.0, ge=0)
    glass_weight: float = Field(default=1.0, gt=0)
    flip: bool = True
    min_scale: float = Field(default=0.5, gt=0)
    max_scale: float = Field(default=2.0, gt=0)
    color_jitter: float = Field(default=0.0, ge=0, le=1)
    splice: float = Field(default=0.0, ge=0, le=1)
    depth_faults: float = Field(default=0.0, ge=0, le=1)
    views: int | None = Field(default=None, ge=1)
    validations: int = Field(default=25, ge=1, le=100_000)
    compile: bool | None = None

    @model_validator(mode="after")
    def _check_scales(self) -> "Hyperparameters":
        if self.min_scale > self.max_scale:
            raise ValueError(f"min_scale={self.min_scale:g} exceeds max_scale={self.max_scale:g}.")
        return self

    @property
    def batch_pixel_count(self) -> int:
        """The number of input pixels in one step."""
        return self.batch_size * self.width * self.height

    def count_steps(self, frame_count: int) -> int:
        """Return the number of steps in a run on `frame_count` training frames."""
        step_count = math.ceil(self.epochs * frame_count / self.batch_size)
        return min(step_count, self.max_steps or step_count)


Overrides = dict[str, Any]
"""Values for some fields of `Hyperparameters`."""

_DEFAULT_BASE = "paper"
_CUSTOM_NAME = "custom"
_NULLABLE_KEYS = {key for key, default in Hyperparameters() if default is None}

_SHORT_RUN_OVERRIDES: Overrides = {"dilated": False, "learning_rate": 1e-3, "dice_weight": 1.0}
BASE_RECIPES: dict[str, Overrides] = {
    "paper": {},
    "quick": {
        **_SHORT_RUN_OVERRIDES,
        "backbone": "mobilenetv3_large_100.ra_in1k",
        "decoder_channels": 48,
        "width": 256,
        "height": 192,
        "max_steps": 400,
        "min_scale": 0.85,
        "max_scale": 1.3,
        "validations": 4,
    },
    "smoke": {
        **_SHORT_RUN_OVERRIDES,
        "backbone": "test_resnet",
        "pretrained": False,
        "decoder_channels": 16,
        "width": 64,
        "height": 64,
        "batch_size": 4,
        "max_steps": 20,
        "learning_rate": 5e-3,
        "min_scale": 1.0,
        "max_scale": 1.3,
        "validations": 1,
    },
}

_REGULARIZED_RUN_OVERRIDES: Overrides = {
    **_SHORT_RUN_OVERRIDES,
    "depth_faults": 0.25,
    "weight_decay": 0.05,
}
_LITE_RUN_OVERRIDES: Overrides = {
    **_REGULARIZED_RUN_OVERRIDES,
    "learning_rate": 2e-3,
    "backbone_rate": 0.25,
    "color_jitter": 0.3,
    "min_scale": 0.8,
    "max_scale": 1.6,
}
_LARGE_RUN_OVERRIDES: Overrides = {
    **_REGULARIZED_RUN_OVERRIDES,
    "epochs": 12,
    "views": 2,
    "validations": 6,
    "min_scale": 1.0,
    "max_scale": 1.0,
}
_FAMILY_OVERRIDES: dict[str, dict[str, Overrides]] = {
    "paper": {"lite": _LITE_RUN_OVERRIDES, "large": _LARGE_RUN_OVERRIDES},
    "quick": {
        "lite": _LITE_RUN_OVERRIDES,
        "large": {
            **_LARGE_RUN_OVERRIDES,
            "backbone": "vit_small_patch14_dinov2.lvd142m",
            "width": 336,
            "height": 252,
        },
    },
    "smoke": {
        "lite": {"depth_faults": 0.25},
        "large": {"depth_faults": 0.25, "backbone": "test_vit", "views": 2},
    },
}
"""The settings that each base recipe tunes for a model family. A family needs no entry."""


class Recipe(NamedTuple):
    """A base recipe with the user's changes.

    Attributes:
        name: The name in run directories and reports.
        base: One of `BASE_RECIPES`.
        overrides: The validated values that replace those of the base.
    """

    name: str
    base: str
    overrides: Overrides = {}  # noqa: RUF012 - never mutated

    @property
    def is_smoke_run(self) -> bool:
        """Whether the recipe only tests the pipeline, so that its scores are meaningless."""
        return self.base == "smoke"

    @property
    def title(self) -> str:
        """The name with the overrides, so that its results cannot be mistaken for the base's."""
        if not self.overrides:
            return self.name
        overrides = ", ".join(f"{key} {value}" for key, value in self.overrides.items())
        return f"{self.name} ({self.base} with {overrides})"

    def resolve_config(self, model: str) -> Hyperparameters:
        """Return the settings for `model`.

        In increasing priority, they come from the base recipe, the model's own architecture, the
        base's tuning for the model's family, and `overrides`.

        Raises:
            InvalidInputError: If `model` is unknown, or the combined settings are invalid.
        """
        spec = get_model_spec(model)
        settings = dict(BASE_RECIPES[self.base])
        if spec.architecture is not None and not self.is_smoke_run:
            settings |= spec.architecture.model_dump()
        settings |= _FAMILY_OVERRIDES[self.base].get(spec.family, {})
        if "epochs" in self.overrides:
            settings["max_steps"] = None  # The base's limit would silently override the epochs.
        return Hyperparameters.parse(settings | self.overrides, f"Recipe {self.name}")


RecipeSource = Recipe | Mapping[str, Any] | str | os.PathLike[str]
"""The arguments that `load_recipe` accepts."""


def load_recipe(source: RecipeSource) -> Recipe:
    """Return the recipe that `source` describes.

    Args:
        source: The name of a base recipe, the path of a YAML or JSON file, a mapping with the keys
            of such a file, or a `Recipe`, which is returned unchanged. A mapping's recipe is named
            "custom", or after its base if it has no other key.

    Raises:
        NotFoundError: If `source` is neither a base recipe nor an existing file.
        InvalidInputError: If the file is malformed, or a key or value is invalid.
    """
    if isinstance(source, Recipe):
        return source
    if isinstance(source, Mapping):
        base, overrides = _parse_settings(source, "Recipe")
        return Recipe(_CUSTOM_NAME if overrides else base, base, overrides)
    name = os.fspath(source).lower()
    if name in BASE_RECIPES:
        return Recipe(name, name)
    path = Path(source)
    if not path.is_file():
        raise NotFoundError(
            f"is neither a recipe nor a file. {format_suggestion(name, BASE_RECIPES)}", path
        )
    return _read_recipe_file(path)


def _read_recipe_file(path: Path) -> Recipe:
    base, overrides = _parse_settings(read_config(path), path)
    name = sanitize_name(path.stem) or _CUSTOM_NAME
    is_unchanged_base = name.lower() == base and not overrides
    if name.lower() in BASE_RECIPES and not is_unchanged_base:
        name += "_changed"  # Its runs must not be mistaken for those of the base recipe.
    return Recipe(name, base, overrides)


def _parse_settings(settings: Mapping[str, Any], location: object) -> tuple[str, Overrides]:
    """Return the name of the base recipe, and the validated values of the other keys.

    Raises:
        InvalidInputError: If a key or value is invalid.
    """
    for key, value in settings.items():
        if value is None and key not in _NULLABLE_KEYS:
            raise InvalidInputError(f"{key}: has no value.", location)
    overrides = dict(settings)
    base = str(overrides.pop("base", _DEFAULT_BASE)).strip().lower()
    if base not in BASE_RECIPES:
        raise InvalidInputError(
            f"base: there is no recipe '{base}'. {format_suggestion(base, BASE_RECIPES)}", location
        )
    config = Hyperparameters.parse(BASE_RECIPES[base] | overrides, location)
    return base, config.model_dump(include=set(overrides))
