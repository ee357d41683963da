"""Episodes of reception beyond the expected range, compared with reference vessels."""

import numpy as np
import polars as pl

from seaken.audit.coverage.range_estimate import RangeEstimate
from seaken.audit.coverage.reception_periods import (
    PERIODS_PER_HOUR,
    SAME_BEARING_DEG,
    compute_bearing_weight,
    iter_references,
)
from seaken.audit.features.reception_likelihood import compute_signal_excess_db, score_periods
from seaken.audit.features.track_samples import get_slot_index
from seaken.geo.geodesy import compute_distance_km

MIN_RANGE_RATIO = 1.15
"""A vessel is distant above this multiple of both the typical and the predicted range."""
MIN_REPORTS = 3
WINDOWS = {"0min": 0, "30min": 2, "3h": 12}
"""The number of periods on each side in which reference vessels are searched."""
NEAR_BOUNDARY_RATIO = 0.9
SUSPECT_RATIO = 1.3
"""An episode is not a reference if its median range is this multiple of all others' range."""
MAX_STEP_KM = 120.0
MAX_SPEED_KM_H, MAX_VOYAGE_H = 60.0, 72

RANGE_KM = pl.col("range_km")
RANGE_RATIOS = {
    f"{name}_ratio": RANGE_KM / pl.max_horizontal(f"{name}_km", "expected_km")
    for name in (
        *("expected", "boundary", "ceiling"),
        *(f"{scope}_{window}" for window in WINDOWS for scope in ("bearing", "overall")),
    )
}
"""A vessel's range divided by each of the station's ranges and of the reference ranges."""


def build_range_candidates(ranges: RangeEstimate) -> pl.DataFrame:
    """Return one row for the distant periods of each episode, at its least explained position.

    - `RANGE_RATIOS`: their medians;
    - `peak_ratio`: the value of `bearing_30min_ratio` that its four highest periods reach;
    - `surprise`, `hour_surprise`, `excess_db`, `inland`: the medians of `score_periods`;
    - `signal_excess_db`: see `compute_signal_excess_db`;
    - the columns of `_summarize_steadiness`;
    - `reachable`: the mean of `_is_reachable`;
    - `farthest_km`, `outer_count`, `reference_count`: see `_summarize_references`.
    """
    periods = _label_episodes(ranges)
    distant = periods.filter(MIN_RANGE_RATIO * pl.col("expected_km") < RANGE_KM)
    distant = distant.filter(pl.sum("report_count").over("episode") >= MIN_REPORTS)
    suspects = _find_suspects(distant, periods)
    trusted = periods.join(suspects, on="episode", how="anti", maintain_order="left")
    for window in WINDOWS:
        distant = distant.hstack(_summarize_references(distant, trusted, window))
    windows = ranges.windows if distant.height else ranges.windows.clear()
    scores = score_periods(windows, ranges.coverage)
    distant = distant.join(scores, on=["mmsi", "period"], how="left", maintain_order="left")
    ratio = RANGE_RATIOS["bearing_30min_ratio"]
    episodes = distant.group_by("episode").agg(
        pl.col("mmsi", "period", "lat", "lon", "range_km", "bearing").get(ratio.arg_max()),
        pl.min("start"),
        pl.max("end"),
        pl.mean("reachable"),
        pl.median("signal_dbm"),
        pl.median("surprise", "hour_surprise", "excess_db").fill_null(0),
        pl.col("inland").mean().fill_null(0) > 0.5,
        *_summarize_steadiness(),
        **{name: expression.median() for name, expression in RANGE_RATIOS.items()},
        peak_ratio=ratio.top_k(PERIODS_PER_HOUR).min(),
        farthest_km=pl.col("farthest_30min_km").get(ratio.arg_max()),
        outer_count=pl.median("outer_30min_count"),
        reference_count=pl.median("reference_30min_count"),
    )
    signal_excess_db = compute_signal_excess_db(episodes, periods)
    return episodes.with_columns(signal_excess_db=signal_excess_db).sort("episode")


def _label_episodes(ranges: RangeEstimate) -> pl.DataFrame:
    """Add the station's ranges and `episode`, which changes after a 1 h gap or `MAX_STEP_KM`."""
    period, bearing = (ranges.periods[name].to_numpy() for name in ("period", "bearing"))
    periods = ranges.periods.with_columns(
        expected_km=ranges.get_expected_km(period, bearing),
        boundary_km=ranges.get_boundary_km(bearing),
        ceiling_km=ranges.get_ceiling_km(bearing),
    )
    starts = (
        (pl.col("mmsi").diff() != 0)
        | (pl.col("period").diff() > PERIODS_PER_HOUR)
        | (RANGE_KM.diff().abs() > MAX_STEP_KM)
    )
    return (
        periods.with_columns(reachable=_is_reachable(periods))
        .sort("mmsi", "period")
        .with_columns(episode=starts.fill_null(True).cum_sum())
        .sort("period", "mmsi")
    )


