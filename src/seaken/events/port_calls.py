"""Port calls: each vessel's consecutive stays at one port, from its anchorage to its departure.

A call depends only on its own vessel's episodes, so any partition of the vessels gives equal calls.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from seaken.ais.schema import TIME, VOYAGE_HISTORY, conform_to_schema
from seaken.events.gazetteer import find_nearest_ports, find_nearest_towns
from seaken.events.particulars import PARTICULARS, add_particulars, has_ship_type
from seaken.events.stays import ANCHORAGE, BERTH, is_near_quay, locate_stays
from seaken.events.steps import compute_hours
from seaken.events.zones import Zone
from seaken.geo.coastline import is_near_land
from seaken.geo.geodesy import compute_distance_km

PORT_CALLS = pl.Schema(
    {
        "mmsi": pl.Int64(),
        **PARTICULARS,
        "port": pl.String(),
        "unlocode": pl.String(),
        "terminal": pl.String(),
        "arrival": TIME,
        "berth_arrival": TIME,
        "departure": TIME,
        "duration_h": pl.Float64(),
        "wait_h": pl.Float64(),
        "berth_h": pl.Float64(),
        "shift_count": pl.Int64(),
        "arrival_observed": pl.Boolean(),
        "departure_observed": pl.Boolean(),
        "gap_h": pl.Float64(),
        "draught_in_m": pl.Float64(),
        "draught_out_m": pl.Float64(),
        "next_destination": pl.String(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "hull": pl.Int32(),
    }
)

VESSEL = ("mmsi", "hull")
MIN_STAY_H, MIN_FERRY_STAY_H = 0.25, 0.05
MIN_ANCHORED_CALL_H = 1.0
"""A call without a berth must last this long."""
MAX_UNOBSERVED_H = 12.0
"""A longer reporting gap between two stays ends a call."""
MAX_DETOUR_FACTOR, MAX_DETOUR_KM = 2.0, 10.0
"""Within a call, the path between two stays is at most the factor times the distance, plus this."""
SAME_BERTH_KM, ADJACENT_BERTH_KM, UNNAMED_PORT_KM, PORT_KM = 0.15, 2.0, 5.0, 40.0
APPROACH_KM, LONG_APPROACH_KM = 25.0, 130.0
"""The distance from an anchorage to the berth; the longer applies to a named port's anchorage."""
INSHORE_APPROACH_KM = 10.0
DRAUGHT_DELAY = pl.duration(hours=6)
"""Crews often enter the new draught and destination this long after they leave."""


def find_port_calls(
    episodes: pl.DataFrame,
    vessels: pl.DataFrame,
    voyage_history: pl.DataFrame | None = None,
    zones: Sequence[Zone] = (),
) -> pl.DataFrame:
    """Group stationary episodes into port calls.

    Args:
        episodes: All `EPISODES` of some vessels, best from `find_timed_episodes`.
        vessels: Their `VESSELS` rows.
        voyage_history: Their `VOYAGE_HISTORY`, for the draughts and the next destination.
        zones: The user's ports, terminals and anchorages.

    Returns:
        A `PORT_CALLS` table, sorted by vessel and time.
    """
    calls = summarize_calls(find_call_stays(episodes, vessels, zones))
    history = VOYAGE_HISTORY.to_frame() if voyage_history is None else voyage_history
    return conform_to_schema(_add_voyage_data(calls, history), PORT_CALLS)


def find_call_stays(
    episodes: pl.DataFrame, vessels: pl.DataFrame, zones: Sequence[Zone] = ()
) -> pl.DataFrame:
    """Return the stays that belong to a call, with its ID as `call`. See also `locate_stays`.

    `episode_index` is the stay's row in `episodes`.
    """
    previous_end = pl.col("end").shift().over(VESSEL)
    ordered = episodes.with_row_index("episode_index").sort(*VESSEL, "start", "end")
    ordered = ordered.with_columns(
        odometer_km=pl.col("distance_km").cum_sum().over(VESSEL),
        unobserved_h=compute_hours(previous_end, "start").fill_null(0).cum_sum().over(VESSEL),
    )
    ordered = _add_cut_positions(ordered)
    stays = add_particulars(
        ordered.filter(pl.col("behavior").is_in(["anchored", "moored"])), vessels
    )
    is_ferry = has_ship_type("passenger", "high_speed") & (pl.col("behavior") == "moored")
    min_stay_h = pl.when(is_ferry).then(MIN_FERRY_STAY_H).otherwise(MIN_STAY_H)
    stays = locate_stays(stays.filter(pl.col("duration_h") >= min_stay_h), zones)
    is_at_bank = has_ship_type("towing") & pl.col("port").is_null()  # tows stop along canals
    stays = _assign_calls(stays.filter(pl.col("role").is_not_null(), ~is_at_bank))
    has_berth = (pl.col("role") == BERTH).any()
    is_anchored_call = pl.col("port").is_not_null().any() & (
        pl.col("duration_h").sum() >= MIN_ANCHORED_CALL_H
    )
    stays = stays.filter((has_berth | is_anchored_call).over("call"))
    return _name_unlisted_ports(_mark_cut_approaches(stays))


