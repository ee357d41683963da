"""Windows of 50 reports from one vessel: the input of the paper's networks and the baselines."""

from typing import NamedTuple

import numpy as np
import polars as pl

from seaken.errors import SeakenError
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, compute_distance_km

WINDOW_LENGTH = 50
MAX_GAP_S = 600


class ReportArrays(NamedTuple):
    """Report fields of shape (reports,) or (windows, reports). Missing values are NaN."""

    seconds: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    sog: np.ndarray
    cog: np.ndarray
    heading: np.ndarray

    def take_rows(self, rows: np.ndarray | slice) -> ReportArrays:
        return ReportArrays(*(values[rows] for values in self))


class LabelledWindows(NamedTuple):
    windows: ReportArrays
    labels: np.ndarray


def to_report_arrays(tracks: pl.DataFrame) -> ReportArrays:
    """Convert `tracks` to arrays, filling a missing `sog` with the speed made good."""
    columns = tracks.select(
        pl.col("time").dt.epoch("us") / 1e6,
        pl.col("lat", "lon").cast(pl.Float64),
        pl.col("sog", "cog", "heading").cast(pl.Float32),
    )
    reports = ReportArrays(*(column.to_numpy() for column in columns))
    rows, track, sog = (
        np.flatnonzero(np.isnan(reports.sog)),
        tracks["track"].to_numpy(),
        reports.sog.copy(),
    )
    before, after = (
        reports.take_rows(np.where(track[neighbor] == track[rows], neighbor, rows))
        for neighbor in (np.maximum(rows - 1, 0), np.minimum(rows + 1, len(track) - 1))
    )
    miles = compute_distance_km(before.lat, before.lon, after.lat, after.lon) / KM_PER_NAUTICAL_MILE
    sog[rows] = miles * 3600 / np.maximum(after.seconds - before.seconds, 1)
    return reports._replace(sog=sog)


def downsample_tracks(tracks: pl.DataFrame, period_s: int = 60) -> pl.DataFrame:
    """Keep each track's first report in each UTC-aligned period of `period_s` seconds."""
    return tracks.filter(is_first_in_period(period_s))


def get_index_in_run(labelled: pl.DataFrame) -> np.ndarray:
    """Return each report's index in its run: one track, one label, no gap over `MAX_GAP_S`."""
    is_start = (
        _has_changed(pl.col("track"))
        | _has_changed(pl.col("label"))
        | (pl.col("time").diff() > pl.duration(seconds=MAX_GAP_S))
    )
    row = pl.int_range(pl.len())
    return labelled.select(row - pl.when(is_start).then(row).forward_fill()).to_series().to_numpy()


def find_labelled_windows(labelled: pl.DataFrame, stride: int = WINDOW_LENGTH) -> np.ndarray:
    """Return row indices, (windows, `WINDOW_LENGTH`), of the windows within labelled runs."""
    offset = get_index_in_run(labelled) - (WINDOW_LENGTH - 1)
    ends = (offset >= 0) & (offset % stride == 0) & labelled["label"].is_not_null().to_numpy()
    return np.flatnonzero(ends)[:, None] + np.arange(1 - WINDOW_LENGTH, 1)


def get_window_labels(labelled: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
    return labelled["label"].gather(rows[:, 0]).to_numpy().astype(np.int64)


class WindowSampler:
    """Samples class-balanced training windows at arbitrary offsets.

    A vessel's weight within a class is the square root of its window count, so that a few long
    episodes do not dominate the class.
    """

    def __init__(self, labelled: pl.DataFrame) -> None:
        rows = find_labelled_windows(labelled, stride=5)
        if not len(rows):
            raise create_no_windows_error()
        self.reports, self.starts = to_report_arrays(labelled), rows[:, 0]
        self.labels = get_window_labels(labelled, rows)
        weight = pl.len().over("mmsi", "label") ** -0.5
        windows = labelled.select("mmsi", "label")[self.starts].with_columns(weight=weight)
        normalized = windows.select(pl.col("weight") / pl.col("weight").sum().over("label"))
        self.probabilities = (normalized["weight"] / normalized["weight"].sum()).to_numpy()

    def sample_windows(self, count: int, rng: np.random.Generator) -> LabelledWindows:
        indices = rng.choice(len(self.starts), count, p=self.probabilities)
        rows = self.starts[indices, None] + np.arange(WINDOW_LENGTH)
        return LabelledWindows(self.reports.take_rows(rows), self.labels[indices])


def create_no_windows_error() -> SeakenError:
    return SeakenError(
        f"no ship has {WINDOW_LENGTH} consecutive usable reports, at most one per minute, with one "
        f"label and no gap over {MAX_GAP_S // 60} minutes. Provide longer tracks"
    )


def is_first_in_period(period_s: int = 60) -> pl.Expr:
    """Return the mask of the reports that `downsample_tracks` keeps."""
    return _has_changed(pl.col("track")) | _has_changed(pl.col("time").dt.epoch("s") // period_s)


def _has_changed(values: pl.Expr) -> pl.Expr:
    return values.ne_missing(values.shift())
