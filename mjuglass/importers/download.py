"""Downloading a published dataset, with resume and checksums."""

import http.client
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from mjuglass.core import (
    ConflictError,
    CorruptDataError,
    InvalidInputError,
    ResourceError,
    format_suggestion,
    hash_file,
    logger,
    require_disk_space,
    track_progress,
)

RETRY_DELAYS_SECONDS = (1.0, 3.0)
_BLOCK_BYTES = 1 << 20
_TIMEOUT_SECONDS = 60
_NETWORK_ERRORS = (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError)


class PublishedFile(NamedTuple):
    """One file of a published dataset."""

    name: str
    byte_count: int
    sha256: str


class PublishedDataset(NamedTuple):
    """Files below one URL."""

    base_url: str
    files: tuple[PublishedFile, ...]


PUBLISHED_DATASETS = {
    "mju-glass": PublishedDataset(
        # Only this host of GitHub serves the content of Git LFS files, rather than pointers.
        "https://media.githubusercontent.com/media/weduake/MJU_Glass/main/dataset",
        (
            PublishedFile(
                "images.zip",
                1564558339,
                "7443f459d7cffd5bd0e31a418cc582e42905941f31e0af44d1ae4f09df51e918",
            ),
            PublishedFile(
                "depth.zip",
                178700073,
                "e614d12cf13c1ba15969053c6eacc6c7088d99553eaf9d0afddacb0161197676",
            ),
            PublishedFile(
                "mask.zip",
                7779400,
                "9ffb0e4f2e8612e4fe68ee82718d246ac00898ae1fa28b6a877ff0b1e3064cdf",
            ),
        ),
    ),
}


def download_dataset(name: str, parent_directory: Path, base_url: str | None = None) -> list[Path]:
    """Download the files that are missing from `parent_directory / name`, and return all paths.

    Args:
        name: A key of `PUBLISHED_DATASETS`.
        parent_directory: The directory of all downloads.
        base_url: A mirror that has the same files.

    Raises:
        InvalidInputError: If `name` is unknown, or `base_url` is not HTTP.
        ConflictError: If another process is downloading the dataset.
    """
    if name not in PUBLISHED_DATASETS:
        suggestion = format_suggestion(name, PUBLISHED_DATASETS)
        raise InvalidInputError(f"There is no published dataset '{name}'. {suggestion}")
    dataset = PUBLISHED_DATASETS[name]
    base_url = base_url or dataset.base_url
    if not base_url.lower().startswith(("https://", "http://")):
        raise InvalidInputError("is not an http or https URL.", base_url)
    directory = parent_directory / name
    directory.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(directory / ".lock", timeout=0):
            missing_files = [file for file in dataset.files if not _is_downloaded(directory, file)]
            remaining_bytes = sum(
                file.byte_count - _get_file_size(_get_partial_path(directory, file))
                for file in missing_files
            )
            require_disk_space(directory, remaining_bytes)
            for file in missing_files:
                _download_file(f"{base_url.rstrip('/')}/{file.name}", file, directory)
    except Timeout:
        raise ConflictError("another download into it is running.", directory) from None
    return [directory / file.name for file in dataset.files]


def _get_partial_path(directory: Path, file: PublishedFile) -> Path:
    return directory / f"{file.name}.part"


def _get_file_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _is_downloaded(directory: Path, file: PublishedFile) -> bool:
    path = directory / file.name
    if path.exists() and hash_file(path) != file.sha256:
        raise CorruptDataError("does not match its published checksum. Move or delete it.", path)
    return path.exists()


def _download_file(url: str, file: PublishedFile, directory: Path) -> None:
    partial_path = _get_partial_path(directory, file)
    retry_delays = iter(RETRY_DELAYS_SECONDS)
    while (previous_size := _get_file_size(partial_path)) < file.byte_count:
        is_transient = True
        try:
            _resume_download(url, partial_path, file.byte_count)
            reason = "the connection closed early"
        except urllib.error.HTTPError as error:
            reason = f"the server answered {error.code} {error.reason}"
            is_transient = error.code >= http.HTTPStatus.INTERNAL_SERVER_ERROR
        except _NETWORK_ERRORS as error:
            reason = str(getattr(error, "reason", error))
        if _get_file_size(partial_path) > previous_size:
            continue
        if not is_transient:
            raise ResourceError(f"cannot be downloaded ({reason}). Check the URL.", url)
        if (delay_seconds := next(retry_delays, None)) is None:
            raise ResourceError(f"cannot be downloaded ({reason}). Run it again to resume.", url)
        logger.warning("%s: %s; retrying.", file.name, reason)
        time.sleep(delay_seconds)
    if hash_file(partial_path) != file.sha256:
        partial_path.unlink()
        raise CorruptDataError("does not match its published checksum, so it was discarded.", url)
    partial_path.replace(directory / file.name)


def _resume_download(url: str, partial_path: Path, total_bytes: int) -> None:
    offset = _get_file_size(partial_path)
    request = urllib.request.Request(url, headers={"Range": f"bytes={offset}-"} if offset else {})
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
        if response.status != http.HTTPStatus.PARTIAL_CONTENT:
            offset = 0  # The server ignores ranges.
        if response.length not in (None, total_bytes - offset):
            raise CorruptDataError(
                f"has {offset + response.length:,} bytes, not the published {total_bytes:,}.", url
            )
        blocks = _iterate_blocks(response, total_bytes - offset)
        block_count = (total_bytes - offset) // _BLOCK_BYTES + 1
        with partial_path.open("ab" if offset else "wb") as output:
            for block in track_progress(blocks, f"{partial_path.stem} (MiB)", block_count):
                output.write(block)


def _iterate_blocks(response: http.client.HTTPResponse, max_bytes: int) -> Iterator[bytes]:
    while max_bytes and (block := response.read(min(_BLOCK_BYTES, max_bytes))):
        max_bytes -= len(block)
        yield block
