"""A station's range by bearing: usual, in one hour, and observed."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.ndimage import binary_opening

from seaken.audit.coverage.predicted_coverage import PredictedCoverage
from seaken.environment.terrain import Terrain
from seaken.geo.box import Box
from seaken.geo.coastline import is_land
from seaken.geo.geodesy import compute_destination
from seaken.geo.station import Area, Station
from seaken.pipelines.live.station_calibration import StationCalibration
from seaken.reception.output.range_contours import BEARINGS_DEG, STEP_KM

MAX_RANGE_KM = 800
"""The calibrated model is evaluated this far, whatever the station's area."""
LAKE_KM = 40
"""Behind more land than this, a shorter stretch of water is taken for a lake, and ignored."""
SECTOR_DEG = 10


def describe_coverage(
    calibration: StationCalibration,
    predicted: PredictedCoverage | None,
    reports: pl.DataFrame,
    end: datetime,
) -> dict[str, Any]:
    """Return the ranges at `BEARINGS_DEG`, from the `reports` of the hours before `end`.

    `usual_km`, `current_km` and `weather_km` are the furthest water where reception is 50% likely.
    `weather_km` is None without weather for the hour, and on a bearing where the range reaches the
    edge of the station's area. `observed_km` is the last hour's furthest vessel in each sector.
    """
    station, model = calibration.station, calibration.model
    recent = calibration.select_recent(reports, end)
    box = Box.from_radius(station.lat, station.lon, MAX_RANGE_KM)
    widened = station.model_copy(update={"area": Area(**box._asdict())})
    usual_km, current_km = (
        _compute_ranges_km(next(each.predict(widened, Terrain(), None)), widened)[0].tolist()
        for each in (model, model.with_recent(station, recent) if len(recent) else model)
    )
    hours, weather_km = predicted.hours.tolist() if predicted else [], None
    if predicted and (hour := int(end.timestamp()) // 3600) in hours:
        ranges_km, is_clipped = _compute_ranges_km(
            predicted.probability[hours.index(hour)], station
        )
        weather_km = [
            None if clip else km for km, clip in zip(ranges_km.tolist(), is_clipped, strict=True)
        ]
    last_hour = recent.filter(~pl.col("inland"), pl.col("time") > end - timedelta(hours=1))
    observed_km = np.zeros(360 // SECTOR_DEG)
    sectors = (last_hour["bearing_deg"].to_numpy() // SECTOR_DEG).astype(int) % len(observed_km)
    np.maximum.at(observed_km, sectors, last_hour["range_km"].to_numpy())
    return {
        "station": station.id,
        "time": end,
        "calibrated": calibration.fitted_span is not None,
        "bearings_deg": BEARINGS_DEG.tolist(),
        "usual_km": usual_km,
        "current_km": current_km,
        "weather_km": weather_km,
        "observed_km": observed_km[BEARINGS_DEG // SECTOR_DEG].round(1).tolist(),
    }


def _compute_ranges_km(
    probability: NDArray[np.floating], station: Station
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return each bearing's range over water, and whether the grid's edge limits it."""
    steps_km = np.arange(STEP_KM, MAX_RANGE_KM + 1, STEP_KM)
    points = compute_destination(station.lat, station.lon, BEARINGS_DEG[:, None], steps_km)
    cells = station.grid.locate_cells(*points)
    is_covered = (cells >= 0) & (probability.ravel()[cells] >= 0.5)
    is_water = np.zeros_like(is_covered)
    in_range = steps_km <= np.where(is_covered, steps_km, 0).max(1, keepdims=True)
    is_water[in_range] = ~is_land(points.lat[in_range], points.lon[in_range])
    is_wide = binary_opening(is_water, np.ones((1, LAKE_KM // STEP_KM), bool))
    is_covered &= is_water & (is_wide | (STEP_KM * (~is_water).cumsum(1) <= LAKE_KM))
    is_clipped = (is_covered[:, :-1] & (cells[:, 1:] < 0)).any(1)
    return np.where(is_covered, steps_km, 0).max(1), is_clipped