def summarize_calls(stays: pl.DataFrame) -> pl.DataFrame:
    """Aggregate the result of `find_call_stays` to one row per `call`."""
    at_berth = pl.col("role") == BERTH
    duration_h, last_berth = (
        pl.col("duration_h"),
        pl.when(at_berth).then("start").max().over("call"),
    )
    is_shift = (
        at_berth & (at_berth.cum_sum().over("call") > 1) & (pl.col("from_berth_km") > SAME_BERTH_KM)
    )
    rank = duration_h + 1e6 * at_berth + 1e5 * pl.col("port").is_not_null()
    calls = (
        stays.with_columns(
            is_waiting=~at_berth & (pl.col("start") < last_berth).fill_null(True),
            is_shift=is_shift,
            rank=rank,
        )
        .group_by("call", maintain_order=True)
        .agg(
            pl.first(*VESSEL, *PARTICULARS),
            pl.col("port", "unlocode", "lat", "lon").get(pl.col("rank").arg_max()),
            terminal=pl.col("zone").filter(at_berth).drop_nulls().first(),
            arrival=pl.first("start"),
            berth_arrival=pl.col("start").filter(at_berth).first(),
            departure=pl.last("end"),
            wait_h=(duration_h * pl.col("is_waiting")).sum(),
            berth_h=(duration_h * at_berth).sum(),
            shift_count=pl.sum("is_shift"),
            arrival_observed=pl.first("start_observed"),
            departure_observed=pl.last("end_observed") & ~pl.last("is_left_inbound"),
            approach_observed=~pl.first("is_reached_inshore"),
            gap_h=pl.sum("gap_h") + pl.last("unobserved_h") - pl.first("unobserved_h"),
        )
    )
    is_wait_known = pl.col("arrival_observed") | (pl.col("wait_h") > 0)
    return calls.with_columns(
        port=pl.col("port").fill_null(_format_unnamed_port()),
        duration_h=compute_hours("arrival", "departure"),
        wait_h=pl.when(is_wait_known).then("wait_h"),
    ).with_columns(
        pl.col("duration_h", "wait_h", "berth_h", "gap_h").round(6).round(2),
        pl.col("lat", "lon").round(5),
    )


def _name_unlisted_ports(stays: pl.DataFrame) -> pl.DataFrame:
    """Give the nearest town as the `port` of each berth that has none."""
    unnamed = stays.with_row_index().filter(pl.col("port").is_null(), role=BERTH)
    towns = find_nearest_towns(unnamed["lat"].to_numpy(), unnamed["lon"].to_numpy())
    return stays.with_columns(stays["port"].clone().scatter(unnamed["index"], towns))


def _add_cut_positions(episodes: pl.DataFrame) -> pl.DataFrame:
    """Add where the data begins in the passage before each episode, and ends in the one after."""
    columns = {}
    for side, flag, step in (("first", "start_observed", 1), ("last", "end_observed", -1)):
        is_cut = pl.col(flag) & ((pl.col("behavior") == "underway") & ~pl.col(flag)).shift(step)
        for axis in ("lat", "lon"):
            name = f"{side}_{axis}"
            source = pl.col(name if name in episodes.columns else axis)
            columns[f"cut_{name}"] = pl.when(is_cut).then(source.shift(step))
    return episodes.with_columns(**columns)


def _mark_cut_approaches(stays: pl.DataFrame) -> pl.DataFrame:
    """Flag the stays whose approach is partly outside the data.

    - `is_reached_inshore`: the vessel was first received near land, so it may have waited before;
    - `is_left_inbound`: the data ends on the way in from this anchorage, so the call goes on.
    """
    is_reached_inshore, is_left_inbound = np.zeros((2, len(stays)), bool)
    has_start = stays["cut_first_lat"].is_not_null().to_numpy()
    start = stays.filter(has_start)
    is_reached_inshore[has_start] = is_near_land(
        INSHORE_APPROACH_KM, start["cut_first_lat"], start["cut_first_lon"]
    )
    has_end = (
        stays.select(
            pl.col("cut_last_lat").is_not_null() & (pl.col("role") == ANCHORAGE).all().over("call")
        )
        .to_series()
        .to_numpy()
    )
    end = stays.filter(has_end)
    anchor, last = (
        (end[f"{prefix}lat"].to_numpy(), end[f"{prefix}lon"].to_numpy())
        for prefix in ("", "cut_last_")
    )
    is_nearer = find_nearest_ports(*last)["port_km"] < find_nearest_ports(*anchor)["port_km"]
    is_left_inbound[has_end] = is_nearer.to_numpy() | is_near_quay(*last)
    return stays.with_columns(
        is_reached_inshore=is_reached_inshore, is_left_inbound=is_left_inbound
    )


