import pytest

from mjuglass.capture.sources.factory import SOURCE_FACTORIES, parse_source
from mjuglass.capture.sources.orbbec.camera import OrbbecSource
from mjuglass.capture.sources.replay import ReplaySource
from mjuglass.capture.sources.simulated import SimulatedSource
from mjuglass.core.errors import InvalidInputError, NotFoundError


@pytest.mark.parametrize(
    ("text", "expected"), [("orbbec", OrbbecSource()), ("SIM:7", SimulatedSource(7))]
)
def test_parse_source_accepts_name(text, expected):
    assert parse_source(text) == expected


@pytest.mark.parametrize("source_type", [OrbbecSource, ReplaySource])
def test_parse_source_accepts_path(tmp_path, source_type):
    assert parse_source(f"{source_type.name}:{tmp_path}") == source_type(tmp_path)


def test_parse_source_randomizes_default_seed():
    assert len({parse_source("sim").seed for _ in range(3)}) > 1


def test_parse_source_uses_added_row(monkeypatch):
    monkeypatch.setitem(SOURCE_FACTORIES, "custom", lambda argument: SimulatedSource(len(argument)))
    assert parse_source("custom:abc") == SimulatedSource(3)


@pytest.mark.parametrize(
    ("text", "reason"),
    [("orbec", "Did you mean 'orbbec'"), ("sim:-1", "seed"), ("replay", "replay:PATH")],
)
def test_parse_source_rejects_invalid_text(text, reason):
    with pytest.raises(InvalidInputError, match=reason):
        parse_source(text)


@pytest.mark.parametrize("name", ["orbbec", "replay"])
def test_parse_source_rejects_missing_path(tmp_path, name):
    with pytest.raises(NotFoundError, match="missing"):
        parse_source(f"{name}:{tmp_path / 'missing'}")
