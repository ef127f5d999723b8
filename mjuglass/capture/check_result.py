"""The result of one check of the host or a camera."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, unique

from mjuglass.core import Message, NextStep

_LEVEL_COLUMN_WIDTH_CHARACTERS = 9


@unique
class CheckLevel(Enum):
    """The severity of a result. The values appear in JSON, so they must not change."""

    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class CheckResult:
    """The result of one check.

    Attributes:
        name: The name of the check, such as "cam1 rate". It appears in JSON, so it must not change.
        level: The severity.
        observation: What the check measured.
        fix: What the user can do, unless the check passed or cannot run.
    """

    name: str
    level: CheckLevel
    observation: str
    fix: Message | None = None

    def format_lines(self, wording: Mapping[NextStep, str] | None = None) -> list[str]:
        """Return a line for the result and one for any fix, with `wording` for its next step."""
        lines = [
            f"{self.level.name:<{_LEVEL_COLUMN_WIDTH_CHARACTERS}}{self.name}: {self.observation}"
        ]
        if self.fix is not None:
            lines.append(
                f"{'':{_LEVEL_COLUMN_WIDTH_CHARACTERS}}Fix: {self.fix.format_text(wording)}"
            )
        return lines


def evaluate_check(
    name: str,
    has_passed: bool,
    observation: str,
    fix: Message,
    failure_level: CheckLevel = CheckLevel.PROBLEM,
) -> CheckResult:
    """Return an `OK` result if `has_passed`, and otherwise one with `failure_level` and `fix`."""
    if has_passed:
        return CheckResult(name, CheckLevel.OK, observation)
    return CheckResult(name, failure_level, observation, fix)
