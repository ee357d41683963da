"""`out_of_range`: reception that is too good for the claimed position in that hour."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from seaken.audit.classifiers.trees import RANGE_TREES_PATH, Classifier, negate_columns
from seaken.audit.coverage.range_estimate import RangeEstimate
from seaken.audit.features.long_range_episodes import SUSPECT_RATIO, build_range_candidates
from seaken.audit.findings import (
    DURATION_S,
    drop_overlaps,
    format_duration,
    format_int,
    format_km,
    to_findings,
)
from seaken.geo.geodesy import wrap_degrees

_RANGE_FEATURES = (
    *("expected", "boundary", "ceiling", "peak"),
    *(
        f"{scope}_{window}"
        for window in ("0min", "30min", "3h")
        for scope in ("bearing", "overall")
    ),
)
RANGE_CLASSIFIER = Classifier(
    "out_of_range",
    {
        name: pl.col(name)
        for name in (
            *(f"{name}_ratio" for name in _RANGE_FEATURES),
            *("surprise", "hour_surprise", "excess_db"),
            *("report_rate", "on_time_fraction", "edge_on_time_fraction", "slot_fraction"),
            *("steady_s", "steady_count"),
        )
    }
    | negate_columns(unreachable="reachable")
    | {"dense": -pl.col("steady_s") / pl.col("steady_count").clip(1)},
    {"outer_count": "outer_count", "reference_count": "reference_count"},
    RANGE_TREES_PATH,
)
MAX_INTERVAL_S = 400
"""With reports further apart, steady reception cannot be told from sporadic reception."""
DOWNSAMPLING_PENALTY = (90, 180), (0.0, 2.0)
"""Log odds by reporting interval. Downsampling hides the losses of a genuine distant vessel."""
BRIEF_S, BRIEF_LOG_ODDS = 480, -1.5
"""Scatter from aircraft and turbulence gives steady reception for a few minutes."""
INLAND_LOG_ODDS = 5.0
WATERWAY_VESSELS, WATERWAY_DEG = 3, 15.0
"""This many inland vessels on about one bearing indicate a waterway."""
STRONG_SIGNAL_DB, SIGNAL_DB_PER_LOG_ODDS = 4.0, 2.0
SIGNAL_LOG_ODDS_LIMITS = -2.0, 8.0
MIN_OUTER_COUNT, SIMILAR_RANGE_RATIO = 3, 1.15
POSSIBLE_DUCT = (
    (pl.col("ceiling_ratio") == 0)
    & (pl.col("overall_30min_ratio") < SUSPECT_RATIO)
    & (
        (pl.col("outer_count") < MIN_OUTER_COUNT)
        | (pl.col("bearing_30min_ratio") < SIMILAR_RANGE_RATIO)
    )
    & (pl.col("signal_excess_db").fill_null(0) < 3 * STRONG_SIGNAL_DB)
)
"""Others had a similar range, and neither vessels nor past ducts limit it on this bearing."""


def find_out_of_range(
    estimates: Sequence[RangeEstimate], interval_s: float, log_odds_threshold: float
) -> pl.DataFrame:
    """Find each station's unlikely receptions, unless another station confirms the position.

    `interval_s` is the input's typical reporting interval.
    """
    penalty = float(np.interp(interval_s, *DOWNSAMPLING_PENALTY))
    findings = []
    for ranges in estimates:
        episodes = build_range_candidates(ranges).filter(~POSSIBLE_DUCT)
        episodes = episodes.with_columns(log_odds=score_range_candidates(episodes) - penalty)
        episodes = episodes.filter(pl.col("log_odds") > log_odds_threshold)
        for other in estimates:
            if other is not ranges:
                episodes = drop_overlaps(episodes, _select_near_periods(other))
        evidence = 1 + pl.col("log_odds") * pl.col("boundary_ratio").sqrt() / 2
        reason = _format_reason(ranges.coverage.station.id)
        findings.append(to_findings("out_of_range", episodes, evidence, reason))
    return pl.concat(findings)


def score_range_candidates(episodes: pl.DataFrame) -> pl.Series:
    """Return the trees' log odds, plus fixed terms for evidence that the training logs lack."""
    inland = episodes.filter("inland").unique("mmsi", keep="first")["bearing"].to_numpy()
    offset_deg = np.abs(wrap_degrees(episodes["bearing"].to_numpy()[:, None] - inland))
    on_waterway = pl.Series((offset_deg <= WATERWAY_DEG).sum(1) >= WATERWAY_VESSELS)
    signal = (pl.col("signal_excess_db") - STRONG_SIGNAL_DB) / SIGNAL_DB_PER_LOG_ODDS
    correction = pl.sum_horizontal(
        BRIEF_LOG_ODDS * (DURATION_S < BRIEF_S),
        INLAND_LOG_ODDS * (pl.col("inland") & ~on_waterway),
        signal.clip(*SIGNAL_LOG_ODDS_LIMITS),
    )
    return episodes.select(correction).to_series() + RANGE_CLASSIFIER.predict_log_odds(episodes)


def _select_near_periods(ranges: RangeEstimate) -> pl.DataFrame:
    boundary_km = ranges.get_boundary_km(ranges.periods["bearing"].to_numpy())
    return ranges.periods.filter(ranges.periods["range_km"] < boundary_km)


def _format_reason(station_id: str) -> pl.Expr:
    percent = (100 * 10 ** -pl.col("hour_surprise")).round(1)
    farthest_km, excess_db = pl.col("farthest_km"), pl.col("signal_excess_db")
    return pl.concat_str(
        pl.format(
            "station {} received about {}% of its reports for {} from {}",
            pl.lit(station_id),
            format_int(100 * pl.col("report_rate")),
            format_duration(DURATION_S),
            format_km(pl.col("range_km")),
        ),
        pl.when("inland").then(pl.lit(", far inland")),
        pl.format(
            "; reception this good was {}% likely",
            pl.when(percent < 0.1).then(pl.lit("under 0.1")).otherwise(percent.cast(pl.String)),
        ),
        pl.when(excess_db >= STRONG_SIGNAL_DB).then(
            pl.format("; its signal was {} dB above other distant vessels'", format_int(excess_db))
        ),
        pl.when(farthest_km > 0)
        .then(
            pl.format(
                "; the farthest other vessel on that bearing was at {}", format_km(farthest_km)
            )
        )
        .otherwise(pl.lit("; no other vessel was received on that bearing")),
        ignore_nulls=True,
    )
