"""The table of models and their capabilities. It loads without torch.

To add a model, write a module with a `SegmentationNetwork` and its builder, and add a row here.
"""

import re
from dataclasses import dataclass

from mjuglass.core import InvalidInputError, format_suggestion
from mjuglass.models.config import Architecture

FUSION_NAMES = ("rgb", "concat", "add", "wff")
MISSING_DEPTH_MODEL = "holes"

_CUSTOM_NAME_PATTERN = re.compile(r"\w+(\.\w+)*:\w+")


@dataclass(frozen=True)
class ModelSpec:
    """What a model needs and supports.

    Attributes:
        name: The name that users give, or `package.module:function`.
        family: The architecture that variants share, such as "pspnet" or "lite".
        fusion: One of `FUSION_NAMES` for the paper's networks, and otherwise None.
        uses_depth: Whether it is a built-in model that reads depth.
        requires_depth: Whether its output is meaningless for a frame without depth.
        is_trainable: False for a model that has no parameters.
        is_custom: Whether it is defined by the user's code.
        has_fixed_input_size: Whether its weights depend on the input size.
        builder: The `module:function` that builds the network from this spec, an `Architecture`
            and the `pretrained` flag. It is imported on first use. Empty for a model that is known
            only from an ONNX file.
        architecture: The model's own default architecture, which every recipe but `smoke` keeps.
            None if the recipe selects the architecture.
    """

    name: str
    family: str
    fusion: str | None = None
    uses_depth: bool = False
    requires_depth: bool = False
    is_trainable: bool = True
    is_custom: bool = False
    has_fixed_input_size: bool = False
    builder: str = ""
    architecture: Architecture | None = None


def _make_fusion_specs(family: str, builder: str) -> list[ModelSpec]:
    """Return one spec for each fusion of a two-stream network."""
    return [
        ModelSpec(
            f"{family}-{fusion}",
            family,
            fusion,
            uses_depth=fusion != "rgb",
            requires_depth=fusion != "rgb",
            builder=builder,
        )
        for fusion in FUSION_NAMES
    ]


def _make_optional_depth_specs(
    family: str, builder: str, architecture: Architecture, has_fixed_input_size: bool = False
) -> list[ModelSpec]:
    """Return the specs of a network that tolerates missing depth, and of its RGB-only variant."""
    return [
        ModelSpec(
            name,
            family,
            uses_depth=uses_depth,
            has_fixed_input_size=has_fixed_input_size,
            builder=builder,
            architecture=architecture,
        )
        for name, uses_depth in ((family, True), (f"{family}-rgb", False))
    ]


_SPECS = [
    *_make_fusion_specs("deeplabv3plus", "mjuglass.models.deeplabv3plus:build_network"),
    *_make_fusion_specs("pspnet", "mjuglass.models.pspnet:build_network"),
    *_make_fusion_specs("unet", "mjuglass.models.unet:build_network"),
    *_make_fusion_specs("segvit", "mjuglass.models.segvit:build_network"),
    ModelSpec(
        MISSING_DEPTH_MODEL,
        MISSING_DEPTH_MODEL,
        uses_depth=True,
        requires_depth=True,
        is_trainable=False,
        builder="mjuglass.models.missing_depth:build_network",
    ),
    *_make_optional_depth_specs(
        "lite",
        "mjuglass.models.lite:build_network",
        Architecture(
            backbone="mobilenetv3_large_100.ra_in1k",
            dilated=False,
            decoder_channels=48,
            width=320,
            height=240,
        ),
    ),
    *_make_optional_depth_specs(
        "large",
        "mjuglass.models.large:build_network",
        Architecture(
            backbone="vit_base_patch14_dinov2.lvd142m",
            dilated=False,
            decoder_channels=128,
            width=448,
            height=336,
        ),
        has_fixed_input_size=True,
    ),
]

MODEL_SPECS = {spec.name: spec for spec in _SPECS}
MODEL_NAMES = tuple(MODEL_SPECS)
NETWORK_NAMES = tuple(dict.fromkeys(spec.family for spec in _SPECS if spec.fusion))
"""The families of the paper's networks, each of which has a model for every fusion."""


def find_model_spec(name: str) -> ModelSpec | None:
    """Like `get_model_spec`, but return None for an unknown name."""
    if _CUSTOM_NAME_PATTERN.fullmatch(name):
        return ModelSpec(name, name, is_custom=True, builder="mjuglass.models.custom:build_network")
    return MODEL_SPECS.get(name.lower())


def get_model_spec(name: str) -> ModelSpec:
    """Look up a built-in model in any letter case, or describe `package.module:function`.

    Raises:
        InvalidInputError: If `name` is neither.
    """
    spec = find_model_spec(name)
    if spec is None:
        raise InvalidInputError(
            f"There is no model '{name}'. {format_suggestion(name, MODEL_SPECS)} A custom model "
            "is named package.module:function."
        )
    return spec
