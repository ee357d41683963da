"""The log odds that a reporting gap is a transponder switch-off.

A lost signal fades first, or coincides in position or time with other losses. A switch-off is
abrupt and isolated. Boosted trees model the interactions: where many gaps start abruptly, the
position is more informative and the reporting rate less.
"""

import numpy as np
import polars as pl

from seaken.audit.classifiers.trees import GAP_TREES_PATH, Classifier, negate_columns
from seaken.audit.features.neighbor_traffic import NeighborTraffic
from seaken.audit.features.track_samples import MOVING_KN, NOMINAL_INTERVAL_S
from seaken.audit.findings import DURATION_S

ABRUPT_RATIO = 1.4
LOG_ODDS_CORRECTION = pl.sum_horizontal(
    pl.col("transceiver").eq_missing("B") * -3.5,
    (pl.col("at_berth") & pl.col("small_craft")) * -2.5,
    pl.col("turned_back") * -2.5,
    (~pl.col("returned") & (DURATION_S > 6 * 3600)) * -1.0,
)
"""Effects that the simulators lack. The weights were chosen by inspecting real findings."""


def add_interval_features(gaps: pl.DataFrame, traffic: NeighborTraffic) -> pl.DataFrame:
    """Add the `GAP_CANDIDATES` columns that depend on the reporting interval of the whole input."""
    dataset_s = traffic.intervals_s
    nominal_s = {moving: max(NOMINAL_INTERVAL_S[moving], dataset_s[moving]) for moving in dataset_s}

    def get_nominal_s(moving: pl.Expr) -> pl.Expr:
        return pl.when(moving).then(nominal_s[True]).otherwise(nominal_s[False])

    fade_ratio = pl.col("fade_out_ratio")
    losses = traffic.uptime_gaps.filter("moving", pl.col("report_count") > 6, fade_ratio > 0)
    abrupt = losses.filter(
        fade_ratio < ABRUPT_RATIO, pl.col("interval_before_s") < ABRUPT_RATIO * nominal_s[True]
    )
    return gaps.with_columns(
        dataset_interval_s=max(dataset_s[True], 1.0),
        nominal_before_s=get_nominal_s(pl.col("moving") & ~pl.col("departing")),
        nominal_after_s=get_nominal_s(pl.col("end_speed_kn") >= MOVING_KN),
        periodic=pl.col("max_interval_s") < 1.25 * pl.col("mean_interval_s"),
        abrupt_fraction=(abrupt.height + 1) / (losses.height + 2),
    )


def score_gaps(candidates: pl.DataFrame, has_station: bool) -> pl.Series:
    """Return the log odds of a switch-off. A positive value is a finding."""
    log_odds = np.zeros(candidates.height)
    for returned in (False, True):
        rows = candidates["returned"] == returned
        classifier = build_gap_classifier(has_station, returned)
        log_odds[rows] = classifier.predict_log_odds(candidates.filter(rows))
    return candidates.select(LOG_ODDS_CORRECTION).to_series() + log_odds


def build_gap_classifier(has_station: bool, returned: bool) -> Classifier:
    """Map the feature names in the model file to columns of the gap table."""
    periodic, before_s = pl.col("periodic"), pl.col("interval_before_s")
    unconstrained = {"moving": "moving", "sharp": "abrupt_fraction"}
    monotonic = {
        "slow_before": -_clip_log(before_s / pl.col("nominal_before_s"), 2) * ~periodic,
        "under_pace": -_clip_log(before_s / pl.col("dataset_interval_s"), 0.7) * pl.col("moving"),
        "faded": -_clip_log(pl.col("fade_out_ratio"), 2),
        **negate_columns(habit="nearby_gap_count", share_here="loss_at_position"),
        **negate_columns(share_ahead="loss_ahead", share_then="loss_at_time"),
        **negate_columns(left_together="start_coincidence"),
    }
    if returned:
        nominal_s = pl.max_horizontal("nominal_after_s", pl.col("mean_interval_s") * periodic)
        monotonic |= {
            "slow_after": -_clip_log(pl.col("interval_after_s") / nominal_s, 2),
            "rose_slowly": -_clip_log(pl.col("fade_in_ratio"), 2),
            "lasted": _clip_log((DURATION_S - pl.col("hole_s")) / 1800, 1.5),
            "stayed": pl.col("continuity_after"),
            **negate_columns(back_together="end_coincidence"),
        }
    if has_station:
        monotonic |= negate_columns(
            share_shaded="loss_on_bearing", fell="fade_on_bearing", fell_anywhere="fade_overall"
        )
        unconstrained |= {
            "outward": "boundary_ratio_start",
            "reach_ratio": "reception_range_ratio",
            "held_beyond": "retained_beyond",
            "witnesses": "reference_count",
            "further_before": "own_range_ratio_before",
        }
    if has_station and returned:
        monotonic |= negate_columns(rose="recovery_on_bearing", rose_anywhere="recovery_overall")
        unconstrained |= {
            "outward_back": "boundary_ratio_end",
            "further_after": "own_range_ratio_after",
            "others_beyond": "others_range_ratio",
            "reach_held": "range_retention",
        }
    name = "silence" + ".station" * has_station + ".returned" * returned
    return Classifier(name, monotonic, unconstrained, GAP_TREES_PATH)


def _clip_log(ratio: pl.Expr, limit: float) -> pl.Expr:
    """Return log(`ratio`) clipped to [0, `limit`], or `limit` / 2 where it is undefined."""
    return ratio.log().clip(0, limit).fill_nan(None).fill_null(limit / 2)
