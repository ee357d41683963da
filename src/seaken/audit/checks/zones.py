"""`zone`: anchoring, drifting, loitering or fishing inside a user-defined area."""

import numpy as np
import polars as pl

from seaken.audit.features.track_samples import summarize_episodes
from seaken.audit.findings import DURATION_S, format_duration, to_findings
from seaken.behavior.activity.loitering import MAX_SPEED_KN
from seaken.geo.coastline import is_near_land

MIN_DURATION_S = 1500
MIN_TRANSIT_KN = 1.0
"""Slow motion with a lower net speed counts as loitering, however briefly it lasts."""
BERTH_KM = 0.5
"""A vessel classified as moored farther than this from land is not at a berth."""
_VERBS = {"drifting": "drifted", "fishing": "fished"}


def find_in_zones(samples: pl.DataFrame, crossings: pl.DataFrame) -> pl.DataFrame:
    """Return the findings within `crossings`. No finding spans two of them."""
    behavior, activity, observed_s = pl.col("behavior"), pl.col("activity"), pl.col("observed_s")
    is_slow = (pl.col("net_speed_kn") < MIN_TRANSIT_KN) & (pl.col("speed_kn") <= MAX_SPEED_KN)
    episodes = summarize_episodes(
        _gather_samples(samples, crossings.filter(DURATION_S >= MIN_DURATION_S)),
        behavior.is_in(["anchored", "moored"]) | (activity != "transit") | is_slow,
        3600,
        "crossing",
        zone=pl.first("zone"),
        behavior=behavior.cast(pl.String).mode().min(),
        activity=activity.drop_nulls().mode().min(),
        speed_kn=pl.median("speed_kn"),
    ).filter(observed_s >= MIN_DURATION_S)
    offshore = pl.Series(~is_near_land(BERTH_KM, episodes["lat"], episodes["lon"]))
    verb = activity.replace_strict(_VERBS, default="loitered", return_dtype=pl.String)
    reason = pl.format(
        '{} for {} inside zone "{}"',
        pl.when(behavior="underway")
        .then(pl.format("{} at {} kn", verb, pl.col("speed_kn").fill_null(0).round(1)))
        .otherwise(behavior.replace("unknown", "stationary")),
        format_duration(observed_s),
        "zone",
    )
    episodes = episodes.filter((behavior != "moored") | offshore)
    return to_findings("zone", episodes, observed_s / MIN_DURATION_S, reason)


def _gather_samples(samples: pl.DataFrame, crossings: pl.DataFrame) -> pl.DataFrame:
    """Return the samples during each crossing, with its `zone` and its index, `crossing`."""
    vessel = samples["vessel"].gather(samples["track"].search_sorted(crossings["track"])) * 2**33
    sort_key = samples["vessel"] * 2**33 + samples["time"].dt.epoch("s")
    first = np.searchsorted(sort_key, vessel + crossings["start"].dt.epoch("s"))
    stop = np.searchsorted(sort_key, vessel + crossings["end"].dt.epoch("s"), "right")
    rows = (
        crossings.select("zone", row=pl.int_ranges(pl.Series(first), pl.Series(stop)))
        .with_row_index("crossing")
        .explode("row")
        .drop_nulls("row")
    )
    return samples[rows["row"]].hstack(rows.drop("row"))
