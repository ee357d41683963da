"""The installation that a model was trained for. The model is valid for no other."""

from dataclasses import astuple
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from seaken.errors import SeakenError
from seaken.geo.geodesy import compute_distance_km
from seaken.geo.grid import Grid
from seaken.geo.station import Station
from seaken.propagation.link_budget import compute_max_loss_db
from seaken.reception.models.climatology import POSITION_TOLERANCE_KM

if TYPE_CHECKING:
    import xarray as xr

HEIGHT_TOLERANCE = 0.1
BUDGET_TOLERANCE_DB = 1.0

StationSignature = dict[str, Any]


def build_signature(station: Station) -> StationSignature:
    geometry = station.model_dump(
        include={"lat", "lon", "antenna_height_m", "ship_antenna_height_m"}
    )
    budget = compute_max_loss_db(station, np.arange(0.0, 360, 30)).round(2).tolist()
    return geometry | {"max_loss_db": budget, "grid": list(astuple(station.grid))}


def check_signature(signature: StationSignature, station: Station) -> NDArray[np.int64]:
    """Return the indices of `station`'s cells in the training grid; raise if it does not match."""
    current, training_grid = build_signature(station), Grid(*signature["grid"])
    cells = training_grid.locate_cells(*station.grid.get_centres())
    offset_km = compute_distance_km(signature["lat"], signature["lon"], station.lat, station.lon)
    heights = ("antenna_height_m", "ship_antenna_height_m")
    changed = [key for key in heights if abs(current[key] / signature[key] - 1) > HEIGHT_TOLERANCE]
    budget = np.abs(np.subtract(current["max_loss_db"], signature["max_loss_db"])).max()
    if offset_km > POSITION_TOLERANCE_KM:
        mismatch = f"a station at {signature['lat']}, {signature['lon']}, {offset_km:,.0f} km away"
    elif changed:
        mismatch = f"{changed[0]} = {signature[changed[0]]:g}"
    elif budget > BUDGET_TOLERANCE_DB:
        mismatch = f"gains, losses or a sensitivity that differ by {budget:.1f} dB"
    elif (cells < 0).any():
        lat, lon = (centres[[0, -1]] for centres in training_grid.get_centres())
        mismatch = (
            f"a smaller area: latitudes {lat[0]} to {lat[1]}, longitudes {lon[0]} to {lon[1]}"
        )
    else:
        return cells
    raise SeakenError(
        f"this model does not fit station {station.id}: it was trained for {mismatch}. "
        "Use the station file that it was trained with, or train another"
    )


def require_weather(model: str, cube: xr.Dataset | None) -> xr.Dataset:
    if cube is None:
        raise SeakenError(
            f"{model} requires weather. Give --weather, or use a climatology model or p2001"
        )
    return cube
