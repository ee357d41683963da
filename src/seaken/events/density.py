"""Density: the hours that vessels spend in each cell of a grid, however often they report."""

import math
from collections.abc import Iterable

import numpy as np
import polars as pl

from seaken.errors import SeakenError
from seaken.events.steps import Steps
from seaken.geo.shoreline_data import expand_counts

DEFAULT_CELL_DEG = 0.01
MIN_CELL_DEG, MAX_CELL_DEG = 0.0005, 30.0
_CHUNK_STEPS = 100_000


def check_cell_size(cell_deg: float) -> None:
    if not MIN_CELL_DEG <= cell_deg <= MAX_CELL_DEG:
        raise SeakenError(
            f"--cell-deg {cell_deg:g}: give a size of {MIN_CELL_DEG:g} to {MAX_CELL_DEG:g} degrees"
        )


def count_cell_hours(tracks: pl.DataFrame, cell_deg: float, by: str | None = None) -> pl.DataFrame:
    """Divide the time between each vessel's reports among the cells on the line between them.

    Args:
        tracks: Cleaned reports of complete vessels, sorted by `track` and `time`.
        cell_deg: The side of a cell. Cell edges are its multiples.
        by: A column of `tracks`. The time after a report counts towards that report's value.

    Returns:
        `row`, `column`, the column `by`, `vessel_hours` and `vessel_count`, for `sum_cell_hours`.
    """
    steps = Steps.from_tracks(tracks)
    labels = tracks.select("mmsi", *([by] if by else []))
    keys = ["row", "column", *labels.columns]
    chunks = []
    for start in range(0, len(tracks), _CHUNK_STEPS):
        rows = start + np.flatnonzero(steps.duration_s[start : start + _CHUNK_STEPS] > 0)
        step, low, high = _split_steps(steps, rows, cell_deg)
        lat, lon = steps.interpolate_positions(step, (low + high) / 2)
        sections = labels[step].with_columns(
            row=_get_cell_index(np.minimum(lat, 90 - 1e-7), cell_deg),
            column=_get_cell_index(np.where(lon > 180 - 1e-9, -180, lon), cell_deg),
            vessel_hours=(high - low) * steps.duration_s[step] / 3600,
        )
        chunks.append(sections.group_by(keys).sum())
    return (
        pl.concat(chunks)
        .group_by(key for key in keys if key != "mmsi")
        .agg(pl.sum("vessel_hours"), vessel_count=pl.n_unique("mmsi").cast(pl.Int64))
    )


def sum_cell_hours(counts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Add up results of `count_cell_hours` for different vessels, in memory linear in the cells."""

    def add_frames(frames: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(frames).group_by(pl.exclude("vessel_hours", "vessel_count")).sum()

    pending: list[pl.DataFrame] = []
    for frame in counts:
        pending.append(frame)
        if sum(map(len, pending)) > 3 * len(pending[0]):
            pending = [add_frames(pending)]
    return add_frames(pending)


def to_density_table(counts: pl.DataFrame, cell_deg: float) -> pl.DataFrame:
    """Replace `row` and `column` by the `lat` and `lon` of the cell's center, and sort."""
    digits = 6 - min(math.floor(math.log10(cell_deg)), 0)
    table = counts.select(
        ((pl.col("row") + 0.5) * cell_deg).round(digits).alias("lat"),
        ((pl.col("column") + 0.5) * cell_deg).round(digits).alias("lon"),
        pl.exclude("row", "column"),
    )
    table = table.with_columns(pl.col("vessel_hours").round(6)).filter(pl.col("vessel_hours") > 0)
    return table.sort(pl.exclude("vessel_hours", "vessel_count"))


def _get_cell_index(degrees: np.ndarray, cell_deg: float) -> np.ndarray:
    return np.floor(degrees / cell_deg + 1e-9).astype(np.int32)


def _split_steps(
    steps: Steps, rows: np.ndarray, cell_deg: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut steps at cell edges. Return each section's step, and its start and end as fractions."""
    cuts = [np.arange(len(rows) + 1, dtype=float)]
    for origin, change in ((steps.lat, steps.lat_change), (steps.lon, steps.lon_change)):
        origin, change = origin[rows], change[rows]
        first, last = _get_cell_index(origin, cell_deg), _get_cell_index(origin + change, cell_deg)
        index, offset = expand_counts(np.abs(last - first).astype(np.int64))
        edge = (np.minimum(first, last)[index] + 1 + offset) * cell_deg
        cuts.append(index + np.clip((edge - origin[index]) / change[index], 0, 1))
    bounds = np.unique(np.concatenate(cuts))
    index = bounds[:-1].astype(np.int64)
    return rows[index], bounds[:-1] - index, bounds[1:] - index
