"""A run's per-frame statistics, which are computed once and cached in its directory."""

import io
import zipfile
from contextlib import suppress

import numpy as np

from mjuglass.core import Array, InvalidInputError, ResourceError, hash_file, logger, write_file
from mjuglass.dataset import DIFFICULT, UsableFrames
from mjuglass.inference import Predictor
from mjuglass.models import get_model_spec
from mjuglass.runs import Run

_CACHE_FILE_NAME = "tallies.npz"


def has_cached_statistics(run: Run) -> bool:
    """Return whether the run has been scored on any frame."""
    return (run.directory / _CACHE_FILE_NAME).exists()


def read_cached_statistics(run: Run, model_version: str | None = None) -> dict[str, Array]:
    """Return the cached statistics by content key, without loading the model.

    A cache that is corrupt, or is not for `model_version` if that is given, counts as empty.
    """
    with (
        suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        np.load(run.directory / _CACHE_FILE_NAME) as file,
    ):
        if model_version in (None, str(file["stamp"])):
            return dict(zip(file["contents"].astype(str).tolist(), file["tallies"], strict=True))
    return {}


def load_statistics(run: Run, data: UsableFrames) -> Array:
    """Return one row of `compute_frame_statistics` per frame, predicting those not yet cached.

    A test split is first checked for leakage. Under torchrun, every process must call this.
    """
    from mjuglass.evaluation.batch_inference import compute_prediction_statistics
    from mjuglass.runs import require_no_leakage, run_on_rank_zero

    if data.split in ("test", DIFFICULT):
        require_no_leakage(run, data)
    model_version = run_on_rank_zero(lambda: _compute_model_version(run))
    statistics = run_on_rank_zero(lambda: read_cached_statistics(run, model_version))
    keys = [record.content_key for record in data.records]
    if missing_indices := [index for index, key in enumerate(keys) if key not in statistics]:
        backend = Predictor.load(run.directory).inference_backend
        rows = compute_prediction_statistics(backend, data, missing_indices)
        statistics |= zip((keys[index] for index in missing_indices), rows, strict=True)
        run_on_rank_zero(lambda: _write_cache(run, model_version, statistics))
    return np.array([statistics[key] for key in keys])


def _compute_model_version(run: Run) -> str:
    """Return a string that changes with the weights, and with the code that the run executes.

    Raises:
        InvalidInputError: If the run has no copy of its code, and that code has been edited.
    """
    from mjuglass.models import (
        CODE_DIRECTORY_NAME,
        WEIGHTS_FILE_NAME,
        hash_sources,
        read_model_sources,
        require_trusted_model,
    )

    code_digest = run.record.identity.code_digest
    if get_model_spec(run.model).is_custom:
        require_trusted_model(run.model, run.directory)
    if code_digest and not (run.directory / CODE_DIRECTORY_NAME).is_dir():
        # Without a copy, the run executes the current code, and its digest may be of one file only.
        sources = read_model_sources(run.model)
        file_digests = [hash_sources({name: content}) for name, content in sources.items()]
        if sources and code_digest not in (hash_sources(sources), *file_digests):
            raise InvalidInputError(
                f"the code of {run.model} has changed since it was trained. Restore that code, or "
                "train a new run.",
                run.directory,
            )
        if len(sources) > 1 and code_digest in file_digests:
            logger.warning(
                "%s: has no record of the files that %s imports. If you have edited them, this "
                "score is wrong; train a new run.",
                run.directory,
                run.model,
            )
        code_digest = hash_sources(sources)
    return f"{hash_file(run.directory / WEIGHTS_FILE_NAME)}:{code_digest}"


def _write_cache(run: Run, model_version: str, statistics: dict[str, Array]) -> None:
    buffer = io.BytesIO()
    np.savez_compressed(
        buffer,
        stamp=model_version,
        contents=np.array(list(statistics), "S"),
        tallies=np.array(list(statistics.values())),
    )
    with suppress(ResourceError):  # A read-only run can still be scored.
        write_file(run.directory / _CACHE_FILE_NAME, buffer.getvalue())
