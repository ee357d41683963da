"""`station_outage`: an abrupt drop in the reception of near vessels, or a long time with none."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.ais.schema import TIME
from seaken.audit.features.track_samples import MOVING_KN, SLOT_S
from seaken.audit.findings import (
    DURATION_S,
    drop_overlaps,
    format_duration,
    format_int,
    to_findings,
)
from seaken.geo.station import Station
from seaken.propagation.link_budget import compute_radio_horizon_km

MIN_VESSELS = 3
DROP_RATIO, LEAD_SLOTS = 0.3, 3
"""An outage starts when the reception level falls below this fraction of its preceding mean."""
MIN_DURATION_S = 600
MIN_RETURNING_FRACTION = 0.3
MIN_HOLE_S, CERTAIN_HOLE_S = 2 * 3600, 24 * 3600
MIN_MISSED_ARRIVALS = 10
"""A hole is an outage if this many vessels would have entered coverage at the usual rate."""
QUIET_HOLE_RATIO = 2.0
"""Under `CERTAIN_HOLE_S`, it must also be this much longer than the log's usual quiet periods."""

_OUTAGES = pl.Schema({"start": TIME, "end": TIME, "before": pl.Int64(), "during": pl.Int64()})


def find_outages(
    receptions: pl.DataFrame, station: Station, now_slot: int, is_sparse: bool = False
) -> pl.DataFrame:
    """Find a station's outages. If reports are further apart than a slot, only the long ones."""
    drops = _OUTAGES.to_frame() if is_sparse else _find_abrupt_drops(receptions, station, now_slot)
    holes = drop_overlaps(_find_long_holes(receptions, now_slot), drops.with_columns(mmsi=0))
    drop_reason = pl.format(
        "for {} station {} received {} of the {} near vessels that it had been receiving",
        format_duration(DURATION_S),
        pl.lit(station.id),
        pl.when(during=0).then(pl.lit("none")).otherwise(pl.format("only {}", "during")),
        "before",
    )
    hole_reason = pl.format(
        "for {} station {} received nothing; at its usual rate, {} vessels would have arrived",
        format_duration(DURATION_S),
        pl.lit(station.id),
        format_int(pl.col("missed_count")),
    )
    drop_evidence = (DURATION_S / MIN_DURATION_S * pl.col("before") / MIN_VESSELS).sqrt()
    hole_evidence = pl.col("missed_count") / MIN_MISSED_ARRIVALS
    site = {"mmsi": None, "lat": station.lat, "lon": station.lon}
    return pl.concat(
        to_findings("station_outage", outages.with_columns(**site), evidence, reason)
        for outages, evidence, reason in (
            (drops, drop_evidence, drop_reason),
            (holes, hole_evidence, hole_reason),
        )
    )


def _find_long_holes(receptions: pl.DataFrame, now_slot: int) -> pl.DataFrame:
    """Return the times with no reception that light traffic does not explain. `mmsi` is 0."""
    now = pl.lit(datetime.fromtimestamp(now_slot * SLOT_S, UTC), TIME)
    slots = receptions.group_by("slot").agg(pl.min("first_time"), pl.max("time")).sort("slot")
    holes = slots.select(mmsi=0, start="time", end=pl.col("first_time").shift(-1).fill_null(now))
    holes = holes.filter(DURATION_S >= MIN_HOLE_S).with_columns(hole_s=DURATION_S)
    hole_s = pl.col("hole_s")
    is_arrival = (pl.col("mmsi").diff() != 0) | (pl.col("slot").diff() > MIN_HOLE_S / SLOT_S)
    arrival_count = receptions.select(is_arrival.sum()).item()
    active_s = (now_slot + 1 - slots["slot"][0]) * SLOT_S - holes["hole_s"].sum()
    quiet_s = pl.when(pl.len() > 3).then(hole_s.top_k(4).min()).otherwise(0)
    return holes.with_columns(
        missed_count=hole_s * arrival_count / max(active_s, MIN_HOLE_S)
    ).filter(
        pl.col("missed_count") >= MIN_MISSED_ARRIVALS,
        (hole_s >= QUIET_HOLE_RATIO * quiet_s) | (hole_s >= CERTAIN_HOLE_S),
    )


