"""The audit command."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

import click

from mjuglass import audit, core
from mjuglass.cli import options
from mjuglass.cli.next_steps import COMMAND_WORDING
from mjuglass.cli.output import print_result
from mjuglass.core import format_count
from mjuglass.workspace import Workspace

_MAX_FINDINGS_PER_KIND = 5


@click.command("audit")
@click.option(
    "--cross-check",
    is_flag=True,
    help="First train lite on each half of the training split, to check the other half's masks.",
)
@options.recipe_option
@options.json_option
@click.pass_obj
def audit_dataset(workspace: Workspace, cross_check: bool, recipe: str, as_json: bool) -> None:
    """Rank what to fix in the dataset, and tag the difficult frames.

    \b
    Example:
      mjuglass audit --cross-check --recipe quick
    """
    if any(workspace.paths.runs.glob("*")) or cross_check:
        core.retain_freed_memory()
    if not cross_check and recipe != "paper":
        core.logger.warning("--recipe has no effect without --cross-check.")
    result = workspace.audit_dataset(cross_check=cross_check, recipe=recipe)
    findings = [
        finding.to_json() | {"next_step": _format_next_step(finding)} for finding in result.findings
    ]
    print_result(as_json, result.to_json() | {"findings": findings}, _format_audit(result))


def _format_next_step(finding: audit.Finding) -> str:
    return COMMAND_WORDING[finding.next_step].format(
        frame_id=finding.frame_ids[0], frame_ids=" ".join(finding.frame_ids), camera=finding.camera
    )


def _format_audit(result: audit.AuditResult) -> Iterator[str]:
    frames = format_count(result.frame_count, "frame")
    if result.simulated_count:
        frames += f" ({result.simulated_count:,} simulated)"
    yield f"{format_count(len(result.findings), 'finding')} in {frames}."
    for kind, findings in groupby(result.findings, lambda finding: finding.kind):
        yield f"\n{kind}: {result.finding_counts[kind]:,}"
        for finding in list(findings)[:_MAX_FINDINGS_PER_KIND]:
            first_id, *other_ids = finding.frame_ids
            subject = f"{first_id} and {len(other_ids):,} more" if other_ids else first_id
            yield f"  {subject}: {finding.evidence}"
            yield f"    Next: {_format_next_step(finding)}"
        if result.finding_counts[kind] > _MAX_FINDINGS_PER_KIND:
            yield "  'mjuglass view' and --json list the rest."
    tags = (f"{tag} {len(frame_ids):,}" for tag, frame_ids in result.frame_ids_by_tag.items())
    yield f"\nTags: {', '.join(tags)}"
    if result.unchecked_mask_count:
        yield (
            f"No run could check {format_count(result.unchecked_mask_count, 'mask')} for label "
            "errors. That needs a good run that was not trained on them; --cross-check trains two."
        )