def _is_reachable(periods: pl.DataFrame) -> pl.Series:
    """Test whether each vessel was inside the boundary earlier or later, at a feasible distance."""
    positions = periods.select("mmsi", "period", "lat", "lon")
    inside = positions.filter(periods["range_km"] < periods["boundary_km"])
    lat, lon, feasible = positions["lat"].to_numpy(), positions["lon"].to_numpy(), {}
    for direction in ("backward", "forward"):
        pairs = positions.join_asof(
            inside.with_columns(inside_period="period"),
            on="period",
            by="mmsi",
            strategy=direction,
            tolerance=MAX_VOYAGE_H * PERIODS_PER_HOUR,
            check_sortedness=False,
        )
        km = compute_distance_km(
            lat, lon, pairs["lat_right"].to_numpy(), pairs["lon_right"].to_numpy()
        )
        hours = ((pairs["period"] - pairs["inside_period"]).abs() + 1) / PERIODS_PER_HOUR
        feasible[direction] = hours * MAX_SPEED_KM_H >= pl.Series(km)
    reachable = pl.any_horizontal(pl.all()) & pl.all_horizontal(pl.all().fill_null(True))
    return pl.DataFrame(feasible).select(reachable.fill_null(False)).to_series()


def _find_suspects(distant: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """Return the episodes excluded as references, so that spoofers do not confirm each other."""
    explained_km = pl.max_horizontal("expected_km", "bearing_30min_km", "overall_30min_km")
    suspect = (pl.col("effective_km") / explained_km).median() > SUSPECT_RATIO
    distant = distant.hstack(_summarize_references(distant, periods, "30min"))
    return distant.group_by("episode").agg(suspect=suspect).filter("suspect")


def _summarize_references(
    queries: pl.DataFrame, trusted: pl.DataFrame, window: str
) -> pl.DataFrame:
    """Return these columns (with `window` in each name) over the other vessels in the window:

    - `bearing_km`: the maximum effective range, weighted by bearing offset;
    - `overall_km`: the second largest on any bearing, since the largest may be spoofed;
    - `farthest_km`: the maximum range on the same bearing, at any strength;
    - `outer_count`, `reference_count`: those near or past the boundary in that sector, and all.
    """
    names = (
        "bearing_{}_km",
        "overall_{}_km",
        "farthest_{}_km",
        "outer_{}_count",
        "reference_{}_count",
    )
    result = np.zeros((len(names), queries.height))
    effective_km, range_km, boundary_km = (
        trusted.select("effective_km", "range_km", "boundary_km").to_numpy().T
    )
    outer = effective_km > NEAR_BOUNDARY_RATIO * boundary_km
    for rows, references, offset_deg in iter_references(queries, trusted, WINDOWS[window]):
        overall_km = np.pad(np.isfinite(offset_deg) * effective_km[references], ((0, 0), (2, 0)))
        result[:, rows] = (
            (compute_bearing_weight(offset_deg) * effective_km[references]).max(1, initial=0),
            np.partition(overall_km, -2)[:, -2],
            ((offset_deg <= SAME_BEARING_DEG) * range_km[references]).max(1, initial=0),
            ((offset_deg <= 2 * SAME_BEARING_DEG) & outer[references]).sum(1),
            np.isfinite(offset_deg).sum(1),
        )
    return pl.DataFrame({name.format(window): row for name, row in zip(names, result, strict=True)})


def _summarize_steadiness() -> list[pl.Expr]:
    """Return the aggregates that tell a near transmitter, which is steady, from a fading path:

    - `report_rate`: the reports received, as a fraction of those scheduled;
    - `on_time_fraction`: the fraction of reports with no missed transmission before them;
    - `edge_on_time_fraction`: the lower of that in the first period and in the last;
    - `slot_fraction`: the fraction of slots with a report;
    - `steady_count`, `steady_s`: the number of on-time reports, and the time that they span.
    """
    count, on_time, interval_s = (
        pl.col("report_count"),
        pl.col("on_time_count"),
        pl.col("interval_s"),
    )
    duration_s = (pl.max("end") - pl.min("start")).dt.total_seconds()
    slot_span = get_slot_index("end").max() - get_slot_index("start").min() + 1
    fractions = {
        "report_rate": (count * interval_s).sum() / (duration_s + 2 * interval_s.mean()),
        "on_time_fraction": on_time.sum() / count.sum(),
        "edge_on_time_fraction": pl.min_horizontal(
            (on_time.first() + 1) / count.first(), (on_time.last() + 0.5) / (count.last() + 0.5)
        ),
        "slot_fraction": pl.sum("slot_count") / slot_span,
    }
    return [
        *(fraction.clip(upper_bound=1).alias(name) for name, fraction in fractions.items()),
        on_time.sum().alias("steady_count"),
        (on_time * interval_s).sum().alias("steady_s"),
    ]
