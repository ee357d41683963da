"""Tracks, passages and voyages as simplified lines."""

import numpy as np
import polars as pl
import shapely

from seaken.ais.schema import TIME, conform_to_schema
from seaken.events.geometry import M_PER_DEGREE, encode_geometries
from seaken.events.steps import Steps, compute_hours
from seaken.geo.shoreline_data import expand_counts

TRACK_LINES = pl.Schema(
    {
        "mmsi": pl.Int64(),
        "track": pl.Int64(),
        "start": TIME,
        "end": TIME,
        "duration_h": pl.Float64(),
        "distance_km": pl.Float64(),
        "reports": pl.Int64(),
        "geometry": pl.Binary(),
    }
)
TOLERANCE_M = 15.0
_MAX_SECTION_POINTS = 500
"""Lines are simplified in sections, since Douglas-Peucker is quadratic on a ferry's round trips."""


def summarize_tracks(tracks: pl.DataFrame) -> pl.DataFrame:
    """Return one `TRACK_LINES` row per track of cleaned reports sorted by `track` and `time`."""
    length_km = pl.Series(Steps.from_tracks(tracks).compute_lengths_km())
    summary = (
        tracks.select("mmsi", "track", "time", length_km=length_km, row=pl.int_range(pl.len()))
        .group_by("track", maintain_order=True)
        .agg(
            pl.first("mmsi"),
            start=pl.first("time"),
            end=pl.last("time"),
            distance_km=(pl.sum("length_km") - pl.last("length_km")).round(2),
            reports=pl.len(),
            first=pl.first("row"),
            last=pl.last("row"),
        )
    )
    geometry = build_lines(tracks, summary["first"].to_numpy(), summary["last"].to_numpy())
    summary = summary.with_columns(geometry, duration_h=compute_hours("start", "end").round(2))
    return conform_to_schema(summary, TRACK_LINES)


def add_episode_geometry(episodes: pl.DataFrame, classified: pl.DataFrame) -> pl.DataFrame:
    """Add `geometry`: a line for each passage, and a point for each other episode.

    Args:
        episodes: The result of `find_episodes(classified)`.
        classified: Classified reports, sorted by `track` and `time`.
    """
    is_passage = (episodes["behavior"] == "underway").to_numpy()
    rows = find_report_rows(episodes.filter(is_passage), classified, "start", "end")
    geometry = encode_geometries(shapely.points(episodes["lon"], episodes["lat"]))
    values = np.array(geometry.to_list(), object)
    values[is_passage] = build_lines(classified, *rows).to_list()
    return episodes.with_columns(pl.Series("geometry", values.tolist(), pl.Binary))


def find_report_rows(
    events: pl.DataFrame, tracks: pl.DataFrame, *time_columns: str
) -> list[np.ndarray]:
    """Return, for each time column, the row of the report of the event's vessel nearest in time."""
    reports = tracks.select("mmsi", "hull", "time").with_row_index("row")
    return [
        events.select("mmsi", "hull", time=column)
        .with_row_index()
        .sort("time")
        .join_asof(
            reports, on="time", by=["mmsi", "hull"], strategy="nearest", check_sortedness=False
        )
        .sort("index")["row"]
        .to_numpy()
        .astype(np.int64)
        for column in time_columns
    ]


def build_lines(tracks: pl.DataFrame, first: np.ndarray, last: np.ndarray) -> pl.Series:
    """Return the `geometry` column of the lines through rows `first` to `last` of `tracks`."""
    if not len(first):
        return pl.Series("geometry", dtype=pl.Binary)
    step_counts = np.maximum(last - first, 1)
    line, section = expand_counts(-(-step_counts // _MAX_SECTION_POINTS))
    offset = section * _MAX_SECTION_POINTS
    point_counts = np.minimum(step_counts[line] - offset, _MAX_SECTION_POINTS) + 1
    section, index = expand_counts(point_counts)
    rows = np.minimum((first[line] + offset)[section] + index, last[line][section])
    lat, lon = tracks["lat"].to_numpy()[rows], tracks["lon"].to_numpy()[rows]
    turns = np.cumsum(np.round(np.diff(lon, prepend=lon[0]) / 360))
    line_starts = np.searchsorted(line[section], np.arange(len(first)))
    lon = lon - 360 * (turns - turns[line_starts][line[section]])
    sections = shapely.simplify(
        shapely.linestrings(lon, lat, indices=section),
        TOLERANCE_M / M_PER_DEGREE,
        preserve_topology=False,
    )
    coordinates, section = shapely.get_coordinates(sections, return_index=True)
    return encode_geometries(shapely.linestrings(coordinates, indices=line[section]))
