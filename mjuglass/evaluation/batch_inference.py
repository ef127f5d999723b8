"""Running a model over frames of a dataset, at the dataset's size."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from mjuglass.core import Array, TrainingError, map_in_threads, track_progress
from mjuglass.dataset import GlassDataset, Sample
from mjuglass.inference import Backend
from mjuglass.metrics import STATISTICS_COLUMN_COUNT, compute_frame_statistics, quantize_probability
from mjuglass.runs import distributed

_MAX_BATCH_PIXELS = 4 * 640 * 480
_MAX_BATCH_SIZE = 64


def iterate_predictions(
    backend: Backend, data: GlassDataset, indices: Sequence[int]
) -> Iterator[tuple[Sample, Array]]:
    """Yield the sample at each of `indices`, with its float32 H×W probability of glass.

    Raises:
        TrainingError: If the model's output is not finite.
    """
    frame_pixels = max(math.prod(backend.input_size), math.prod(data.size))
    batch_size = min(max(_MAX_BATCH_PIXELS // frame_pixels, 1), _MAX_BATCH_SIZE)
    index_batches = [
        indices[start : start + batch_size] for start in range(0, len(indices), batch_size)
    ]
    sample_batches = map_in_threads(data.__getitems__, index_batches)
    for samples in track_progress(sample_batches, "Predicting", len(index_batches)):
        probabilities = backend(
            [sample["rgb"] for sample in samples], [sample["depth"] for sample in samples]
        )
        if np.isnan(probabilities.sum()):
            raise TrainingError(
                "The model's output is not finite. Train it with a lower learning_rate."
            )
        yield from zip(samples, probabilities, strict=True)


def compute_prediction_statistics(
    backend: Backend, data: GlassDataset, indices: Sequence[int]
) -> Array:
    """Return an int64 row of `compute_frame_statistics` for the frame at each of `indices`.

    In a process group, each process predicts a shard of the frames, and all return every row.

    Raises:
        TrainingError: If the model's output is not finite.
    """
    predictions = iterate_predictions(backend, data, distributed.shard_items(indices))
    local_rows = [
        compute_frame_statistics(sample["mask"], quantize_probability(probability))
        for sample, probability in predictions
    ]
    statistics = np.empty((len(indices), STATISTICS_COLUMN_COUNT), np.int64)
    world_size = distributed.get_world_size()
    for rank, rows in enumerate(distributed.gather_objects(local_rows)):
        statistics[rank::world_size] = np.reshape(rows, (-1, STATISTICS_COLUMN_COUNT))
    return statistics
