"""`silence`: a reporting gap of a vessel that was inside coverage."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from seaken.ais.codes import SHIP_TYPES
from seaken.audit.classifiers.switch_off import add_interval_features, score_gaps
from seaken.audit.coverage.range_estimate import RangeEstimate
from seaken.audit.coverage.reception_periods import PERIOD_SLOTS
from seaken.audit.features.adjacent_vessels import add_adjacent_vessels
from seaken.audit.features.gap_coverage import add_gap_coverage
from seaken.audit.features.gap_schema import GAP_CANDIDATES, cast_gaps
from seaken.audit.features.neighbor_traffic import NeighborTraffic, extrapolate_positions
from seaken.audit.features.track_samples import SLOT_S, get_slot_index
from seaken.audit.findings import DURATION_S, format_duration, format_int, format_km, to_findings
from seaken.behavior.activity.loitering import WORKING_TYPES
from seaken.events.particulars import is_daughter_craft
from seaken.geo.coastline import is_near_land
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, compute_distance_km

MIN_DURATION_S = 1795
MIN_INTERRUPTED_S = 2 * 3600
"""The reception time that a gap needs if a hole begins within `MIN_DURATION_S` of its start."""
DOWNSAMPLING_PENALTY = (90, 180, 300), (0.0, 2.5, 3.0)
"""Log odds by the input's reporting interval. Downsampling hides the fading before a gap."""
MIN_REPORTS = 6
MAX_INTERVAL_RATIO = 2.5
"""An irregular interval above this multiple of the nominal one indicates marginal coverage."""
MAX_RETURN_S = 12 * 3600
"""After a longer gap, the next position does not constrain the route."""
AHEAD_S = 1200
HARBOR_KM, BERTHING_KN = 1.0, 5.0
MERCHANT_TYPES = (70, 89)
"""Cargo ships and tankers, unlike other vessels, keep transmitting in port."""
BERTH_WEIGHT = 0.15
"""A gap at a berth conceals no movement, so it ranks low. So does one of a ship's own boat."""
ALONGSIDE_WEIGHT = 8.0
"""A gap that starts alongside another ship can conceal a transfer, so it ranks high."""
SERVICE_TYPES = tuple(set(WORKING_TYPES) - set(SHIP_TYPES["fishing"]))
"""Craft that go alongside ships as their work or for leisure."""
EXPLAINED = (pl.col("loss_ahead") >= 0.8) | (pl.col("loss_at_time") >= 0.5)
"""A radio shadow or an outage explains a gap, however abruptly it starts."""


def find_switch_offs(
    gaps: pl.DataFrame,
    traffic: NeighborTraffic,
    vessels: pl.DataFrame,
    now: pl.Expr,
    estimates: Sequence[RangeEstimate],
    log_odds_threshold: float,
) -> pl.DataFrame:
    """Find the switch-offs among `gaps`, using the range estimate of each audited station.

    `log_odds_threshold` applies only to `returned` gaps: the other forests include their own.
    """
    candidates = build_gap_candidates(gaps, traffic, vessels, now)
    switch_offs = pl.concat(
        _select_switch_offs(rows, traffic, ranges, log_odds_threshold)
        for rows, ranges in _split_by_station(candidates, estimates)
    )
    particulars = vessels.select("mmsi", "vessel_id", "name", "ship_type")
    switch_offs = (
        add_adjacent_vessels(switch_offs, traffic.presence)
        .join(particulars, on="mmsi", how="left")
        .join(particulars.select(pl.all().name.prefix("other_")), on="other_mmsi", how="left")
    )
    is_service_craft = pl.any_horizontal(
        is_daughter_craft(pl.col(f"{prefix}mmsi"))
        | pl.col(f"{prefix}ship_type").is_in(SERVICE_TYPES)
        for prefix in ("", "other_")
    )
    weight = (
        pl.when(pl.col("at_berth") | is_daughter_craft(pl.col("mmsi")))
        .then(BERTH_WEIGHT)
        .when(pl.col("other_mmsi").is_not_null() & ~is_service_craft.fill_null(False))
        .then(ALONGSIDE_WEIGHT)
        .otherwise(1)
    )
    evidence = (1 + pl.col("log_odds") / 2) * weight
    return to_findings("silence", switch_offs, evidence, _format_reason())


