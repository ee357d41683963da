"""The schema of the gap table, which has one row per reporting gap, at each of its three stages."""

import polars as pl

from seaken.ais.schema import REPORTS, TIME
from seaken.behavior.model import BEHAVIORS

_FLOAT, _FLAG = pl.Float64(), pl.Boolean()

GAPS: dict[str, pl.DataType] = {
    # The last sample before the gap, and the first after it (null if there is none).
    **{name: REPORTS[name] for name in ("mmsi", "lat", "lon", "cog", "transceiver")},
    **{f"end_{name}": REPORTS[name] for name in ("lat", "lon", "cog")},
    **dict.fromkeys(("start", "end"), TIME),
    **dict.fromkeys(("speed_kn", "end_speed_kn"), _FLOAT),
    "behavior": pl.Enum(BEHAVIORS),
    "moving": _FLAG,
    # The last six samples before the gap.
    "arriving": _FLAG,  # any of them was moving
    "departing": _FLAG,  # any of them was stationary
    "report_count": pl.Int64(),
    "mean_interval_s": _FLOAT,
    "max_interval_s": pl.Int64(),
    # The mean interval of 30 minutes on each side, up to another gap or a change of `moving`.
    **dict.fromkeys(("interval_before_s", "interval_after_s"), _FLOAT),
    # The mean interval of 10 minutes on each side / the shortest interval within an hour.
    **dict.fromkeys(("fade_out_ratio", "fade_in_ratio"), _FLOAT),
    "continuity_after": _FLOAT,  # fraction of the next 30 minutes that precedes another gap
    "nearby_gap_count": pl.Int64(),  # the vessel's other gaps within 6 h or in the same cell
}
"""Returned by `find_gaps`: features of the vessel's own track."""

GAP_CANDIDATES = GAPS | {
    # `add_interval_features`
    "dataset_interval_s": _FLOAT,  # typical interval of all moving vessels in the input
    **dict.fromkeys(("nominal_before_s", "nominal_after_s"), _FLOAT),  # at full reception
    "periodic": _FLAG,  # the reporting interval is nearly constant
    "abrupt_fraction": _FLOAT,  # of all moving vessels' gaps, those that start without fading
    # `_add_motion_features`
    **dict.fromkeys(("ahead_lat", "ahead_lon"), _FLOAT),  # dead-reckoned 20 minutes ahead
    "displacement_km": _FLOAT,
    "returned": _FLAG,  # the gap ended within 12 h
    "continued": _FLAG,  # and the vessel made good over half of its dead-reckoned distance
    **dict.fromkeys(("turned_back", "at_berth"), _FLAG),
    # `build_gap_candidates`; the last five come from `NeighborTraffic`
    "open": _FLAG,  # no report follows, so `end` is the time of the audit
    "hole_s": _FLOAT,  # the part of the gap in which no vessel at all was received
    "small_craft": _FLAG,
    **dict.fromkeys(("loss_at_position", "loss_ahead", "loss_at_time"), _FLOAT),
    **dict.fromkeys(("start_coincidence", "end_coincidence"), _FLOAT),
}
"""Returned by `build_gap_candidates`. `end` is never null."""

STATION_GAP_CANDIDATES = GAP_CANDIDATES | {
    # `add_gap_coverage`. "Others" are the other vessels that the station received.
    **dict.fromkeys(("boundary_ratio_start", "boundary_ratio_end"), _FLOAT),  # range / boundary
    "reception_range_ratio": _FLOAT,  # reception range on the bearing after `start` / own range
    "range_retention": _FLOAT,  # others' range on the bearing: during the gap / around it
    "others_range_ratio": _FLOAT,  # others' range on any bearing during the gap / own range
    **dict.fromkeys(("own_range_ratio_before", "own_range_ratio_after"), _FLOAT),
    "loss_on_bearing": _FLOAT,  # `loss_ahead` in log-polar coordinates around the station
    # `_SignalChange` forward from `start`, and its first two fields backward from `end`
    **dict.fromkeys(("fade_on_bearing", "fade_overall", "retained_beyond"), _FLOAT),
    **dict.fromkeys(("reference_count", "recovery_on_bearing", "recovery_overall"), _FLOAT),
}
"""Returned by `add_gap_coverage`."""


def cast_gaps(gaps: pl.DataFrame, schema: dict[str, pl.DataType]) -> pl.DataFrame:
    """Select and cast the columns of `schema`. A missing column is an error."""
    return gaps.select(*schema).cast(pl.Schema(schema))
