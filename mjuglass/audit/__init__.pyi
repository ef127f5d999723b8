from .cross_validation import train_folds as train_folds
from .findings import AuditResult as AuditResult, Finding as Finding
from .pipeline import audit_dataset as audit_dataset
from .registry import FINDING_KINDS as FINDING_KINDS
