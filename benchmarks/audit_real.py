"""The audit on real data: its findings, known cases, and faults injected in real tracks."""

import logging
from datetime import timedelta

import numpy as np
import polars as pl

from benchmarks.measure import DATA
from seaken.geo.geodesy import compute_destination
from seaken.pipelines.audit.batch import AuditSetup, audit_ais, run_audit
from seaken.pipelines.io.ais_reader import read_ais

GALVESTON = DATA / "tracks/galveston-2020-01-01.csv.gz"
SETS = {
    "Galveston": (GALVESTON, "UTC"),
    "Brest": (DATA / "tracks/brest-15-days.csv.zst", "UTC"),
    "Vernon": (DATA / "nmea/vernon", "Europe/Paris"),
    "Guadeloupe": (DATA / "nmea/guadeloupe.log.gz", "UTC"),
}
FAULTS_PER_VARIANT = 20


def measure_finding_rates() -> None:
    for name, (path, timezone) in SETS.items():
        result = run_audit(path, AuditSetup.open(), timezone=timezone)
        found, hours = result.findings, result.audit.vessel_hours
        rate = 1000 * len(found) / hours
        kinds = dict(found["kind"].value_counts(sort=True).iter_rows())
        print(f"{name}: {len(found)} in {hours:,.0f} h, {rate:.1f} per 1,000: {kinds}")
        if name == "Vernon":
            compare_barges(read_ais(path, timezone=timezone).reports, found)


def compare_barges(reports: pl.DataFrame, found: pl.DataFrame) -> None:
    """Compare with a baseline: over 3 kn as "at anchor" or "moored" in 20 minutes of a day."""
    wrong = reports.filter(pl.col("status").is_in([1, 5]), pl.col("sog") > 3)
    days = wrong.group_by("mmsi", pl.col("time").dt.date()).agg(
        minutes=pl.col("time").dt.truncate("1m").n_unique()
    )
    ships = set(days.filter(pl.col("minutes") >= 20)["mmsi"])
    named = set(found.filter(pl.col("reason").str.contains("while moving"))["mmsi"])
    print(f"  barges: {len(ships & named)} of {len(ships)}, and {len(named - ships)} more")


def audit_drifting_vessel() -> None:
    reports = read_ais(DATA / "nmea/denmark-drifting-ship.ais.gz").reports
    print(
        "Danish ship, status blanked:",
        audit_ais(reports.drop("status")).select("kind", "reason").rows(),
    )


def audit_cable_incident() -> None:
    for name in ("samus-swan-2022", "normal-2025-02-12"):
        found = audit_ais(
            DATA / f"incidents/{name}.csv.zst", zones=DATA / "incidents/cables.geojson"
        )
        drags = found.with_row_index("rank", 1).filter(kind="dragged_anchor")
        print(f"{name}: {len(found)} findings;", drags.select("rank", "name", "reason").rows())


def inject_faults(reports: pl.DataFrame, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Inject faults at random reports that have at least 50 reports in a 3 h window."""
    rng = np.random.default_rng(seed)
    report_time = pl.col("time")
    around = pl.len().rolling("time", period="3h", offset="-30m").over("mmsi")
    candidates = (
        reports.sort("mmsi", "time")
        .filter(around >= 50)
        .sample(fraction=1, shuffle=True, seed=seed)
    )
    ships = candidates.unique("mmsi", keep="first", maintain_order=True)
    movers = (
        candidates.filter(pl.col("sog") > 5)
        .unique("mmsi", keep="first", maintain_order=True)
        .head(FAULTS_PER_VARIANT)
    )
    others = ships.join(movers, on="mmsi", how="anti").iter_rows(named=True)
    cases = [("silence", "underway", report) for report in movers.iter_rows(named=True)]
    for kind, variant in [
        ("silence", "any ship"),
        ("jump", "one report"),
        ("jump", "lasting"),
        ("shared_mmsi", ""),
    ]:
        cases += [(kind, variant, next(others)) for _ in range(FAULTS_PER_VARIANT)]
    truth = []
    for kind, variant, report in cases:
        ship, start = pl.col("mmsi") == report["mmsi"], report["time"]
        end = start + timedelta(minutes=int(rng.integers(30, 120)))
        if kind == "silence":
            reports = reports.filter(~(ship & report_time.is_between(start, end)))
        elif kind == "jump":
            hit = ship & (report_time == start if variant == "one report" else report_time >= start)
            lat, lon = compute_destination(
                report["lat"], report["lon"], rng.uniform(0, 360), rng.uniform(20, 200)
            )
            reports = reports.with_columns(
                pl.col("lat") + hit * (lat - report["lat"]),
                pl.col("lon") + hit * (lon - report["lon"]),
            )
        else:
            other = next(
                s
                for s in others
                if abs(s["lat"] - report["lat"]) + abs(s["lon"] - report["lon"]) > 0.2
            )
            reports = reports.with_columns(pl.col("mmsi").replace(other["mmsi"], report["mmsi"]))
            start, end = reports["time"].min(), reports["time"].max()
        truth.append((kind, variant, report["mmsi"], start, end))
    return reports, pl.DataFrame(truth, ["kind", "variant", "mmsi", "since", "until"], orient="row")


def measure_injected_recall(seeds: tuple[int, ...] = (21, 22, 23)) -> None:
    batch, scored = read_ais(GALVESTON), []
    for seed in seeds:
        reports, truth = inject_faults(batch.reports, seed)
        found = audit_ais(
            reports.join(batch.vessels.select("mmsi", "ship_type"), on="mmsi", how="left")
        )
        hits = truth.join(found, on=["kind", "mmsi"]).filter(
            pl.col("start") <= pl.col("until"), pl.col("end") >= pl.col("since")
        )
        scored.append(truth.with_columns(found=pl.col("mmsi").is_in(hits["mmsi"].implode())))
    totals = (
        pl.concat(scored)
        .group_by("kind", "variant", maintain_order=True)
        .agg(pl.sum("found"), pl.len())
    )
    for kind, variant, found, injected in totals.iter_rows():
        print(f"injected in Galveston, {kind} {variant}: {found} of {injected}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    measure_finding_rates()
    audit_drifting_vessel()
    audit_cable_incident()
    measure_injected_recall()