def _assign_calls(stays: pl.DataFrame) -> pl.DataFrame:
    """Add `call`, and `from_berth_km`: the distance from the vessel's previous berth."""
    at_berth = pl.col("role") == BERTH

    def get_previous_berth(name: str) -> pl.Expr:
        return pl.when(at_berth).then(name).shift().forward_fill().over(VESSEL)

    stays = stays.with_columns(
        from_stay_km=_measure_km(stays, pl.col("lat", "lon").shift().over(VESSEL)),
        from_berth_km=_measure_km(stays, *map(get_previous_berth, ("lat", "lon"))),
    )
    from_stay_km, from_berth_km = pl.col("from_stay_km"), pl.col("from_berth_km")
    is_direct = (
        pl.col("odometer_km").diff() <= MAX_DETOUR_FACTOR * from_stay_km + MAX_DETOUR_KM
    ) & (pl.col("unobserved_h").diff() <= MAX_UNOBSERVED_H)
    port, previous_port = pl.col("port"), get_previous_berth("port")
    port_size_km = (
        pl.when(port.is_null() | previous_port.is_null())
        .then(UNNAMED_PORT_KM)
        .when(port == previous_port)
        .then(PORT_KM)
        .otherwise(ADJACENT_BERTH_KM)
    )
    is_same_port = (from_berth_km <= port_size_km).fill_null(False)
    approach_km = pl.when(port.shift().is_null()).then(APPROACH_KM).otherwise(LONG_APPROACH_KM)
    is_near = (
        pl.when(at_berth & at_berth.shift())
        .then(is_same_port)
        .when(at_berth)
        .then(from_stay_km <= approach_km)
        .when(at_berth.shift())
        .then(
            from_stay_km <= pl.when(port == port.shift()).then(PORT_KM).otherwise(UNNAMED_PORT_KM)
        )
        .otherwise(from_stay_km <= pl.when(port.is_null()).then(UNNAMED_PORT_KM).otherwise(PORT_KM))
    )
    stays = stays.with_columns(
        is_linked=(is_direct & is_near).fill_null(False), is_same_port=is_same_port
    )
    # An anchorage between the berths of two ports belongs to the second.
    is_linked = pl.col("is_linked")
    changes_port = pl.when(at_berth).then(~pl.col("is_same_port")).backward_fill().over("chain")
    leaves_port = (pl.col("role") == ANCHORAGE) & at_berth.shift() & changes_port
    stays = stays.with_columns(chain=(~is_linked).cum_sum())
    call = (~is_linked | leaves_port.fill_null(False)).cum_sum()
    return stays.with_columns(call=call).drop("chain", "is_linked", "is_same_port", "from_stay_km")


def _measure_km(stays: pl.DataFrame, *origin: pl.Expr) -> pl.Series:
    """Return each stay's distance from the latitude and longitude that `origin` selects."""
    coordinates = (*stays.select(origin), stays["lat"], stays["lon"])
    distance_km = compute_distance_km(*(column.to_numpy() for column in coordinates))
    return pl.Series(np.asarray(distance_km), nan_to_null=True)


def _format_unnamed_port() -> pl.Expr:
    def format_coordinate(name: str, positive: str, negative: str) -> pl.Expr:
        hemisphere = pl.when(pl.col(name) < 0).then(pl.lit(negative)).otherwise(pl.lit(positive))
        return pl.format("{}{}", pl.col(name).abs().round(1), hemisphere)

    lat, lon = format_coordinate("lat", "N", "S"), format_coordinate("lon", "E", "W")
    return pl.format("unnamed {} {}", lat, lon)


def _add_voyage_data(calls: pl.DataFrame, history: pl.DataFrame) -> pl.DataFrame:
    """Add the draught on arrival, and the draught and destination after departure."""

    def look_up_value(column: str, times: pl.Expr) -> pl.Series:
        """Return the last value up to `times` or, without one, the first within the call."""
        values = history.select("mmsi", "time", column).drop_nulls().sort("time", column)
        if column == "draught_m":
            values = values.filter(pl.col(column) > 0)
        queries = calls.select("mmsi", "departure", time=times).with_row_index().sort("time")
        earlier, later = (
            queries.join_asof(
                values,
                on="time",
                by="mmsi",
                strategy=strategy,
                coalesce=False,
                check_sortedness=False,
            ).sort("index")
            for strategy in ("backward", "forward")
        )
        within_call = pl.when(pl.col("time_right") <= pl.col("departure")).then(column)
        return earlier[column].fill_null(later.select(within_call).to_series())

    next_arrival = pl.col("arrival").shift(-1).over(VESSEL)
    after_departure = pl.min_horizontal(pl.col("departure") + DRAUGHT_DELAY, next_arrival)
    return calls.with_columns(
        draught_in_m=look_up_value("draught_m", pl.coalesce("berth_arrival", "arrival")),
        draught_out_m=look_up_value("draught_m", after_departure),
        next_destination=look_up_value("destination", after_departure),
    )
