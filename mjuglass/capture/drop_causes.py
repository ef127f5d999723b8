"""The causes by which dropped frames are counted.

The strings are keys in recordings and in JSON output, so they must not change.
"""

from mjuglass.capture.sources.base import Stream

SLOW_DISK = "slow disk"
"""The writer's queue was full."""

SLOW_READER = "too slow"
"""The camera's queue overflowed before its process polled it."""

CORRUPT = {Stream.COLOR: "corrupt colour", Stream.DEPTH: "corrupt depth"}
"""The data was truncated or had the wrong size."""

REPEATED = {Stream.COLOR: "repeated colour", Stream.DEPTH: "repeated depth"}
"""The driver delivered the same frame index twice."""

MISSING = {Stream.COLOR: "colour lost before the host", Stream.DEPTH: "depth lost before the host"}
"""The driver skipped a frame index."""

STALE = {Stream.COLOR: "stale colour", Stream.DEPTH: "stale depth"}
"""The timestamp was not later than that of the previous frame."""

UNMATCHED = {Stream.COLOR: "unpaired colour", Stream.DEPTH: "unpaired depth"}
"""The other stream had no frame close enough in time."""
