"""The default model's raw inputs: times, positions, speeds and headings."""

from typing import NamedTuple

import numba
import numpy as np
import polars as pl


class Motion(NamedTuple):
    """Reports sorted by track and time, at most one per minute. Missing values are NaN."""

    track: np.ndarray
    seconds: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    sog: np.ndarray
    heading: np.ndarray

    def take_rows(self, rows: np.ndarray | slice) -> Motion:
        return Motion(*(column[rows] for column in self))


class LabelledMotion(NamedTuple):
    motion: Motion
    labels: np.ndarray


class SampledMotion(NamedTuple):
    motion: Motion
    mask: np.ndarray
    """True for the input rows that are in `motion`."""


def sample_motion(tracks: pl.DataFrame) -> SampledMotion:
    """Select each track's first report in each minute."""
    track, seconds = tracks["track"].cast(pl.Int64).to_numpy(writable=True), get_seconds(tracks)
    is_sampled = is_first_in_period(track, seconds, 60.0)
    measured = (
        tracks[name].cast(pl.Float64).to_numpy()[is_sampled]
        for name in ("lat", "lon", "sog", "heading")
    )
    return SampledMotion(Motion(track[is_sampled], seconds[is_sampled], *measured), is_sampled)


def get_seconds(tracks: pl.DataFrame) -> np.ndarray:
    """Return the Unix time of each report."""
    return tracks["time"].dt.cast_time_unit("us").to_physical().to_numpy() / 1e6


@numba.njit(cache=True, nogil=True)
def is_first_in_period(track: np.ndarray, seconds: np.ndarray, period_s: float) -> np.ndarray:
    """Return whether each report is its track's first in a UTC-aligned period of `period_s`."""
    is_first = np.ones(len(track), np.bool_)
    for i in range(1, len(track)):
        new_period = np.floor(seconds[i] / period_s) != np.floor(seconds[i - 1] / period_s)
        is_first[i] = new_period or track[i] != track[i - 1]
    return is_first


def get_vessel_ids(tracks: pl.DataFrame) -> np.ndarray:
    """Return an ascending ID per report, which changes with `mmsi` or `hull`."""
    keys = [tracks[name].fill_null(0).to_numpy() for name in ("mmsi", "hull") if name in tracks]
    counts = np.diff(find_run_bounds(*keys))
    return np.arange(1, len(counts) + 1).repeat(counts)


def find_run_bounds(track: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """Return the first row of each run of constant `track` and `keys`, then the row count."""
    changes = np.any([column[1:] != column[:-1] for column in (track, *keys)], axis=0)
    return np.concatenate([[0], np.flatnonzero(changes) + 1, [len(track)]])


def build_timeline(track: np.ndarray, seconds: np.ndarray, separation_s: float) -> np.ndarray:
    """Return ascending times for all tracks, each starting `separation_s` after the previous."""
    steps = np.diff(seconds, prepend=0)
    steps[find_run_bounds(track)[:-1]] = separation_s
    return np.cumsum(steps)
