"""Model inputs from the station's own log: where it received vessels in the preceding hours.

Model files store input names, so a formula must never change under its name.
"""

from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import ndimage

from seaken.geo.geodesy import compute_bearing_deg, compute_distance_km
from seaken.geo.station import Station

WINDOWS_H = (1, 3, 8, 24)
STATISTICS = ("uptime", "cell", "nearby", "furthest", "furthest_wide", "beyond", "beyond_anywhere")
RECENT_INPUTS = [f"recent_{name}_{hours}h" for hours in WINDOWS_H for name in STATISTICS]

SECTOR_COUNT = 72
RING_COUNT = 64
MIN_RANGE_KM, RING_RATIO = 10.0, 1.08
NARROW_SECTORS, WIDE_SECTORS = 3, 11
RING_TOLERANCE = 2
"""A reception this many rings nearer than a cell still counts as beyond it."""
DROPOUT_LEADS_H = (1, 2, 4, 12, 24)
"""Ages of the log to train with, as for the later hours of a forecast. At 24 it is hidden."""


class RecentLog:
    """The hours and cells in which a station received a vessel."""

    def __init__(self, station: Station, hour: NDArray[np.datetime64], cell: NDArray[np.int64]):
        """`hour` is sorted, `cell` indexes the station's grid, and each pair is distinct."""
        self.hour, self.cell = hour.astype("M8[h]").astype(np.int64), cell
        self._hours, self._shape = np.unique(self.hour), station.grid.shape
        path = station.lat, station.lon, *station.grid.get_centres()
        range_ratio = np.maximum(compute_distance_km(*path) / MIN_RANGE_KM, 1)
        self._ring = np.minimum(np.log(range_ratio) / np.log(RING_RATIO), RING_COUNT - 1)
        self._sector = (compute_bearing_deg(*path) * SECTOR_COUNT / 360).astype(int) % SECTOR_COUNT
        self._bin = self._sector * RING_COUNT + self._ring.astype(int)
        self._inner_ring = np.maximum(self._ring.astype(int) - RING_TOLERANCE, 0)

    @classmethod
    def from_reports(cls, station: Station, reports: pl.DataFrame) -> Self:
        """Build the log from received reports, with `time`, `lat` and `lon`."""
        cell = station.grid.locate_cells(reports["lat"].to_numpy(), reports["lon"].to_numpy())
        hour = reports["time"].dt.epoch("s") // 3600
        pairs = pl.DataFrame({"hour": hour, "cell": cell}).filter(pl.col("cell") >= 0)
        pairs = pairs.drop_nulls().unique().sort("hour", "cell")
        return cls(station, pairs["hour"].to_numpy().astype("M8[h]"), pairs["cell"].to_numpy())

    def compute_inputs(self, hour: np.datetime64, lead_h: int = 0) -> NDArray[np.float32]:
        """Return `RECENT_INPUTS` as (cell, input), each of order 1 and 0 for an empty window.

        Only receptions that precede `hour` by more than `lead_h` hours are used.
        """
        now = int(hour.astype("M8[h]").astype(np.int64))
        inputs = np.zeros((len(WINDOWS_H), len(STATISTICS), len(self._ring)), np.float32)
        for index, window_h in enumerate(WINDOWS_H):
            bounds = now - window_h, now - min(lead_h, window_h)
            if hour_count := int(np.diff(np.searchsorted(self._hours, bounds))[0]):
                cells = self.cell[slice(*np.searchsorted(self.hour, bounds))]
                inputs[index, 0] = hour_count / window_h
                inputs[index, 1:] = self._summarize_window(cells, hour_count)
        return inputs.reshape(len(RECENT_INPUTS), -1).T

    def _summarize_window(self, cells: NDArray[np.int64], hour_count: int) -> list[np.ndarray]:
        rate = np.bincount(cells, minlength=len(self._ring)) / hour_count
        nearby = ndimage.uniform_filter(rate.reshape(self._shape), 3).clip(0).ravel()
        polar = np.bincount(self._bin[cells], minlength=SECTOR_COUNT * RING_COUNT)
        beyond = polar.reshape(SECTOR_COUNT, -1)[:, ::-1].cumsum(1)[:, ::-1]
        furthest = np.count_nonzero(beyond, axis=1)
        margins = [
            ndimage.maximum_filter1d(furthest, width, mode="wrap")[self._sector] - self._ring
            for width in (NARROW_SECTORS, WIDE_SECTORS)
        ]
        beyond_nearby = ndimage.convolve1d(beyond, np.ones(7, int), axis=0, mode="wrap")
        return [
            2 * np.sqrt(rate),
            3 * np.sqrt(nearby),
            *(1.5 * np.tanh(margin / 8) for margin in margins),
            np.log1p(3 * beyond_nearby[self._sector, self._inner_ring] / hour_count),
            np.log1p(beyond.sum(0)[self._inner_ring] / hour_count) / 1.5,
        ]


def draw_leads(rng: np.random.Generator, count: int, dropout: float) -> NDArray[np.int64]:
    """Return `count` values of `lead_h`, of which the fraction `dropout` hide some of the log."""
    return rng.choice(DROPOUT_LEADS_H, count) * (rng.random(count) < dropout)
