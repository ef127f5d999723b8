"""Building a network from a model's name."""

import pkgutil

from mjuglass.models.base import SegmentationNetwork
from mjuglass.models.config import Architecture
from mjuglass.models.specs import get_model_spec


def create(
    name: str, pretrained: bool = True, architecture: Architecture | None = None
) -> SegmentationNetwork:
    """Build a network. Like any torch module, it draws its weights from the global generator.

    Args:
        name: One of `MODEL_NAMES`, or `package.module:function`.
        pretrained: Whether the backbones start from their published weights.
        architecture: The backbone and dimensions, in place of the model's defaults.

    Raises:
        InvalidInputError: If the model or its backbone is unknown or unsuitable.
        ResourceError: If the backbone cannot be loaded.
    """
    spec = get_model_spec(name)
    build_network = pkgutil.resolve_name(spec.builder)
    return build_network(spec, architecture or spec.architecture or Architecture(), pretrained)
