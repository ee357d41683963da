"""Arrival and departure times between reports, by dead reckoning."""

import numpy as np
import polars as pl

from seaken.behavior.episodes import add_episode_columns, summarize_episodes
from seaken.events.steps import compute_hours, to_times
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE

MAX_ACCELERATION_S = 1200
"""A vessel accelerates uniformly from rest, or decelerates to it, for at most this long."""


def find_timed_episodes(classified: pl.DataFrame) -> pl.DataFrame:
    """Return `EPISODES` in which a stay extends into the intervals before and after its reports.

    Args:
        classified: Classified reports of complete vessels, sorted by `track` and `time`.
    """
    reports = add_episode_columns(classified)
    return extend_stays(summarize_episodes(reports), reports)


def extend_stays(episodes: pl.DataFrame, reports: pl.DataFrame) -> pl.DataFrame:
    """Move each boundary between a stay and a passage to when the vessel stopped or started.

    Also adds each episode's `first_lat`, `first_lon`, `last_lat` and `last_lon`.

    Args:
        episodes: The result of `summarize_episodes(reports)`.
        reports: The result of `add_episode_columns`.
    """
    after = np.flatnonzero(np.diff(reports["episode"].to_numpy())) + 1
    is_passage = (episodes["behavior"] == "underway").to_numpy()
    departs = is_passage[1:]
    is_moved = episodes["end_observed"].to_numpy()[:-1] & (is_passage[:-1] != departs)
    before_s, after_s = (
        reports["time"].gather(rows).dt.epoch("us").to_numpy() / 1e6 for rows in (after - 1, after)
    )
    interval_s = after_s - before_s
    sog = reports["sog"].gather(np.where(departs, after, after - 1)).to_numpy()
    miles = reports["step_km"].gather(after).to_numpy() / KM_PER_NAUTICAL_MILE
    cruise_s = 3600 * miles / np.where(sog >= 1, sog, np.nan)
    travel_s = np.minimum(cruise_s + np.minimum(cruise_s, MAX_ACCELERATION_S / 2), interval_s)
    travel_s = np.where(np.isnan(travel_s), interval_s / 2, travel_s)
    boundary = to_times(np.where(departs, after_s - travel_s, before_s + travel_s))
    boundary = pl.select(pl.when(pl.Series(is_moved)).then(boundary)).to_series()
    boundary = boundary.extend_constant(None, min(len(episodes), 1))
    positions = reports.select("lat", "lon")
    first, last = np.append(0, after), np.append(after, len(reports)) - 1
    return episodes.with_columns(
        *positions[first[: len(episodes)]].select(pl.all().name.prefix("first_")),
        *positions[last[: len(episodes)]].select(pl.all().name.prefix("last_")),
        start=boundary.shift().fill_null(episodes["start"]),
        end=boundary.fill_null(episodes["end"]),
    ).with_columns(duration_h=compute_hours("start", "end"))
