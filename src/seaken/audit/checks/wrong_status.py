"""`wrong_status`: the reported navigational status contradicts the motion for a long time."""

import polars as pl

from seaken.audit.features.track_samples import MOVING_KN, summarize_episodes
from seaken.audit.findings import format_duration, format_km, to_findings
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE

AT_REST = {1: "at anchor", 5: "moored", 6: "aground"}
UNDER_WAY = {0: "under way using engine", 8: "under way sailing"}

MIN_DISTANCE_KM = 2.5
MIN_MOVING_S = 900
"""The threshold for a status that is wrong from the start of the track and never corrected."""
MANEUVER_S = 2700
"""Crews change the status up to this long before arrival or after departure."""
MIN_STATIONARY_S, STATIONARY_KN = 7200, 0.5
STATIONARY_WEIGHT = 0.15
"""The default status at a berth is so common that it ranks low."""

_OCCURRENCE = "mmsi", "start", "end", "lat", "lon", "observed_s"
_OBSERVED_S = pl.col("observed_s")


def find_wrong_status(samples: pl.DataFrame) -> pl.DataFrame:
    """Return one finding per MMSI, which spans its occurrences and describes the strongest."""
    samples = samples.filter(pl.col("status").is_in([*AT_REST, *UNDER_WAY]).any().over("vessel"))
    vessels = (
        pl.concat(
            [_find_moving_at_rest(samples), _find_stationary_under_way(samples)],
            how="vertical_relaxed",
        )
        .sort("evidence", "start", descending=[True, False])
        .group_by("mmsi")
        .agg(
            pl.first("lat", "lon", "evidence", "reason"),
            pl.min("start"),
            pl.max("end"),
            pl.sum("observed_s"),
            strongest_start=pl.first("start"),
            occurrence_count=pl.len(),
        )
    )
    repeated = pl.format(
        "{}, from {} UTC; the status was wrong {} times, for {} in total",
        "reason",
        pl.col("strongest_start").dt.strftime("%Y-%m-%d %H:%M"),
        "occurrence_count",
        format_duration(_OBSERVED_S),
    )
    reason = pl.when(occurrence_count=1).then("reason").otherwise(repeated)
    return to_findings("wrong_status", vessels, pl.col("evidence"), reason)


def _find_moving_at_rest(samples: pl.DataFrame) -> pl.DataFrame:
    moving = (pl.col("behavior") == "underway") & (pl.col("speed_kn") >= MOVING_KN)
    wrong = moving & pl.col("status").is_in(list(AT_REST))
    same_track = pl.col("track").diff() == 0
    marked = samples.with_columns(
        _OBSERVED_S * wrong.shift().fill_null(False),
        mid_track=(pl.col("track").diff(2) == 0).fill_null(False),
        corrected=(same_track & (pl.col("status").diff() != 0)).shift(-1).fill_null(False),
    )
    min_s = pl.when("near_stop").then(MANEUVER_S).otherwise(MIN_MOVING_S)
    passages = summarize_episodes(
        marked,
        wrong,
        3600,
        "status",
        status=pl.first("status"),
        speed_kn=pl.median("speed_kn"),
        near_stop=pl.first("mid_track") | pl.last("corrected"),
    ).filter(min_s <= _OBSERVED_S, pl.col("extent_km") >= MIN_DISTANCE_KM)
    km = pl.col("speed_kn") * KM_PER_NAUTICAL_MILE * _OBSERVED_S / 3600
    reason = pl.format(
        'reported "{}" while moving {} at {} kn for {}',
        pl.col("status").replace_strict(AT_REST, return_dtype=pl.String),
        format_km(km),
        pl.col("speed_kn").round(1),
        format_duration(_OBSERVED_S),
    )
    return passages.select(*_OCCURRENCE, evidence=(km / MIN_DISTANCE_KM).sqrt(), reason=reason)


def _find_stationary_under_way(samples: pl.DataFrame) -> pl.DataFrame:
    stationary = pl.col("behavior").is_in(["anchored", "moored"]) & (pl.col("speed_kn") < MOVING_KN)
    episodes = summarize_episodes(
        samples.with_columns(run=(pl.col("status").diff() != 0).fill_null(False).cum_sum()),
        stationary & pl.col("status").is_in(list(UNDER_WAY)),
        6 * 3600,
        "status",
        "run",
        "behavior_episode",
        status=pl.first("status"),
        speed_kn=pl.median("speed_kn"),
        behavior=pl.first("behavior"),
    ).filter(
        _OBSERVED_S >= MIN_STATIONARY_S,
        pl.col("sample_count") >= 6,
        pl.col("speed_kn") < STATIONARY_KN,
        pl.col("extent_km") < 1.5,
    )
    reason = pl.format(
        'reported "{}" while {} for {}',
        pl.col("status").replace_strict(UNDER_WAY, return_dtype=pl.String),
        "behavior",
        format_duration(_OBSERVED_S),
    )
    evidence = STATIONARY_WEIGHT * (1 + (_OBSERVED_S / MIN_STATIONARY_S).log(2))
    return episodes.select(*_OCCURRENCE, evidence=evidence, reason=reason)