def _split_by_station(
    candidates: pl.DataFrame, estimates: Sequence[RangeEstimate]
) -> Iterator[tuple[pl.DataFrame, RangeEstimate | None]]:
    """Assign each gap to the station that received the vessel best at its start, if any did."""
    best_index = pl.lit(None, pl.Int32)
    if estimates:
        periods = pl.concat(
            ranges.periods.select("mmsi", "period", "report_count", "range_km", index=index)
            for index, ranges in enumerate(estimates)
        )
        best = periods.sort(-pl.col("report_count").cast(pl.Int64), "range_km").unique(
            ["mmsi", "period"], keep="first"
        )
        keys = candidates.select("mmsi", period=get_slot_index("start") // PERIOD_SLOTS)
        matched = keys.join(best, on=["mmsi", "period"], how="left", maintain_order="left")
        best_index = pl.lit(matched["index"])
    yield candidates.filter(best_index.is_null()), None
    for index, ranges in enumerate(estimates):
        yield candidates.filter(best_index == index), ranges


def _select_switch_offs(
    candidates: pl.DataFrame,
    traffic: NeighborTraffic,
    ranges: RangeEstimate | None,
    log_odds_threshold: float,
) -> pl.DataFrame:
    features = candidates if ranges is None else add_gap_coverage(candidates, traffic, ranges)
    penalty = np.interp(candidates["dataset_interval_s"].to_numpy(), *DOWNSAMPLING_PENALTY)
    scored = candidates.with_columns(log_odds=score_gaps(features, ranges is not None) - penalty)
    switch_offs = scored.filter(pl.col("log_odds") > log_odds_threshold * pl.col("returned"))
    if ranges is not None or switch_offs.is_empty():
        return switch_offs
    lat, lon = switch_offs.select("ahead_lat", "ahead_lon").to_numpy().T
    inside = pl.Series(traffic.is_surrounded(lat, lon))
    return switch_offs.filter(pl.col("continued") | ~pl.col("moving") | inside)


def build_gap_candidates(
    gaps: pl.DataFrame, traffic: NeighborTraffic, vessels: pl.DataFrame, now: pl.Expr
) -> pl.DataFrame:
    """Return the gaps that no fixed rule explains, with their features. Open gaps end at `now`."""
    gaps = add_interval_features(gaps, traffic)
    gaps = gaps.with_columns(pl.col("end").fill_null(now), open=pl.col("end").is_null())
    slots = gaps.select(get_slot_index("start"), get_slot_index("end") + 1)
    active_s = pl.Series(traffic.count_active_slots(*slots) * SLOT_S)
    hole_s, uninterrupted_s = (pl.Series(each * SLOT_S) for each in traffic.measure_holes(*slots))
    gaps = gaps.with_columns(hole_s=hole_s).filter(
        pl.max_horizontal(MIN_DURATION_S, 3 * pl.col("max_interval_s")) < DURATION_S,
        active_s >= MIN_DURATION_S - SLOT_S,
        (uninterrupted_s >= MIN_DURATION_S - SLOT_S) | (active_s >= MIN_INTERRUPTED_S),
        pl.col("report_count") >= MIN_REPORTS,
        (pl.col("mean_interval_s") < MAX_INTERVAL_RATIO * pl.col("nominal_before_s"))
        | pl.col("periodic"),
    )
    gaps = gaps.join(vessels.select("mmsi", "ship_type"), on="mmsi", how="left")
    gaps = _add_motion_features(gaps).filter(~pl.col("port_call"))
    gaps = gaps.with_columns(
        loss_at_position=traffic.compute_loss_at_position(gaps),
        loss_ahead=traffic.compute_loss_ahead(gaps),
        loss_at_time=traffic.compute_loss_at_time(gaps),
        start_coincidence=traffic.compute_coincidence(gaps, "start"),
        end_coincidence=traffic.compute_coincidence(gaps, "end"),
        small_craft=pl.col("ship_type").is_in(WORKING_TYPES).fill_null(False),
    ).filter(~EXPLAINED)
    return cast_gaps(gaps, GAP_CANDIDATES)


def _add_motion_features(gaps: pl.DataFrame) -> pl.DataFrame:
    lat, lon, end_lat, end_lon = gaps.select("lat", "lon", "end_lat", "end_lon").to_numpy().T
    speed_kn = pl.col("speed_kn").fill_null(0)
    speed_km_s = speed_kn * KM_PER_NAUTICAL_MILE / 3600
    ahead_lat, ahead_lon = extrapolate_positions(gaps, AHEAD_S)
    returned, inshore = ~pl.col("open") & (DURATION_S < MAX_RETURN_S), pl.col("inshore")
    moving, km = pl.col("moving"), pl.col("displacement_km")
    berthed = (speed_kn < BERTHING_KN) & pl.col("arriving") & (km < 3 * HARBOR_KM)
    merchant = pl.col("ship_type").is_between(*MERCHANT_TYPES).fill_null(False)
    return gaps.with_columns(
        ahead_lat=ahead_lat,
        ahead_lon=ahead_lon,
        displacement_km=compute_distance_km(lat, lon, end_lat, end_lon),
        inshore=is_near_land(HARBOR_KM, lat, lon) | is_near_land(HARBOR_KM, ahead_lat, ahead_lon),
    ).with_columns(
        returned=returned,
        continued=returned & (km > 0.5 * speed_km_s * DURATION_S),
        turned_back=returned & moving & (km < speed_km_s * AHEAD_S) & (DURATION_S > 3 * AHEAD_S),
        at_berth=inshore & ~moving,
        port_call=inshore & (~returned | (berthed & ~merchant)),
    )


def _format_reason() -> pl.Expr:
    behavior = pl.col("behavior").cast(pl.String)
    state = behavior.replace({"underway": "moving slowly", "unknown": "stationary"})
    speed = pl.format("moving at {} kn", format_int(pl.col("speed_kn")))
    km, hole_s = pl.col("displacement_km"), pl.col("hole_s")
    other_id = pl.coalesce("other_vessel_id", pl.col("other_mmsi").cast(pl.String))
    other = pl.format("{} ({})", "other_name", other_id).fill_null(other_id)
    return pl.concat_str(
        pl.format("no reports for {}", format_duration(DURATION_S)),
        pl.when(hole_s > 0).then(
            pl.format(" (no vessel was received for {} of that)", format_duration(hole_s))
        ),
        pl.format(
            ", after reporting every {} while {}",
            format_duration(pl.col("mean_interval_s")),
            pl.when("moving").then(speed).otherwise(state),
        ),
        pl.format(" {} m from {}", format_int(pl.col("separation_m")), other),
        pl.when("open")
        .then(pl.lit("; not received since"))
        .when(km > 1)
        .then(pl.format("; next received {} away", format_km(km))),
        pl.when(is_daughter_craft(pl.col("mmsi"))).then(pl.lit("; it is a ship's own boat")),
        pl.format(
            "; {}% of the nearest vessels were still received when it stopped reporting",
            format_int(100 * (1 - pl.col("loss_at_time"))),
        ),
        ignore_nulls=True,
    )
