"""Backbones from timm."""

from typing import Any

import timm

from mjuglass.core import InvalidInputError, ResourceError, Size, format_suggestion

ALL_BLOCKS = (1, 2, 3, 4)
"""The numbers of a convolutional backbone's residual blocks, at strides 4, 8, 16 and 32."""
FIRST_BLOCK_STRIDE = 4
UNDILATED_STRIDE = 32

_SUGGESTED_BACKBONE_PATTERNS = ["resnet*", "mobilenet*", "vit*dinov2"]
_MAX_SUGGESTION_LENGTH = 200


def create_pyramid_backbone(
    name: str,
    pretrained: bool,
    in_channels: int = 3,
    output_stride: int = UNDILATED_STRIDE,
    blocks: tuple[int, ...] = ALL_BLOCKS,
) -> Any:
    """Build a convolutional backbone that returns a list of feature maps.

    Args:
        name: The name of a timm model.
        pretrained: Whether to load its published weights.
        in_channels: The channel count of the input.
        output_stride: The stride of the last block. Below 32, the later blocks are dilated.
        blocks: The numbers of the blocks whose features are returned.

    Raises:
        InvalidInputError: If the backbone is unknown, or its blocks have other strides.
        ResourceError: If it cannot be loaded.
    """
    options: dict[str, Any] = {
        "features_only": True,
        # Indexed from the end, because only some backbones list their stem as a feature level.
        "out_indices": [block - len(ALL_BLOCKS) - 1 for block in blocks],
        "in_chans": in_channels,
    }
    if output_stride != UNDILATED_STRIDE:
        options["output_stride"] = output_stride
    backbone = _create_timm_model(name, pretrained, **options)
    expected_strides = [
        min(FIRST_BLOCK_STRIDE * 2 ** (block - 1), output_stride) for block in blocks
    ]
    if backbone.feature_info.reduction() != expected_strides:
        raise InvalidInputError(
            f"The backbone '{name}' has no features at strides {FIRST_BLOCK_STRIDE} to "
            f"{output_stride}."
        )
    return backbone


def create_vision_transformer(name: str, pretrained: bool, input_size: Size) -> Any:
    """Build a vision transformer without a classifier.

    Its position embedding is resized to `input_size` once, so that no export has to resample it.

    Raises:
        InvalidInputError: If the backbone is unknown, or is not a vision transformer.
        ResourceError: If it cannot be loaded.
    """
    if "vit" not in name:
        raise InvalidInputError(f"The backbone '{name}' is not a vision transformer.")
    return _create_timm_model(name, pretrained, img_size=input_size.shape, num_classes=0)


def _create_timm_model(name: str, pretrained: bool, **options: Any) -> Any:
    # With a prefix such as "hf-hub:", an untrusted run could select what timm downloads.
    if ":" in name or not timm.is_model(name):
        suggestion = format_suggestion(name, timm.list_models(_SUGGESTED_BACKBONE_PATTERNS))
        raise InvalidInputError(
            f"timm has no backbone '{name}'. {suggestion[:_MAX_SUGGESTION_LENGTH]}"
        )
    try:
        return timm.create_model(name, pretrained, **options)
    except Exception as error:  # The errors of timm and the hub client share no base class.
        reason = f"The backbone '{name}' cannot be loaded: {error}"
        if pretrained:
            reason += " Pretrained weights need a network connection; the recipe 'smoke' does not."
        raise ResourceError(reason) from error
