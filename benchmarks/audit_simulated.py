"""The audit against the simulator's injected faults, beside the best fixed rules. All simulated.

Nothing was tuned on these seeds or on the last four coasts. Other world directories may be given
instead, and `--weather` gives the audit their weather.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import WORK_DIRECTORY
from seaken.audit.findings import DURATION_S, MAX_SCORES
from seaken.geo.geodesy import compute_distance_km
from seaken.geo.station import load_station
from seaken.pipelines.audit.batch import AuditSetup, run_audit
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.recipes.audit_planting import add_late_copies, downsample_reports
from seaken.pipelines.recipes.audit_seas import Sea
from seaken.pipelines.recipes.audit_worlds import (
    PALOS_VERDES,
    World,
    join_faults,
    make_station,
    mark_required,
    read_faults,
)
from seaken.pipelines.simulate import WorldFiles

TEST_WORLDS = {
    "riviera": World(9301, None, "mediterranean", days=4),
    "california": World(9302, PALOS_VERDES, "upwelling", days=4),
    "galicia": World(9303, make_station(42.88, -9.27, 90, "-15,39,-5,47"), "temperate", days=6),
    "aden": World(9304, make_station(12.77, 45.03, 30, "42,10,50,15"), "desert", 40, 7),
    "tasmania": World(9305, make_station(-43.24, 148, 15, "144,-46,152,-40"), "temperate", 25, 7),
    "crete": World(9306, make_station(35.34, 25.13, 50, "22,33,29,38"), "mediterranean", 30, 7),
}
TEST_SEA_SEEDS = range(3000, 3012)


def count_matches(episodes: pl.DataFrame, faults: pl.DataFrame, kind: str) -> tuple[int, int]:
    """Count the required faults that are found, and the false positives among non-spoofers."""
    episodes = episodes.with_row_index("row")
    pairs = join_faults(episodes, faults.filter(kind=kind))
    spoofers = faults.filter(kind="out_of_range")["mmsi"].implode()
    false = episodes.join(pairs, on="row", how="anti").filter(
        ~pl.col("mmsi").is_in(spoofers).fill_null(False)
    )
    return pairs.filter("required")["fault"].n_unique(), false.height


def score_fixed_rules(
    reports: pl.DataFrame, faults: pl.DataFrame, found: dict[str, int]
) -> dict[str, int | None]:
    """Return the fewest false positives of any fixed rule (tuned post hoc) with equal recall.

    A range rule fires once for each episode of three reports or more beyond its limit. A gap rule
    fires on each gap over its limit that has an end, optionally with a maximum range and a
    maximum duration.
    """
    report_time, new_ship = pl.col("time"), pl.col("mmsi").diff().ne_missing(0)
    range_scores, far = [], reports.select("mmsi", "time", "km")
    for limit in np.geomspace(70, 1500, 80):
        far = far.filter(pl.col("km") > limit)
        episodes = far.group_by(
            (new_ship | (report_time.diff() > pl.duration(hours=1))).cum_sum().alias("episode")
        ).agg(pl.first("mmsi"), pl.len(), start=report_time.min(), end=report_time.max())
        range_scores.append(
            count_matches(episodes.filter(pl.col("len") >= 3), faults, "out_of_range")
        )
    gaps = reports.select(
        "mmsi", "km", start=report_time, end=report_time.shift(-1).over("mmsi")
    ).filter(DURATION_S >= 1800)
    gap_scores = [
        count_matches(
            gaps.filter(
                DURATION_S.is_between(60 * min_minutes, 3600 * max_hours), pl.col("km") < limit
            ),
            faults,
            "silence",
        )
        for min_minutes in (30, 32, 34, 37, 40, 45, 60)
        for max_hours in (6.5, 1e6)
        for limit in (*np.geomspace(50, 800, 30), np.inf)
    ]
    return {
        kind: min((false for hits, false in scores if hits >= found[kind]), default=None)
        for kind, scores in (("out_of_range", range_scores), ("silence", gap_scores))
    }


def score_findings(
    findings: pl.DataFrame, faults: pl.DataFrame, vessel_hours: float
) -> pl.DataFrame:
    """Return per kind the `injected` and `found` faults, `false` findings and unspoofed `hours`."""
    hours = vessel_hours - faults.filter(kind="out_of_range").select(DURATION_S.sum()).item() / 3600
    rows = [
        (
            kind,
            faults.filter("required", kind=kind).height,
            *count_matches(found, faults, kind),
            hours,
        )
        for kind in MAX_SCORES
        for found in [findings.filter(kind=kind)]
    ]
    return pl.DataFrame(rows, ["kind", "injected", "found", "false", "hours"], orient="row")


def print_scores(
    name: str, scores: pl.DataFrame, rules: dict[str, int | None] | None = None
) -> None:
    false, hours = scores["false"].sum(), scores["hours"][0]
    rate = 1000 * false / hours
    print(f"{name}: {false} false in {hours:,.0f} unspoofed vessel-hours, {rate:.2f} per 1,000")
    for kind, injected, found, false, _ in scores.iter_rows():
        rule = f"; best fixed rule {rules[kind]} false" if rules and kind in rules else ""
        if injected or false:
            print(f"  {kind}: {found} of {injected} found, {false} false{rule}", flush=True)


def evaluate_world(name: str, world: WorldFiles, with_weather: bool) -> pl.DataFrame:
    """Print the scores of the log, and return them with those of its degraded `variant`s."""
    faults, station = read_faults(world), load_station(world.station)
    setup = AuditSetup.open(station, weather=world.weather if with_weather else None)
    result, log = run_audit(world.log, setup), read_ais(world.log)
    scores = score_findings(result.findings, faults, result.audit.vessel_hours)
    reports = log.reports.select("mmsi", "time", "lat", "lon").sort("mmsi", "time")
    km = compute_distance_km(station.lat, station.lon, *reports.select("lat", "lon").to_numpy().T)
    found = dict(scores.select("kind", "found").iter_rows())
    print_scores(name, scores, score_fixed_rules(reports.with_columns(km=km), faults, found))
    typed = log.reports.join(log.vessels.select("mmsi", "ship_type", "length_m"), "mmsi", "left")
    variants = {
        "downsampled to 180 s": downsample_reports(typed, 180),
        "downsampled to 300 s": downsample_reports(typed, 300),
        "second station 60 s late": add_late_copies(typed, station, 60),
    }
    tables = [scores.with_columns(variant=pl.lit("as received"))]
    for variant, degraded in variants.items():
        scored = score_findings(
            run_audit(degraded, setup).findings, faults, result.audit.vessel_hours
        )
        tables.append(scored.with_columns(variant=pl.lit(variant)))
    return pl.concat(tables)


def print_totals(scores: list[pl.DataFrame]) -> None:
    for (variant,), group in pl.concat(scores).group_by("variant", maintain_order=True):
        totals = group.drop("variant").group_by("kind", maintain_order=True).sum()
        print_scores(f"all worlds, {variant}", totals)


def evaluate_seas() -> None:
    scores = []
    for sea in map(Sea, TEST_SEA_SEEDS):
        reports, faults = sea.simulate_log()
        result = run_audit(reports, AuditSetup.open(sea.station))
        scored = score_findings(result.findings, mark_required(faults), result.audit.vessel_hours)
        scores.append(scored.with_columns(sharp=sea.boundary_width < 0.01))
    for (sharp,), group in pl.concat(scores).group_by("sharp"):
        name = (
            f"{group.height // len(MAX_SCORES)} seas with {'sharp' if sharp else 'soft'} boundaries"
        )
        print_scores(name, group.drop("sharp").group_by("kind", maintain_order=True).sum())


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    named = [Path(argument) for argument in sys.argv[1:] if argument != "--weather"]
    worlds = {directory.name: WorldFiles.from_directory(directory) for directory in named} or {
        name: world.ensure_files(WORK_DIRECTORY) for name, world in TEST_WORLDS.items()
    }
    print_totals([evaluate_world(*world, "--weather" in sys.argv) for world in worlds.items()])
    if not named:
        evaluate_seas()
