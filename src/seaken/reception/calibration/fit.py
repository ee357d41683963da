"""Fitting a `CalibratedModel` to a station's windows."""

from dataclasses import replace

import numpy as np
import polars as pl

from seaken.environment.terrain import Terrain
from seaken.errors import SeakenError
from seaken.geo.station import Station
from seaken.reception.calibration.enhancement import (
    HOUR_S,
    LEVELS,
    Enhancement,
    Evidence,
    get_sector_index,
)
from seaken.reception.calibration.likelihood import Blocks
from seaken.reception.calibration.margin import MarginFit
from seaken.reception.calibration.polar import Floats
from seaken.reception.calibration.ships import estimate_ship_offsets
from seaken.reception.labeling.schedule import SHIP
from seaken.reception.labeling.transmissions import exclude_outages
from seaken.reception.models.calibrated import STANDARD_SENT, CalibratedModel

MIN_SHIPS, MIN_WINDOWS = 5, 100
BLOCK_S = 3 * HOUR_S
MAX_BLOCKS_PER_SHIP = 16
"""Limits the influence of a resident ship, whose blocks all share one transmitter."""
MAX_BLOCKS = 2500
MAX_WINDOWS = 400_000
"""A longer log is sampled by whole days."""
ROUNDS = ((10, False), (20, True), (10, True))
"""The optimizer's iterations in each round, and whether the round fits the spatial terms."""
MAX_GAIN_DB = 5.0

_PERIOD = (pl.col("time").dt.epoch("s") // BLOCK_S).alias("period")


class TooFewReportsError(SeakenError):
    """The log has too few ships or windows for a calibration."""


def fit_station_calibration(
    windows: pl.DataFrame,
    station: Station,
    terrain: Terrain | None = None,
    downtime: pl.DataFrame | None = None,
) -> CalibratedModel:
    """Fit the link margin and the fading, alternating with the hourly state of propagation.

    Args:
        windows: The concatenated results of `count_transmissions`.
        station: The station, whose settings are the prior.
        terrain: Terrain heights, if any.
        downtime: Recorded outages (`start`, `end`), in addition to those that the log shows.

    Returns:
        The model. The same windows give the same model.
    """
    windows = _sample_days(exclude_outages(windows, downtime).filter(~pl.col("inland")))
    received = windows.filter(pl.col("received") > 0)
    if received["mmsi"].n_unique() < MIN_SHIPS or received.height < MIN_WINDOWS:
        raise TooFewReportsError(
            f"station {station.id}: too few reports to calibrate: {received['mmsi'].n_unique()} "
            f"Class A ships in {received.height} windows of 6 minutes, where {MIN_SHIPS} and "
            f"{MIN_WINDOWS} are required. Give a longer log"
        )
    fit = MarginFit(station, terrain or Terrain())
    hours = Blocks(windows, HOUR_S)
    model = replace(
        CalibratedModel.from_physics(station),
        margin_db=fit.margin_db,
        typical_sent=min(int(np.quantile(received["sent"], 0.9)), STANDARD_SENT),
    )
    evidence = model.collect_evidence(hours)
    for iterations, spatial in ROUNDS:
        enhancement = Enhancement.fit(evidence)
        usual = _exclude_enhanced_blocks(windows, evidence, enhancement) if spatial else windows
        blocks = Blocks(_sample_blocks(usual), BLOCK_S)
        levels = enhancement.estimate_states(evidence) @ LEVELS
        gain_db = _get_window_levels(blocks, evidence, levels) * model.get_shadow_db(blocks.windows)
        fit.optimize(blocks, gain_db, iterations, spatial)
        if not spatial and fit.search_offset(blocks):
            fit.optimize(blocks, np.zeros_like(gain_db), iterations, spatial)
        model = replace(model, margin_db=fit.margin_db, fading=fit.fading)
        evidence = model.collect_evidence(hours)
    enhancement = Enhancement.fit(evidence)
    ship_spread_db, ships = estimate_ship_offsets(evidence, enhancement, fit.fading)
    return replace(
        model,
        effective_height_m=fit.antenna_height_m,
        climate_level=max(fit.climate_level, 0.0),
        enhancement=enhancement,
        ship_spread_db=ship_spread_db,
        ships=ships,
    )


def _exclude_enhanced_blocks(
    windows: pl.DataFrame, evidence: Evidence, enhancement: Enhancement
) -> pl.DataFrame:
    """Drop the blocks that were probably received through a duct, judging by other ships.

    A ship's own counts play no part, so the remaining blocks are an unbiased sample.
    """
    states = enhancement.estimate_states_from_other_ships(evidence) * evidence.detection + 1e-300
    gain_db = evidence.shadow_db * (states @ LEVELS) / states.sum(1)
    hours = evidence.blocks.windows[evidence.blocks.starts]
    enhanced = hours.filter(gain_db > max(MAX_GAIN_DB, np.median(gain_db))).select(*SHIP, _PERIOD)
    return windows.with_columns(_PERIOD).join(enhanced, on=enhanced.columns, how="anti")


def _get_window_levels(blocks: Blocks, evidence: Evidence, levels: Floats) -> Floats:
    """Look up (hour, sector) `levels` for each window, relative to their median over the hours."""
    hours = blocks.windows["time"].dt.epoch("s").to_numpy() // HOUR_S
    index = np.minimum(np.searchsorted(evidence.hours, hours), len(levels) - 1)
    sector = get_sector_index(blocks.windows["bearing_deg"].to_numpy())
    return (levels - np.median(levels, axis=0))[index, sector]


def _sample_days(windows: pl.DataFrame) -> pl.DataFrame:
    step = -(-windows.height // MAX_WINDOWS)
    if step <= 1:
        return windows
    return windows.filter((pl.col("time").dt.date().rank("dense") - 1) % step == 0)


def _sample_blocks(windows: pl.DataFrame) -> pl.DataFrame:
    windows = windows.with_columns(_PERIOD)
    keys = windows.filter(pl.col("received") > 0).select(*SHIP, "period").unique()
    keys = keys.sort(pl.all())
    keys = keys[np.random.default_rng(0).permutation(keys.height)]
    keys = keys.filter(pl.int_range(pl.len()).over(SHIP) < MAX_BLOCKS_PER_SHIP).head(MAX_BLOCKS)
    return windows.join(keys, on=keys.columns, how="semi")
