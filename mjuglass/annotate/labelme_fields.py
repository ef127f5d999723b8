"""Reading the flags and keys that mjuglass adds to labelme files."""

from mjuglass.core import Array, hash_pixels
from mjuglass.dataset import DRAFT_KEY
from mjuglass.formats import Annotation


def has_flag(annotation: Annotation, name: str) -> bool:
    """Return whether the annotator set the labelme flag `name`."""
    flags = annotation.extras.get("flags")
    return isinstance(flags, dict) and flags.get(name) is True


def is_file_draft(annotation: Annotation, mask: Array) -> bool:
    """Return whether `mask`, rasterized from a labelme file, is the draft that it was given."""
    digest = get_text(annotation, DRAFT_KEY)
    return digest is not None and digest == hash_pixels(mask)


def get_text(annotation: Annotation, key: str) -> str | None:
    """Return the file's value for `key`, if that is a string."""
    value = annotation.extras.get(key)
    return value if isinstance(value, str) else None
