"""The package's logger, and progress of long operations."""

import html
import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from mjuglass.core.text import format_duration

T = TypeVar("T")
logger = logging.getLogger("mjuglass")

_LOG_INTERVAL_SECONDS = 20
_NOTEBOOK_INTERVAL_SECONDS = 0.25


def track_progress(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Yield `items`, showing a bar in a notebook or terminal, and logging progress elsewhere.

    Setting the level of the "mjuglass" logger above INFO hides all three.

    Args:
        items: The work, which advances as it is iterated.
        description: The name of the operation.
        total: The expected number of items.
    """
    if logger.level > logging.INFO:
        yield from items
    elif _is_notebook():
        yield from _track_in_notebook(items, description, total)
    elif sys.stderr.isatty():
        yield from _track_in_terminal(items, description, total)
    else:
        for _, text, item in _sample_progress(items, description, total, _LOG_INTERVAL_SECONDS):
            if text:
                logger.info("%s", text)
            yield item


def _is_notebook() -> bool:
    ipython: Any = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _sample_progress(
    items: Iterable[T], description: str, total: int, interval_seconds: float
) -> Iterator[tuple[int, str | None, T]]:
    """Yield each item after the count of finished items and, once per interval, a status line."""
    start_time = report_time = time.monotonic()
    for finished_count, item in enumerate(items):
        now, text = time.monotonic(), None
        if now - report_time > interval_seconds and 0 < finished_count < total:
            report_time = now
            remaining = format_duration((now - start_time) * (total / finished_count - 1))
            text = f"{description}: {finished_count} of {total}, {remaining} left"
        yield finished_count, text, item


def _track_in_notebook(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    # Plain HTML needs no ipywidgets, which rich's bars require in a notebook.
    from IPython.display import HTML, display

    handle = None
    samples = _sample_progress(items, description, total, _NOTEBOOK_INTERVAL_SECONDS)
    try:
        for finished_count, text, item in samples:
            if text:
                bar = f'<progress value="{finished_count}" max="{total}"></progress> '
                content = HTML(bar + html.escape(text))
                if handle is None:
                    handle = display(content, display_id=True)
                else:
                    handle.update(content)
            yield item
    finally:
        if handle is not None:
            handle.update(HTML(""))


def _track_in_terminal(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    import rich.progress
    from rich.console import Console
    from rich.markup import escape

    console = Console(stderr=True)
    yield from rich.progress.track(
        items, escape(description), total, console=console, transient=True
    )
