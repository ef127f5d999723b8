"""Running all checks on a workspace's dataset."""

from collections import Counter

from mjuglass.audit.context import AuditContext
from mjuglass.audit.findings import AuditResult
from mjuglass.audit.registry import CHECKS, FINDING_KINDS
from mjuglass.core import ResourceError, WorkspacePaths, logger, write_json
from mjuglass.dataset import TAG_DESCRIPTIONS, Snapshot, compute_frame_tags, require_frames
from mjuglass.runs import list_runs


def audit_dataset(paths: WorkspacePaths) -> AuditResult:
    """Run every check, and save the result for the review page. The dataset does not change."""
    snapshot = Snapshot(paths.dataset)
    require_frames(snapshot)
    records = snapshot.records
    context = AuditContext(snapshot, list_runs(paths.runs))
    findings = [finding for check in dict.fromkeys(CHECKS.values()) for finding in check(context)]
    findings.sort(
        key=lambda item: (FINDING_KINDS.index(item.kind), -item.weight, item.frame_ids[0])
    )
    counts = Counter(finding.kind for finding in findings)
    tagged_records = list(
        zip(records, compute_frame_tags(snapshot, range(len(records))), strict=True)
    )
    labeled_count = sum(record.is_labeled for record in records)
    result = AuditResult(
        revision=snapshot.revision,
        frame_count=len(records),
        simulated_count=sum(record.simulated for record in records),
        finding_counts={kind: counts[kind] for kind in FINDING_KINDS},
        findings=tuple(findings),
        checked_mask_counts=context.checked_mask_counts,
        unchecked_mask_count=labeled_count - sum(context.checked_mask_counts.values()),
        frame_ids_by_tag={
            tag: tuple(record.id for record, tags in tagged_records if tag in tags)
            for tag in TAG_DESCRIPTIONS
        },
    )
    try:
        write_json(paths.audit_report, result.to_json())
    except ResourceError as error:
        logger.warning("The audit is not saved for the review page: %s", error)
    return result
