"""A world's ground truth, written separately from the observable files."""

from pathlib import Path

import numpy as np
import polars as pl
import xarray as xr

from seaken.simulate.faults import Fault
from seaken.simulate.feeds import START, to_timestamp
from seaken.simulate.fields import Field
from seaken.simulate.scenario import DayRecord, World
from seaken.simulate.voyages import DAY_S

_FAULT_SCHEMA = dict.fromkeys(Fault._fields, pl.Float64) | {
    "kind": pl.String,
    "mmsi": pl.Int64,
    "ducting": pl.Boolean,
}


class GroundTruth:
    """Accumulates each day's ground truth, and writes it at the end."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._maps: list[Field] = []
        self._ranges: list[Field] = []
        self._cells: list[pl.DataFrame] = []
        self._faults: list[Fault] = []

    def add_day(self, record: DayRecord) -> None:
        self._maps.append(record.probability)
        self._ranges.append(record.range_km.astype(np.float32))
        self._cells.append(record.cells)
        self._faults += record.faults

    def write_files(self, directory: Path) -> None:
        episodes = self._world.traffic.build_episodes(self._world.days * DAY_S)
        _convert_times(episodes).write_parquet(directory / "behavior.parquet")
        self._build_fault_table(episodes).write_csv(
            directory / "faults.csv", datetime_format="%FT%TZ", float_precision=4
        )
        self._build_cell_table().write_parquet(directory / "cells.parquet")
        self._build_reception_dataset().to_netcdf(directory / "reception.nc")

    def _build_fault_table(self, episodes: pl.DataFrame) -> pl.DataFrame:
        station = self._world.station
        edges_s = 60.0 * np.flatnonzero(np.diff(self._world.station_up.ravel()))
        outages = [
            Fault("station_outage", None, start + 60, end + 60, station.lat, station.lon)
            for start, end in edges_s.reshape(-1, 2)
        ]
        injected = pl.DataFrame(self._faults + outages, _FAULT_SCHEMA, orient="row")
        drifts = episodes.rename({"behavior": "kind"}).filter(kind="drifting")
        return _convert_times(pl.concat([injected, drifts], how="diagonal")).sort("start", "kind")

    def _build_cell_table(self) -> pl.DataFrame:
        cells, (lat, lon) = pl.concat(self._cells), self._world.station.grid.get_centres()
        return cells.select(
            to_timestamp(pl.col("hour") * 3600).alias("hour"),
            pl.Series("lat", lat[cells["cell"].to_numpy()]),
            pl.Series("lon", lon[cells["cell"].to_numpy()]),
            "heard",
            pl.col("probability").clip(0, 1),
            "ships",
        )

    def _build_reception_dataset(self) -> xr.Dataset:
        world, grid = self._world, self._world.station.grid
        first = np.datetime64(START.replace(tzinfo=None), "ns")
        maps = np.concatenate(self._maps).reshape(-1, *grid.shape).clip(0, 1)
        return xr.Dataset(
            {
                "probability": (("hour", "lat", "lon"), maps),
                "range_km": (("hour", "bearing"), np.concatenate(self._ranges)),
                "uptime": ("hour", world.station_up.reshape(-1, 60).mean(axis=1)),
            },
            {
                "hour": first + np.arange(len(maps)).astype("m8[h]"),
                "lat": grid.lat,
                "lon": grid.lon,
                "bearing": world.coverage.radials.bearing_deg,
            },
            {"title": "True reception in a simulated world"},
        )


def _convert_times(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(to_timestamp(pl.col("start_s", "end_s")).name.keep()).rename(
        {"start_s": "start", "end_s": "end"}
    )
