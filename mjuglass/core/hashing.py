"""Digests of bytes, arrays and files. They are stored, so their definitions must not change."""

import hashlib
from pathlib import Path

import numpy as np

from mjuglass.core.arrays import Array

_BLOCK_BYTES = 1 << 20


def compute_digest(*parts: bytes | memoryview | str) -> str:
    """Return the first 128 bits of the SHA-256 of the length-prefixed `parts`, in hexadecimal."""
    state = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        state.update(memoryview(data).nbytes.to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()[:32]


def hash_pixels(pixels: Array) -> str:
    """Return the SHA-256 of an array's bytes in C order, in hexadecimal."""
    return hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    state = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            state.update(block)
    return state.hexdigest()
