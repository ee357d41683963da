"""The paper's preprocessing, as specified in Sections 3.1 and 4.1. Does not import torch."""

import numpy as np
import polars as pl

from seaken.behavior.windows import MAX_GAP_S, ReportArrays

MAX_WINDOWS_PER_CLASS = 5000


def clean_reports(tracks: pl.DataFrame) -> pl.DataFrame:
    """Apply the paper's cleaning.

    A missing speed or course is interpolated linearly in time. Reports with no heading, those of a
    track with no speed or course at all, and a vessel's duplicate positions are dropped. A position
    or speed more than three standard deviations from its track's mean is interpolated too.
    """
    radians = pl.col("cog").radians()
    course = pl.arctan2(_interpolate_nulls(radians.sin()), _interpolate_nulls(radians.cos()))
    return (
        tracks.with_columns(
            _interpolate_nulls(pl.col("sog")).over("track"),
            pl.col("cog").fill_null((course.degrees() % 360).over("track")),
        )
        .drop_nulls(["sog", "cog", "heading"])
        .unique(["mmsi", "lat", "lon"], keep="first", maintain_order=True)
        .with_columns(_interpolate_outliers(pl.col(name)).over("track") for name in ("lat", "sog"))
        .with_columns(
            _wrap_longitude(_interpolate_outliers(_unwrap_longitude(pl.col("lon")))).over("track")
        )
    )


def balance_classes(labels: np.ndarray, seed: int) -> np.ndarray:
    """Return the indices of equally many windows per class, at most `MAX_WINDOWS_PER_CLASS`."""
    rng = np.random.default_rng(seed)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    count = min(MAX_WINDOWS_PER_CLASS, *map(len, members)) if members else 0
    kept = [rng.choice(rows, count, replace=False) for rows in members]
    return np.sort(np.concatenate([np.empty(0, int), *kept]))


def compute_paper_features(windows: ReportArrays) -> dict[str, np.ndarray]:
    """Return (LAT, LON, SOG, COG, HEA, T), each of shape (windows, reports).

    Training data has no missing angles. For inference on any track, a missing heading or course is
    replaced by the other.
    """
    cog = np.where(np.isnan(windows.cog), windows.heading, windows.cog)
    heading = np.where(np.isnan(windows.heading), windows.cog, windows.heading)
    interval = np.abs(np.diff(windows.seconds, axis=1, prepend=windows.seconds[:, 1:2]))
    return {
        "lat": windows.lat,
        "lon": windows.lon,
        "sog": windows.sog,
        "cog": np.nan_to_num(cog),
        "heading": np.nan_to_num(heading),
        "interval_s": np.minimum(interval, MAX_GAP_S),
    }


def _interpolate_outliers(values: pl.Expr) -> pl.Expr:
    outlier = ((values - values.mean()).abs() > 3 * values.std()).fill_null(False)
    return _interpolate_nulls(pl.when(~outlier).then(values))


def _interpolate_nulls(values: pl.Expr) -> pl.Expr:
    return values.interpolate_by("time").forward_fill().backward_fill()


def _unwrap_longitude(lon: pl.Expr) -> pl.Expr:
    """Make longitudes continuous across the antimeridian."""
    return lon - 360 * ((lon - lon.first()) / 360).round()


def _wrap_longitude(lon: pl.Expr) -> pl.Expr:
    return lon - 360 * (lon / 360).round()
