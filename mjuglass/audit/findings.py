"""What an audit reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mjuglass.core import NextStep
from mjuglass.dataset import TAG_DESCRIPTIONS

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Finding:
    """One problem in a dataset.

    Attributes:
        kind: The check that found it.
        frame_ids: The affected frames.
        weight: Its severity among the findings of its kind.
        evidence: What was measured.
        next_step: What to do about it.
        details: The measurements, by their key in audit.json.
        camera: The camera that the next step applies to.
    """

    kind: str
    frame_ids: tuple[str, ...]
    weight: float
    evidence: str
    next_step: NextStep
    details: Mapping[str, Any] = field(default_factory=dict)
    camera: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Return an element of "findings" in audit.json."""
        return {
            "kind": self.kind,
            "frames": list(self.frame_ids),
            "weight": self.weight,
            "evidence": self.evidence,
            "next_step": self.next_step.value,
            "details": dict(self.details),
        }


@dataclass(frozen=True)
class AuditResult:
    """The findings and tags of one revision of a dataset.

    Attributes:
        revision: The revision's number.
        frame_count: Its frames.
        simulated_count: Those that are simulated.
        finding_counts: The number of findings of every kind.
        findings: The findings, most harmful first.
        checked_mask_counts: The number of masks that each run checked for label errors.
        unchecked_mask_count: The masks that no run could check.
        frame_ids_by_tag: The frames with each tag.
    """

    revision: int
    frame_count: int
    simulated_count: int
    finding_counts: Mapping[str, int]
    findings: tuple[Finding, ...] = field(repr=False)
    checked_mask_counts: Mapping[str, int]
    unchecked_mask_count: int
    frame_ids_by_tag: Mapping[str, tuple[str, ...]] = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        """Return the content of audit.json."""
        return {
            "format_version": _FORMAT_VERSION,
            "revision": self.revision,
            "frames": self.frame_count,
            "simulated_frames": self.simulated_count,
            "counts": dict(self.finding_counts),
            "masks_judged_by": dict(self.checked_mask_counts),
            "masks_unjudged": self.unchecked_mask_count,
            "findings": [finding.to_json() for finding in self.findings],
            "tag_meanings": TAG_DESCRIPTIONS,
            "tags": {tag: list(frame_ids) for tag, frame_ids in self.frame_ids_by_tag.items()},
        }
