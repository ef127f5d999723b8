"""A cache of a frozen encoder's features, so that later epochs on a CPU run only the head."""

import copy

import torch
from torch import Tensor, nn

from mjuglass.core import CACHE_MEMORY_FRACTION, compute_digest, get_available_memory
from mjuglass.models import enable_autocast, select_dtype


class FeatureCache:
    """Computes the features of a frozen encoder on the CPU, and stores them by image content.

    Once the cache is full, the features of further images are computed on every call.

    Args:
        encoder: A module from B×3×H×W color to B×C×h×w features. It is copied.
    """

    def __init__(self, encoder: nn.Module) -> None:
        self._dtype = select_dtype(torch.device("cpu"))
        self._encoder = copy.deepcopy(encoder).eval()
        for layer in self._encoder.modules():
            if isinstance(layer, nn.Linear):
                layer.to(self._dtype)  # Autocast would convert the weights again for every frame.
        self._features_by_digest: dict[str, Tensor] = {}
        self._free_bytes = get_available_memory() * CACHE_MEMORY_FRACTION

    @torch.compiler.disable
    def __call__(self, rgb: Tensor) -> Tensor:
        """Return the B×C×h×w features of B×3×H×W color."""
        # Frames are encoded separately, so that the result does not depend on what is cached.
        with enable_autocast(rgb.device):
            features = torch.stack([self._encode_image(image) for image in rgb]).permute(0, 3, 1, 2)
        return features if torch.is_autocast_enabled("cpu") else features.float()

    @torch.no_grad()
    def _encode_image(self, image: Tensor) -> Tensor:
        """Return the h×w×C features of one 3×H×W image."""
        digest = compute_digest(image.permute(1, 2, 0).contiguous().numpy().data)
        features = self._features_by_digest.get(digest)
        if features is None:
            features = self._encoder(image[None])[0].permute(1, 2, 0).to(self._dtype)
            if features.nbytes <= self._free_bytes:
                self._free_bytes -= features.nbytes
                self._features_by_digest[digest] = features
        return features
