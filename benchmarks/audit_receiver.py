"""`out_of_range` on two real receivers: false findings, planted spoofers and degraded logs.

The trees were fitted on Brest's days 1 to 10, so spoofers are planted in days 11 to 15.
"""

import logging
from datetime import timedelta

import numpy as np
import polars as pl

from benchmarks.measure import DATA
from seaken.geo.coastline import is_land
from seaken.geo.station import Station, load_station
from seaken.pipelines.audit.batch import AuditSetup, audit_ais, run_audit
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.recipes.audit_planting import (
    add_late_copies,
    downsample_reports,
    plant_spoofers,
)
from seaken.pipelines.recipes.audit_range_trees import REAL_DAYS

SPOOFER_COUNT, SEED = 60, 1115


def print_findings(name: str, findings: pl.DataFrame, planted: pl.Series | None = None) -> None:
    far = findings.filter(kind="out_of_range")
    summary = ""
    if planted is not None:
        summary = f"{planted.is_in(far['mmsi'].implode()).sum()} of {len(planted)} planted, "
        far = far.filter(~pl.col("mmsi").is_in(planted.implode()))
    inland = pl.Series(is_land(far["lat"].to_numpy(), far["lon"].to_numpy()))
    days = far.filter(~inland)["start"].dt.day().sort().to_list()
    print(
        f"{name}: {summary}{len(days)} at sea (days {days}), "
        f"inland {far.filter(inland)['mmsi'].to_list()}, "
        f"{findings.filter(kind='silence').height} silences",
        flush=True,
    )


def evaluate_brest() -> None:
    station = load_station(DATA / "receivers/brest.toml")
    reports = read_ais(DATA / "tracks/brest-15-days.csv.zst").reports
    result = run_audit(reports, AuditSetup.open(station))
    print_findings(f"Brest, {result.audit.vessel_hours:,.0f} vessel-hours", result.findings)
    print("  ", dict(result.findings["kind"].value_counts(sort=True).iter_rows()))
    test_days = reports.filter(pl.col("time") >= pl.min("time") + timedelta(days=REAL_DAYS))
    planted, faults = plant_spoofers(test_days, station, SPOOFER_COUNT, np.random.default_rng(SEED))
    for interval_s in (0, 180, 300):
        spoofed = downsample_reports(pl.concat([reports, planted]), interval_s)
        print_findings(
            f"with spoofers, {interval_s} s", audit_ais(spoofed, station), faults["mmsi"]
        )
        if interval_s:
            sampled = downsample_reports(reports, interval_s)
            print_findings(f"{interval_s} s", audit_ais(sampled, station))
    late = add_late_copies(reports, station, 60)
    print_findings("late clock", audit_ais(late, station, result.coverage.calibration))


def evaluate_busan(station: Station) -> None:
    """Plant one spoofer at a time in the log of 46 minutes, with its signal levels and without."""
    logs = sorted(DATA.glob("receivers/kmou-*.txt.gz"))
    reports = read_ais(logs, timezone="Asia/Seoul").reports
    result = run_audit(reports, AuditSetup.open(station))
    print_findings("Busan", result.findings)
    rng = np.random.default_rng(SEED)
    setup = AuditSetup.open(station, result.coverage.calibration)
    found = {"with signal levels": 0, "without": 0}
    for _ in range(10):
        planted, faults = plant_spoofers(reports, station, 1, rng)
        spoofed = pl.concat([reports, planted])
        for name, log in zip(found, (spoofed, spoofed.drop("signal_dbm")), strict=True):
            far = run_audit(log, setup).findings.filter(kind="out_of_range")
            found[name] += faults["mmsi"].item() in far["mmsi"]
    print("Busan, of 10 planted:", found)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    evaluate_brest()
    evaluate_busan(load_station(DATA / "receivers/kmou.toml"))