def _find_abrupt_drops(receptions: pl.DataFrame, station: Station, now_slot: int) -> pl.DataFrame:
    """Find abrupt drops in the reception level. A fall in traffic, by contrast, is gradual.

    The level is in vessels: each contributes its report count in a slot divided by its own median.
    Distant vessels are excluded, because the end of a duct removes them all at once.
    """
    near_km = max(compute_radio_horizon_km(station), np.median(receptions["range_km"].to_numpy()))
    median_count = pl.median("report_count").over("mmsi", pl.col("sog") >= MOVING_KN)
    near = (
        receptions.filter(pl.col("range_km") <= near_km)
        .with_columns(strength=(pl.col("report_count") / median_count).clip(upper_bound=1))
        .sort("slot")
    )
    first = int(near["slot"][0])
    drops = _find_drops(np.bincount(near["slot"] - first, near["strength"], now_slot + 1 - first))
    rows = [_measure_outage(near, first + low, first + high, now_slot) for low, high in drops]
    outages = pl.DataFrame([row for row in rows if row], _OUTAGES, orient="row")
    return outages.filter(DURATION_S >= MIN_DURATION_S)


def _find_drops(level: NDArray) -> Iterator[tuple[int, int]]:
    """Yield the half-open slot range of each drop in `level`."""
    padded = np.pad(level, (LEAD_SLOTS + 1, 0))
    before = np.lib.stride_tricks.sliding_window_view(padded, LEAD_SLOTS)[: len(level)].mean(1)
    rises = (DROP_RATIO * level > before + DROP_RATIO) | ((level > 0) & (before == 0))
    drops, high = (before >= MIN_VESSELS - 0.5) & (level < DROP_RATIO * before), 0
    for low in np.flatnonzero(drops).tolist():
        if low >= high:
            recovered = np.append((level[low:] >= before[low] / 2) | rises[low:], True)
            high = low + int(recovered.argmax())
            yield low, high


def _measure_outage(near: pl.DataFrame, low: int, high: int, now_slot: int) -> tuple | None:
    """Return the `_OUTAGES` row for slots [`low`, `high`), or None if departures explain it."""

    def slice_slots(first: int, stop: int) -> pl.DataFrame:
        return near[near["slot"].search_sorted(first) : near["slot"].search_sorted(stop)]

    before, during = slice_slots(low - LEAD_SLOTS - 1, low), slice_slots(low + 1, high - 1)
    lost = before.join(during, on="mmsi", how="anti")
    regained = slice_slots(high - 1, high + 2).join(during, on="mmsi", how="anti")
    returning = lost["mmsi"].unique().is_in(regained["mmsi"].implode())
    vessel_count = before["mmsi"].n_unique()
    weakened = during.is_empty() or (
        during.select(pl.median("strength")).item() < 0.6
        or during.select(pl.max("range_km")).item() < before.select(pl.median("range_km")).item()
    )
    abrupt = vessel_count + regained["mmsi"].n_unique() > 2 * MIN_VESSELS
    min_returning = MIN_RETURNING_FRACTION * max(len(returning), 1)
    if not ((weakened and abrupt) or returning.sum() >= min_returning):
        return None
    bounds = [datetime.fromtimestamp(slot * SLOT_S, UTC) for slot in (low, min(high, now_slot))]
    start = slice_slots(low - LEAD_SLOTS, low + 1).join(lost, on="mmsi", how="semi")["time"].max()
    level = during.join(before, on="mmsi", how="semi")["strength"].sum() / max(high - low - 2, 1)
    return start or bounds[0], regained["first_time"].min() or bounds[1], vessel_count, round(level)
