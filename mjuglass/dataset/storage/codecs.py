"""Compression of one array as one chunk of HDF5's standard gzip filter, using libdeflate."""

from typing import Any, NamedTuple

import imagecodecs
import numpy as np

from mjuglass.core import BACKGROUND, GLASS, IGNORE, Array, Size


class ArrayCodec(NamedTuple):
    """How one kind of array is stored.

    Attributes:
        name: The name of its HDF5 dataset.
        dtype: Its element type.
        channel_shape: The axes that follow height and width.
        fill_value: The value of every element when a frame has no such array.
        compression_level: The deflate level.
        units: The dataset's "units" attribute.
    """

    name: str
    dtype: np.dtype[Any]
    channel_shape: tuple[int, ...]
    fill_value: int
    compression_level: int
    units: str

    def get_shape(self, size: Size) -> tuple[int, ...]:
        """Return the array's shape in a frame of `size`."""
        return (*size.shape, *self.channel_shape)

    def encode(self, array: Array) -> bytes:
        """Return `array` as a zlib stream."""
        contiguous = np.ascontiguousarray(array)
        return bytes(imagecodecs.deflate_encode(contiguous, self.compression_level))

    def decode(self, chunk: bytes | None, size: Size) -> Array:
        """Return the array in `chunk`, or one of `fill_value` for None.

        Raises:
            ValueError: If `chunk` fails zlib's checksum or is truncated.
        """
        if chunk is None:
            return np.full(self.get_shape(size), self.fill_value, self.dtype)
        array = np.empty(self.get_shape(size), self.dtype)
        try:
            decoded = imagecodecs.deflate_decode(chunk, out=array.reshape(-1).view(np.uint8))
        except RuntimeError as error:
            raise ValueError(f"its {self.name} is corrupt") from error
        if len(decoded) != array.nbytes:
            raise ValueError(f"its {self.name} is truncated")
        return array

    def create_dataset(self, file: Any, frame_count: int, size: Size) -> Any:
        """Add a dataset for these arrays to an h5py file, to be filled by `write_chunk`."""
        shape = self.get_shape(size)
        dataset = file.create_dataset(
            self.name,
            (frame_count, *shape),
            self.dtype,
            chunks=(1, *shape),
            compression="gzip",
            compression_opts=self.compression_level,
            fillvalue=self.fill_value,
        )
        dataset.attrs["units"] = self.units
        return dataset


RGB_CODEC = ArrayCodec("rgb", np.dtype("u1"), (3,), 0, 1, "8-bit red, green, blue")
DEPTH_CODEC = ArrayCodec("depth", np.dtype("<u2"), (), 0, 2, "millimetres; 0 is no reading")
MASK_CODEC = ArrayCodec(
    "mask",
    np.dtype("u1"),
    (),
    IGNORE,
    2,
    f"{BACKGROUND} background, {GLASS} glass, {IGNORE} ignore",
)
CODECS = (RGB_CODEC, DEPTH_CODEC, MASK_CODEC)


def write_chunk(dataset: Any, index: int, chunk: bytes) -> None:
    """Write the result of `ArrayCodec.encode` as frame `index` of an h5py dataset."""
    dataset.id.write_direct_chunk((index, *[0] * (dataset.ndim - 1)), chunk)


def locate_chunks(dataset: Any) -> dict[int, tuple[int, int]]:
    """Return the byte offset and length of each frame's chunk in the file, by frame index."""
    ranges: dict[int, tuple[int, int]] = {}

    def add_range(chunk: Any) -> None:
        ranges[chunk.chunk_offset[0]] = chunk.byte_offset, chunk.size

    dataset.id.chunk_iter(add_range)
    return ranges
