"""Batch and live audit pipelines."""

from seaken.pipelines.audit.batch import AuditSetup, run_audit

__all__ = ["AuditSetup", "run_audit"]
