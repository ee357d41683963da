"""The behavior page."""

import polars as pl

from seaken.behavior.model import BEHAVIORS, CLASSES
from seaken.files import PathLike
from seaken.report.basemap import build_basemap, compute_view_box, encode_positions
from seaken.report.encode import encode_array, encode_columns
from seaken.report.page import Section, write_page
from seaken.report.sections import MAX_ROWS, tiles
from seaken.report.tracks import TrackSample

LEADING_COLUMNS = ("name", "behavior", "start", "duration_h", "mmsi", "end")


def behavior_sections(tracks: TrackSample | pl.DataFrame, episodes: pl.DataFrame) -> list[Section]:
    """Build the sections of the behavior page.

    Args:
        tracks: Classified reports, or a `TrackSample` of them.
        episodes: The table that `behavior_episodes` returns.

    Returns:
        The totals, and a linked map, episode table and timeline.
    """
    if isinstance(tracks, pl.DataFrame):
        classified, tracks = tracks, TrackSample()
        tracks.add(classified.sort("track", "time"))
    note, listed = str(tracks), episodes
    if episodes.height > MAX_ROWS:
        note += f" The longest {MAX_ROWS:,} of {episodes.height:,} episodes are listed."
        listed = episodes.top_k(MAX_ROWS, by="duration_h")
    listed = listed.sort(pl.col("name").fill_null("") == "", "name", "mmsi", "start")
    if "start_observed" in listed.columns:
        note += " A hatched end of a bar is where the data stops, not an arrival or a departure."
    points = tracks.points
    box = compute_view_box(
        points["lat"].to_numpy(), points["lon"].to_numpy(), outlier_fraction=0.001
    )
    data = {
        "basemap": build_basemap(box),
        "behaviors": BEHAVIORS,
        "points": _encode_points(points),
        "episodes": encode_columns(listed.select(*LEADING_COLUMNS, pl.exclude(LEADING_COLUMNS))),
    }
    return [_build_totals(tracks, episodes), Section("behavior", "Tracks and episodes", data, note)]


def write_behavior_page(
    path: PathLike,
    tracks: TrackSample | pl.DataFrame,
    episodes: pl.DataFrame,
    *,
    subtitle: str = "",
    simulated: bool = False,
) -> None:
    sections = behavior_sections(tracks, episodes)
    write_page(path, "Vessel behavior", sections, subtitle=subtitle, simulated=simulated)


def _build_totals(tracks: TrackSample, episodes: pl.DataFrame) -> Section:
    hours = {
        f"hours {behavior}": float(episodes.filter(behavior=behavior)["duration_h"].sum())
        for behavior in CLASSES
    }
    counts = {"ships": episodes["mmsi"].n_unique(), "reports": tracks.reports}
    return tiles({**counts, "episodes": episodes.height, **hours})


def _encode_points(points: pl.DataFrame) -> dict[str, object]:
    starts = points.with_row_index().filter(pl.col("track").is_first_distinct())
    return {
        **encode_positions(points),
        "behavior": encode_array(
            points["behavior"].cast(pl.Enum(BEHAVIORS)).to_physical(), "uint8"
        ),
        "starts": [*starts["index"], points.height],
        "mmsi": starts["mmsi"].to_list(),
    }
