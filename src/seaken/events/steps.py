"""Tracks as arrays of steps, each from one report to the same vessel's next."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.ais.schema import TIME
from seaken.events.geometry import Floats
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, compute_distance_km, wrap_degrees

SAME_POSITION_KM = 1.0
MAX_STATIONARY_GAP_S = 24 * 3600
"""A reporting gap up to this long is interpolated if both its ends are at the same position."""

type Integers = NDArray[np.int64]


class Steps(NamedTuple):
    """One entry per report. The step of a report that is not `connected` is zero."""

    seconds: Floats
    lat: Floats
    lon: Floats
    duration_s: Floats
    lat_change: Floats
    lon_change: Floats
    connected: NDArray[np.bool_]
    """Whether the vessel's position is interpolated between this report and the next."""

    @classmethod
    def from_tracks(cls, tracks: pl.DataFrame, max_gap_s: float = 0) -> Self:
        """Connect the reports of each track, and the tracks of a vessel that has not moved.

        Args:
            tracks: Cleaned reports, sorted by `track` and `time`.
            max_gap_s: Tracks of one vessel are also connected across a gap up to this long.
        """
        seconds = tracks["time"].dt.epoch("us").to_numpy() / 1e6
        lat, lon, track = (tracks[name].to_numpy() for name in ("lat", "lon", "track"))
        duration_s, lat_change, lon_change = (
            np.diff(values, append=values[-1:]) for values in (seconds, lat, lon)
        )
        wraps = np.flatnonzero(np.abs(lon_change) > 180)
        lon_change[wraps] = wrap_degrees(lon_change[wraps])
        last = np.flatnonzero(np.diff(track))
        mmsi, hull = tracks["mmsi"].to_numpy(), tracks["hull"].to_numpy()
        gap_km = compute_distance_km(lat[last], lon[last], lat[last + 1], lon[last + 1])
        limit_s = np.where(gap_km <= SAME_POSITION_KM, MAX_STATIONARY_GAP_S, max_gap_s)
        connected = np.ones(len(track), bool)
        connected[-1:] = False
        connected[last] = (
            (mmsi[last] == mmsi[last + 1])
            & (hull[last] == hull[last + 1])
            & (duration_s[last] <= limit_s)
        )
        ends = np.flatnonzero(~connected)
        duration_s[ends] = lat_change[ends] = lon_change[ends] = 0
        return cls(seconds, lat, lon, duration_s, lat_change, lon_change, connected)

    def compute_lengths_km(self) -> Floats:
        east = self.lon_change * np.cos(np.radians(self.lat + self.lat_change / 2))
        return 60 * KM_PER_NAUTICAL_MILE * np.sqrt(east**2 + self.lat_change**2)

    def compute_speeds_kn(self, sog: pl.Series) -> Floats:
        """Return each step's mean reported speed or, without one, its length over its duration."""
        reported = sog.to_numpy()
        mean = np.where(self.connected, (reported + np.roll(reported, -1)) / 2, reported)
        duration_h = np.where(self.duration_s > 0, self.duration_s / 3600, np.nan)
        measured = self.compute_lengths_km() / KM_PER_NAUTICAL_MILE / duration_h
        return np.where(np.isnan(mean), measured, mean)

    def interpolate_positions(self, row: Integers, fraction: Floats) -> tuple[Floats, Floats]:
        """Return the latitudes and longitudes at `fraction` of the steps that start at `row`."""
        lon = self.lon[row] + fraction * self.lon_change[row]
        wraps = np.flatnonzero(np.abs(lon) > 180)
        lon[wraps] = wrap_degrees(lon[wraps])
        return self.lat[row] + fraction * self.lat_change[row], lon


def to_times(seconds: Floats) -> pl.Series:
    """Convert Unix times to timestamps, rounded to the second."""
    return pl.Series(np.round(seconds).astype(np.int64) * 1_000_000).cast(TIME)


def compute_hours(start: str | pl.Expr, end: str | pl.Expr) -> pl.Expr:
    """Return the hours between two time columns or expressions."""
    start, end = (pl.col(each) if isinstance(each, str) else each for each in (start, end))
    return (end - start).dt.total_microseconds() / 3.6e9
