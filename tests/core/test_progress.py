import itertools
import logging
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from mjuglass.core import progress, track_progress

SECONDS_PER_ITEM = 30


@pytest.fixture(autouse=True)
def mock_clock(monkeypatch):
    times = itertools.chain([0], itertools.count(step=SECONDS_PER_ITEM))
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(times)))


@pytest.fixture
def display(monkeypatch):
    """The `display` function of a mock notebook kernel, whose `HTML` objects are strings."""
    display = Mock()
    shell = SimpleNamespace(kernel=None)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(HTML=str, display=display))
    return display


def test_track_progress_logs_remaining_time_without_terminal(caplog, capsys):
    caplog.set_level(logging.INFO, "mjuglass")
    assert list(track_progress("abc", "Scoring", 3)) == ["a", "b", "c"]
    assert caplog.messages == ["Scoring: 1 of 3, 60 s left", "Scoring: 2 of 3, 30 s left"]
    assert capsys.readouterr().out == ""


def test_track_progress_displays_one_bar_in_notebook(display):
    assert list(track_progress("abc", "Scoring", 3)) == ["a", "b", "c"]
    display.assert_called_once()
    assert display.call_args.args[0].startswith('<progress value="1" max="3">')
    assert display.return_value.update.call_args_list[0].args[0].startswith('<progress value="2"')


def test_track_progress_clears_finished_bar(display):
    list(track_progress("abc", "Scoring", 3))
    display.return_value.update.assert_called_with("")


def test_track_progress_is_hidden_at_warning_level(display, caplog):
    caplog.set_level(logging.WARNING, "mjuglass")
    assert list(track_progress("abc", "Scoring", 3)) == ["a", "b", "c"]
    display.assert_not_called()
