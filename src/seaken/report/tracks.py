"""Downsampling of tracks to the point limit of a page."""

import numpy as np
import polars as pl
import shapely

from seaken.ais.schema import TIME
from seaken.geo.geodesy import KM_PER_DEGREE, wrap_degrees

MAX_POINTS = 250_000
MIN_TOLERANCE_M = 10.0
MAX_TOLERANCE_M = 1280.0
MAX_RUN_POINTS = 500
"""Longer runs are split, since Douglas-Peucker takes quadratic time on a ferry's round trips."""
POINT_SCHEMA = pl.Schema(
    {
        "track": pl.Int64(),
        "mmsi": pl.Int64(),
        "time": TIME,
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "behavior": pl.String(),
    }
)


class TrackSample:
    """Accumulates classified tracks in bounded memory.

    Args:
        max_points: Above this count, lines are simplified further and then vessels are dropped.
    """

    def __init__(self, max_points: int = MAX_POINTS) -> None:
        self.max_points = max_points
        self.points = POINT_SCHEMA.to_frame()
        self.reports = 0
        self.tolerance_m = MIN_TOLERANCE_M
        self.one_ship_in = 1

    def add(self, classified: pl.DataFrame) -> None:
        """Add `classified` reports: complete tracks, each sorted by time."""
        self.reports += classified.height
        points = classified.select(pl.col(name).cast(dtype) for name, dtype in POINT_SCHEMA.items())
        self.points = pl.concat([self.points, self._downsample_points(points)])
        while self.points.height > self.max_points:
            if self.tolerance_m < MAX_TOLERANCE_M:
                self.tolerance_m *= 2
            elif self.points["mmsi"].n_unique() > 1:
                self.one_ship_in *= 2
            else:
                self.points = self.points.gather_every(2)
            self.points = self._downsample_points(self.points)

    def __str__(self) -> str:
        ships = f", for one ship in {self.one_ship_in}" if self.one_ship_in > 1 else ""
        return (
            f"Tracks are reduced from {self.reports:,} reports to {self.points.height:,} points, "
            f"accurate to about {self.tolerance_m:,.0f} m{ships}."
        )

    def _downsample_points(self, points: pl.DataFrame) -> pl.DataFrame:
        points = points.filter(pl.col("mmsi").hash() % self.one_ship_in == 0)
        return simplify_tracks(points, self.tolerance_m, ("track", "behavior"))


def simplify_tracks(
    points: pl.DataFrame, tolerance_m: float, keys: tuple[str, ...]
) -> pl.DataFrame:
    """Apply Douglas-Peucker to each run of rows with equal `keys`, keeping its endpoints."""
    changes = pl.any_horizontal(pl.col(keys).ne_missing(pl.col(keys).shift()))
    is_start = points.select(changes).to_series().to_numpy(writable=True)
    is_start[::MAX_RUN_POINTS] = True
    keep = is_start | np.roll(is_start, -1)
    row_indices = np.flatnonzero(~(is_start & np.roll(is_start, -1)))
    if row_indices.size:
        lat, lon = points["lat"].to_numpy()[row_indices], points["lon"].to_numpy()[row_indices]
        run_indices = np.cumsum(is_start[row_indices]) - 1
        first_indices = np.flatnonzero(is_start[row_indices])[run_indices]
        east = wrap_degrees(lon - lon[first_indices]) * np.cos(np.radians(lat[first_indices]))
        runs = shapely.linestrings(
            east, lat, row_indices, indices=run_indices
        )  # z stores the row index
        simplified = shapely.simplify(
            runs, tolerance_m / 1000 / KM_PER_DEGREE, preserve_topology=False
        )
        keep[shapely.get_coordinates(simplified, include_z=True)[:, 2].astype(np.int64)] = True
    return points.filter(keep)
