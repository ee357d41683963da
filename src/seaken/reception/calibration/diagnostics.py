"""What a calibration says about the installation: losses by bearing, and changes over time."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from seaken.geo.station import Station
from seaken.reception.calibration import polar
from seaken.reception.calibration.enhancement import HOUR_S, SHIFT_NODES_DB
from seaken.reception.calibration.likelihood import Blocks
from seaken.reception.calibration.polar import BEARINGS_DEG, RANGES_KM, Floats, Raster
from seaken.reception.models.calibrated import CalibratedModel

SECTOR_DEG = 10
MIN_SECTOR_SHIPS = 3
EDGE_WITHIN_DB = 12.0
"""A ship informs about the coverage boundary where its predicted margin is this close to 0."""
CLEAR_BEARING_QUANTILE = 0.1
SHADOWED_ABOVE_DB = 10.0
EXPECTED_WITHIN_DB = 6.0
MIN_DAY_SHIPS, MIN_PERIOD_DAYS = 5, 2
MIN_CHANGE_DB, MIN_CHANGE_ERRORS = 4.0, 4.0
"""A change must exceed both this size and this many standard errors."""

_DAILY_OFFSETS_DB = np.arange(-25, 25.1, 0.5)


class Change(NamedTuple):
    """The step that divides the daily signal levels best."""

    day: date
    change_db: float
    is_significant: bool


def summarize_bearings(
    model: CalibratedModel, station: Station, windows: pl.DataFrame
) -> pl.DataFrame:
    """Compare the calibrated range with that of the station file's installation over open sea.

    Returns:
        One row per sector: `bearing_deg`; `range_km` and `expected_range_km`, at which half of a
        typical ship's transmissions arrive; `loss_db`, the shortfall of the link margin at
        `range_km`, without the gain of habitual ducts; `ships` near that range; and `shadowed`.
        With fewer than `MIN_SECTOR_SHIPS`,
        `range_km` is an extrapolation, and `loss_db` and `shadowed` are null.
    """
    bearings = np.arange(0, 360, SECTOR_DEG)
    offsets = np.arange(-2, 3)[:, None]
    columns = (bearings // int(BEARINGS_DEG[1]) + offsets) % len(BEARINGS_DEG)
    fitted = model.margin_db[:, columns].mean(1)
    expected = polar.compute_sea_margin_db(station, station.antenna_height_m)[:, columns].mean(1)
    range_km = _find_zero_crossings_km(fitted)
    standard = fitted - model.climate_level * model.shadow_db[:, None]
    loss_db = [
        np.interp(km, RANGES_KM, db)
        for km, db in zip(range_km, (expected - standard).T, strict=True)
    ]

    received = windows.filter(pl.col("received") > 0, ~pl.col("inland"))
    near_edge = received.filter(np.abs(model.get_margin_db(received)) < EDGE_WITHIN_DB)
    sector = (pl.col("bearing_deg") / SECTOR_DEG).round().cast(pl.Int64) * SECTOR_DEG % 360
    ships = near_edge.group_by(sector).agg(ships=pl.n_unique("mmsi").cast(pl.Int64))
    table = pl.DataFrame(
        {
            "bearing_deg": bearings,
            "range_km": range_km,
            "expected_range_km": _find_zero_crossings_km(expected),
            "loss_db": loss_db,
        }
    ).join(ships, on="bearing_deg", how="left", maintain_order="left")
    loss = pl.col("loss_db")
    return table.with_columns(
        pl.when(pl.col("ships") >= MIN_SECTOR_SHIPS).then(loss), pl.col("ships").fill_null(0)
    ).with_columns(
        pl.selectors.float().round(1),
        shadowed=(loss > loss.quantile(CLEAR_BEARING_QUANTILE) + SHADOWED_ABOVE_DB)
        & (loss > EXPECTED_WITHIN_DB),
    )


def get_clear_loss_db(by_bearing: pl.DataFrame) -> float | None:
    """Return the loss on the clearest bearings, which is that of the installation itself."""
    return by_bearing["loss_db"].quantile(CLEAR_BEARING_QUANTILE)


def summarize_days(model: CalibratedModel, windows: pl.DataFrame) -> pl.DataFrame:
    """Return `day`, `ships` and `signal_db`: the day's most likely offset from the calibration.

    Only ships within the usual coverage count, which ducts affect least.
    """
    rows = list(_iter_daily_offsets(model, windows.filter(~pl.col("inland"))))
    schema = {"day": pl.Date, "signal_db": pl.Float64, "ships": pl.Int64}
    return pl.DataFrame(rows, schema, orient="row").sort("day")


def find_change(by_day: pl.DataFrame) -> Change | None:
    """Return the best step in `summarize_days`, or None if there are too few days to tell."""
    levels = by_day["signal_db"].to_numpy()
    candidates = []
    for split in range(MIN_PERIOD_DAYS, len(levels) - MIN_PERIOD_DAYS + 1):
        before, after = levels[:split], levels[split:]
        squares = len(before) * before.var() + len(after) * after.var()
        variance = max(squares / (len(levels) - 2), 1.0)
        error_db = np.sqrt(variance * (1 / len(before) + 1 / len(after)))
        change_db = float(after.mean() - before.mean())
        candidates.append((abs(change_db) / error_db, split, change_db))
    if not candidates:
        return None
    errors, split, change_db = max(candidates)
    is_significant = errors >= MIN_CHANGE_ERRORS and abs(change_db) >= MIN_CHANGE_DB
    return Change(by_day["day"][split], change_db, bool(is_significant))


def _iter_daily_offsets(
    model: CalibratedModel, windows: pl.DataFrame
) -> Iterator[tuple[object, float, int]]:
    fading = model.fading
    prior = fading.compute_block_density(SHIFT_NODES_DB[:, None] - _DAILY_OFFSETS_DB)
    covered = windows.filter(model.get_margin_db(windows) > -EDGE_WITHIN_DB / 2)
    for (day,), rows in covered.group_by(pl.col("time").dt.date()):
        blocks = Blocks(rows, HOUR_S)
        ships = blocks.windows["mmsi"].gather(blocks.starts).to_numpy()
        _, ship_index, hour_counts = np.unique(ships, return_inverse=True, return_counts=True)
        if len(hour_counts) < MIN_DAY_SHIPS:
            continue
        margin_db = model.get_margin_db(blocks.windows)
        profile, detected = blocks.compute_profiles(fading, margin_db, SHIFT_NODES_DB)
        peak = profile.max(1, keepdims=True)
        likelihood = (np.exp(profile - peak) @ prior) / (detected @ prior + 1e-300)
        log_likelihood = np.log(likelihood / likelihood.max(1, keepdims=True) + 0.01)
        total = (
            hour_counts[ship_index] ** -0.5 @ log_likelihood - 0.5 * (_DAILY_OFFSETS_DB / 10) ** 2
        )
        yield day, float(_DAILY_OFFSETS_DB[total.argmax()]), len(hour_counts)


def _find_zero_crossings_km(margin_db: Raster) -> Floats:
    """Return each column's greatest range at which the margin is at least 0."""
    envelopes = np.maximum.accumulate(margin_db[::-1], axis=0).T
    return np.array([np.interp(0, envelope, RANGES_KM[::-1]) for envelope in envelopes])
