"""Creating a `Source` from a string. To add a kind of camera, add its module and one row here."""

from collections.abc import Callable

from mjuglass.capture.sources.base import Source
from mjuglass.capture.sources.orbbec.camera import OrbbecSource
from mjuglass.capture.sources.replay import ReplaySource
from mjuglass.capture.sources.simulated import SimulatedSource
from mjuglass.core import InvalidInputError, format_suggestion

SOURCE_FACTORIES: dict[str, Callable[[str], Source]] = {
    "orbbec": OrbbecSource.from_argument,
    "replay": ReplaySource.from_argument,
    "sim": SimulatedSource.from_argument,
}
"""The function that creates each source from its argument, which is empty if none was given."""


def parse_source(text: str) -> Source:
    """Return the source that `text` specifies, as NAME or NAME:ARGUMENT.

    Raises:
        InvalidInputError: If the name is unknown, or the argument is invalid.
        NotFoundError: If the argument is a path that does not exist.
    """
    name, _, argument = text.partition(":")
    create_source = SOURCE_FACTORIES.get(name.lower())
    if create_source is None:
        suggestion = format_suggestion(name, SOURCE_FACTORIES)
        raise InvalidInputError(f"Unknown source '{name}'. {suggestion}")
    return create_source(argument)
