"""The lock that allows one transaction at a time."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from mjuglass.core import ConflictError, ResourceError

LOCK_TIMEOUT_SECONDS = 10.0


@contextmanager
def hold_write_lock(directory: Path, action: str) -> Iterator[None]:
    """Hold the dataset's write lock, which the operating system releases if this process dies.

    Args:
        directory: The dataset's directory.
        action: What this process is doing, for the error of a process that waits.

    Raises:
        ConflictError: If another process holds the lock for `LOCK_TIMEOUT_SECONDS`.
        ResourceError: If the directory is not writable.
    """
    lock = FileLock(directory / "writer.lock")
    owner_file = directory / "writer.txt"
    try:
        lock.acquire(timeout=LOCK_TIMEOUT_SECONDS)
    except Timeout:
        owner = "another process"
        with suppress(OSError):
            owner = owner_file.read_text(encoding="utf-8")
        raise ConflictError(
            f"is being changed by {owner}. Try again when that has finished.", directory
        ) from None
    except OSError as error:
        raise ResourceError(f"cannot be changed ({error.strerror}).", directory) from error
    try:
        with suppress(OSError):  # The file is optional, and a full disk must not block a purge.
            owner = f"'{action}' (process {os.getpid()} on {socket.gethostname()})"
            owner_file.write_text(owner, encoding="utf-8")
        yield
    finally:
        with suppress(OSError):
            owner_file.unlink()
        lock.release()
