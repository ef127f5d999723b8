"""How each source's frames were assigned to splits, and the stored description of that.

If all sources have the same methods, the text is those methods. Otherwise it has the form
"nyu, gdd: as imported; lab: by time group". Exports carry it, so it must remain parseable.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from mjuglass.dataset.records import FrameRecord

# These values are stored.
IMPORTED_METHOD = "as imported"
RANDOM_METHOD = "at random, so near copies are on both sides"
LISTED_METHOD_PREFIX = "from lists of ids for "
FRAME_METHOD = "frame by frame"
UNTIMED_SEQUENCE_METHOD = "by sequence"
TIMED_SEQUENCE_METHOD = "by time group"
BLOCK_METHOD = "by blocks of time"
AUTOMATIC_METHODS = (FRAME_METHOD, UNTIMED_SEQUENCE_METHOD, TIMED_SEQUENCE_METHOD, BLOCK_METHOD)
"""The methods that keep sequences together. Each one includes those before it."""

_SEPARATOR_ESCAPES = str.maketrans(dict.fromkeys(",:;", "_"))

SplitMethods = dict[str, frozenset[str]]
"""The methods by source name."""


def parse_split_description(text: str | None, records: Iterable[FrameRecord]) -> SplitMethods:
    """Return the methods of each source that has a frame with a split among `records`."""
    methods_by_name: SplitMethods = {}
    default_methods = frozenset([IMPORTED_METHOD])
    for clause in filter(None, (text or "").split("; ")):
        names, separator, methods = clause.rpartition(": ")
        if separator:
            methods_by_name |= dict.fromkeys(names.split(", "), frozenset(methods.split(" + ")))
        else:
            default_methods = frozenset(methods.split(" + "))
    return {
        source: methods_by_name.get(source.translate(_SEPARATOR_ESCAPES), default_methods)
        for source in {record.source for record in records if record.split}
    }


def format_split_description(methods_by_source: Mapping[str, frozenset[str]]) -> str | None:
    """Invert `parse_split_description`."""
    names_by_text = defaultdict(list)
    for source, methods in sorted(methods_by_source.items()):
        names_by_text[" + ".join(sorted(methods))].append(source.translate(_SEPARATOR_ESCAPES))
    if len(names_by_text) <= 1:
        return next(iter(names_by_text), None)
    return "; ".join(f"{', '.join(names)}: {text}" for text, names in names_by_text.items())
