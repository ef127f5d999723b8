"""Marking a mask image as a model's output, so that it is never mistaken for a person's label."""

import struct
import zlib

_END_CHUNK_BYTES = 12
_TEXT_PREFIX = b"tEXtSoftware\0mjuglass prediction "


def mark_prediction_png(data: bytes) -> bytes:
    """Return a PNG file with a text chunk that holds a checksum of everything before it."""
    body, end_chunk = data[:-_END_CHUNK_BYTES], data[-_END_CHUNK_BYTES:]
    return body + _encode_text_chunk(body) + end_chunk


def is_prediction_png(data: bytes) -> bool:
    """Return whether `data` is a result of `mark_prediction_png` that nobody has edited."""
    body_end = -_END_CHUNK_BYTES - len(_encode_text_chunk(b""))
    return data[body_end:-_END_CHUNK_BYTES] == _encode_text_chunk(data[:body_end])


def _encode_text_chunk(body: bytes) -> bytes:
    content = _TEXT_PREFIX + b"%08x" % zlib.crc32(body)
    length = len(content) - len(b"tEXt")
    return struct.pack(">I", length) + content + struct.pack(">I", zlib.crc32(content))
