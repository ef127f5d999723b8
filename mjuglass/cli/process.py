"""Process-wide settings, which a command may change and the library may not."""

import logging
import os
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from mjuglass.cli.output import StderrHandler
from mjuglass.core import IncompleteResultWarning, logger


@contextmanager
def configure_messages() -> Iterator[None]:
    """Log to stderr in the block, and hide the warnings that commands report in their own way."""
    logger.handlers = [StderrHandler()]
    logger.propagate = False
    logger.setLevel(logging.INFO)
    logging.getLogger("timm").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", IncompleteResultWarning)
            # Pillow warns below the pixel limit that the library enforces.
            warnings.filterwarnings("ignore", "Image size .* exceeds limit")
            yield
    finally:
        logger.handlers = []
        logger.propagate = True
        logger.setLevel(logging.NOTSET)


@contextmanager
def handle_stop_signals(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Call `handler` in the block for each signal that asks the process to stop."""
    signal_numbers = [signal.SIGINT, signal.SIGTERM]
    # A dropped SSH connection also stops the command cleanly, unless it runs under nohup.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal_numbers.append(signal.SIGHUP)
    previous_handlers = {number: signal.signal(number, handler) for number in signal_numbers}
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)


def is_primary_process() -> bool:
    """Return False in all but the first of the processes that torchrun starts."""
    return int(os.environ.get("WORLD_SIZE", 1)) < 2 or os.environ.get("RANK", "0") == "0"
