"""A model's maps for a sequence of hours, computed one block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.ais.schema import TIME
from seaken.geo.grid import Grid
from seaken.geo.station import Station
from seaken.reception.models.base import Maps, MessageRateModel, ReceptionModel

if TYPE_CHECKING:
    import xarray as xr

    from seaken.environment.terrain import Terrain

CELL_HOURS_PER_BLOCK = 500_000


class Block(NamedTuple):
    hours: NDArray[np.datetime64]
    probability: NDArray[np.float32]
    """Shaped (hours, rows, columns)."""
    message_rate: NDArray[np.float32] | None = None
    """In the same shape, if the model gives it."""


@dataclass(frozen=True)
class ReceptionMaps:
    """Maps for every hour of `cube`, or else one map: for `hour`, or for no particular hour."""

    station: Station
    model: ReceptionModel
    terrain: Terrain
    cube: xr.Dataset | None = None
    hour: datetime | None = None

    @property
    def has_message_rate(self) -> bool:
        return isinstance(self.model, MessageRateModel)

    @property
    def grid(self) -> Grid:
        return self.station.grid

    @property
    def hours(self) -> NDArray[np.datetime64]:
        if self.cube is not None:
            return np.asarray(self.cube["hour"].values, dtype="datetime64[ns]")
        hour = "NaT" if self.hour is None else self.hour.replace(tzinfo=None)
        return np.asarray([hour], dtype="datetime64[ns]")

    def blocks(self) -> Iterator[Block]:
        """Run the model. Memory does not grow with the number of hours."""
        hours, offset = self.hours, 0
        for layers in self._predict_layers(len(hours)):
            start, offset = offset, offset + len(layers[0])
            yield Block(hours[start:offset], *(maps.astype("f4", copy=False) for maps in layers))

    def tables(self) -> Iterator[pl.DataFrame]:
        """Yield rows of `hour`, `lat`, `lon`, `probability` and any `message_rate`."""
        lat, lon = self.grid.get_centres()
        for hours, maps, rates in self.blocks():
            columns = {
                "hour": np.repeat(hours.astype("datetime64[us]"), len(lat)),
                "lat": np.tile(lat, len(hours)),
                "lon": np.tile(lon, len(hours)),
                "probability": maps.ravel(),
            }
            if rates is not None:
                columns["message_rate"] = rates.ravel()
            yield pl.DataFrame(columns).cast({"hour": TIME})

    def to_array(self) -> xr.DataArray:
        """Return all maps in memory, over (hour, lat, lon), with any `message_rate` coordinate."""
        import xarray as xr

        _, probabilities, rates = zip(*self.blocks(), strict=True)
        coordinates = {"hour": self.hours, "lat": self.grid.lat, "lon": self.grid.lon}
        attributes = {"model": self.model.name, "station": self.station.id}
        values = np.concatenate(probabilities)
        maps = xr.DataArray(values, coordinates, list(coordinates), "probability", attributes)
        if self.has_message_rate:
            return maps.assign_coords(message_rate=(maps.dims, np.concatenate(rates)))
        return maps

    def _predict_layers(self, hours: int) -> Iterator[tuple[Maps, ...]]:
        if isinstance(self.model, MessageRateModel):
            return self.model.predict_with_rates(self.station, self.terrain, self.cube)
        return ((maps,) for maps in self._predict_blocks(hours))

    def _predict_blocks(self, hours: int) -> Iterator[Maps]:
        if self.model.uses_weather:
            yield from self.model.predict(self.station, self.terrain, self.cube)
            return
        (static_map,) = self.model.predict(self.station, self.terrain, None)
        step = max(1, CELL_HOURS_PER_BLOCK // self.grid.size)
        for first in range(0, hours, step):
            yield np.repeat(static_map, min(step, hours - first), axis=0)
