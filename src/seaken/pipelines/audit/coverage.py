"""The coverage of an audited station, from a given model or from a calibration on its own log."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from seaken.audit.coverage.predicted_coverage import PredictedCoverage
from seaken.files import PathLike
from seaken.geo.station import Station
from seaken.reception.models.base import ReceptionModel
from seaken.reception.models.calibrated import CalibratedModel

log = logging.getLogger(__name__)

MIN_LOST_VESSELS = 10


def shows_coverage_boundary(windows: pl.DataFrame) -> bool:
    """Test whether enough vessels leave coverage, so that a spoofer cannot define its range."""
    received_time = pl.col("time").filter(pl.col("received") > 0)
    is_inside_log = pl.col("time").is_between(received_time.min(), received_time.max(), "none")
    lost = windows.filter(is_inside_log, received=0)
    return lost["mmsi"].n_unique() >= MIN_LOST_VESSELS


def predict_station_coverage(
    station: Station,
    windows: pl.DataFrame | None,
    model: ReceptionModel | None = None,
    weather: PathLike | None = None,
    terrain: PathLike | None = None,
    start: datetime | None = None,
    end: datetime | None = None,
) -> PredictedCoverage:
    """Predict one map per hour from `start` to `end` that has weather, and one for other hours.

    Unless `model` is calibrated, a calibration is fitted to `windows`, from `Audit.get_windows`.
    It scores the receptions, and makes the maps without weather if there is no `model`.
    """
    from seaken.environment.terrain import open_terrain
    from seaken.pipelines.reception.maps import open_maps
    from seaken.reception.calibration.fit import TooFewReportsError, fit_station_calibration

    heights = open_terrain(terrain)
    calibration = model if isinstance(model, CalibratedModel) else None
    if calibration is None and windows is not None:
        if shows_coverage_boundary(class_a := windows.filter(class_b=False)):
            with suppress(TooFewReportsError):
                calibration = fit_station_calibration(class_a, station, heights)
        if calibration is None:
            log.info(f"station {station.id}: too few vessels to calibrate; using its station file")
    runs = [open_maps(station, calibration if weather else model or calibration, terrain=heights)]
    hours = np.zeros(0, np.int64)
    if weather:
        runs.insert(0, open_maps(station, model, weather, heights, start, end))
        hours = runs[0].hours.astype("datetime64[h]").astype(np.int64)
        if start and end and (missing := (end - start) // timedelta(hours=1) - len(hours)) > 0:
            log.warning(f"the weather lacks {missing:,} of the hours: using the usual coverage")
    maps = [block.probability.astype(np.float16) for run in runs for block in run.blocks()]
    probability = np.concatenate(maps).reshape(len(hours) + 1, -1)
    return PredictedCoverage(
        station, hours, probability, calibration or CalibratedModel.from_physics(station)
    )
