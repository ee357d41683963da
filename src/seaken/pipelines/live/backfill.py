"""The batch audit of a store's history, into its finding store."""

import hashlib
import logging
import threading
from datetime import UTC, datetime, time, timedelta

import polars as pl

from seaken.errors import SeakenError
from seaken.pipelines.audit.batch import AuditSetup, run_audit
from seaken.pipelines.live.finding_store import FindingStore
from seaken.pipelines.live.monitor import Monitor
from seaken.store.read import open_for_reading
from seaken.store.silver.tables import REPORTS

log = logging.getLogger(__name__)


def audit_history(monitor: Monitor, setup: AuditSetup, stop: threading.Event) -> None:
    """Audit each week whose reports, stations or zones have changed, without alerts."""
    database = monitor.findings.database
    findings = FindingStore(database)
    weeks = (
        open_for_reading(monitor.store)
        .silver.compute_fingerprints(REPORTS)
        .group_by(week=pl.col("period").cast(pl.Date).dt.truncate("1w"))
        .agg(pl.sum("rows", "checksum"))
        .sort("week", descending=True)
    )
    inputs = repr((setup.stations, [zone.name for zone in setup.zones], setup.weather))
    monitor.unaudited_weeks = len(weeks)
    for week, *fingerprint in weeks.iter_rows():
        key = f"week {week}"
        checksum = int(hashlib.sha256(f"{fingerprint} {inputs}".encode()).hexdigest()[:12], 16)
        if not stop.is_set() and database.read_checkpoint(key) != checksum:
            start = datetime.combine(week, time(), UTC)
            try:
                result = run_audit(
                    monitor.store, setup, start=start, end=start + timedelta(weeks=1)
                )
            except SeakenError as error:
                log.warning(f"the week of {week} is not audited: {error}")
            else:
                for event in findings.merge_findings(result.findings.to_dicts()):
                    monitor.on_event(event)
                database.write_checkpoint(key, checksum)
        monitor.unaudited_weeks -= 1
