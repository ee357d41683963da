"""Rule-based pseudo-labels for unlabelled tracks, assigned only to unambiguous reports.

The rules use context that the network never receives: the whole stationary episode, the coastline,
and other vessels' episodes at that position. Cases between the thresholds remain unlabelled.
"""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from seaken.behavior.default.motion import build_timeline
from seaken.behavior.model import ANCHORED, MOORED, UNDERWAY
from seaken.geo.coastline import distance_to_land_km
from seaken.geo.geodesy import (
    EARTH_RADIUS_KM,
    compute_bearing_deg,
    compute_distance_km,
    wrap_degrees,
)

MOVING_KN = 1.3
STATIONARY_KN = 0.5

_SOG, _MINUTES, _LAND_KM, _RADIUS = map(pl.col, ("sog", "minutes", "land_km", "radius_m"))
_STEP, _TURN = pl.col("step_m"), pl.col("turn_deg")
"""An episode's median displacement and heading change over 30 minutes."""
_LONG_STEP, _LONG_TURN = pl.col("long_step_m"), pl.col("long_turn_deg")
"""The same over two hours."""


def compute_pseudo_labels(tracks: pl.DataFrame) -> pl.Series:
    """Return an index into `CLASSES`, or null, for `tracks` of at most one report per minute."""
    reports = _add_displacements(_add_episode_ids(tracks))
    episodes = _classify_episodes(_summarize_episodes(reports))
    reports = reports.join(episodes, on="episode", how="left", maintain_order="left")

    making_way = (_SOG >= STATIONARY_KN) & (pl.min_horizontal("previous_3_m", "next_3_m") > 35)
    drifting = pl.min_horizontal("previous_60_m", "next_60_m") > 250
    limit_m = 10 + 3 * _STEP.fill_null(0).clip(0, 15)
    at_berth = (_SOG < STATIONARY_KN) & (pl.min_horizontal("previous_10_m", "next_10_m") < limit_m)
    at_berth |= (_MINUTES > 150) & (pl.max_horizontal("previous_10_m", "next_10_m") < limit_m)
    pause = (_MINUTES < 3) & pl.col("between_moves")
    label = (
        pl.when(pl.col("moving") | (_RADIUS > 700) & (_STEP > 130) & drifting)
        .then(UNDERWAY)
        .when("anchored")
        .then(ANCHORED)
        .when(pl.col("moored") & at_berth)
        .then(MOORED)
        .when(making_way & (pl.col("moored") | (_MINUTES < 60)) | pause)
        .then(UNDERWAY)
    )
    return reports.select(label=label.cast(pl.Int8)).to_series()


def _is_swinging() -> pl.Expr:
    """Match long episodes with sustained bounded motion, opposite to the turn if it is known."""
    afloat = _LAND_KM > 0.08
    by_heading = (_STEP > 3) & (_LONG_TURN >= 4) & (_RADIUS > 10) & (pl.col("against_bow") > 0.6)
    by_heading &= afloat | (_TURN >= 4) & (_STEP > 6)
    by_position = (_STEP > 5) & (_LONG_STEP > 1.4 * _STEP) & (_RADIUS > 16) & (_MINUTES > 330)
    by_position &= afloat | (_STEP > 9) & (_RADIUS > 25) & (_MINUTES > 600)
    bounded = (_RADIUS < 550) & (_STEP < 110) & (pl.col("median_sog") < STATIONARY_KN)
    return (
        (_MINUTES > 150)
        & bounded
        & pl.when(_TURN.is_null()).then(by_position).otherwise(by_heading)
    )


def _is_fixed() -> pl.Expr:
    """Match long episodes whose median displacement does not grow from 30 minutes to two hours."""
    ashore = _LAND_KM < 0.05
    aligned = (_LONG_TURN <= 2) & ((_LONG_STEP < 6) | ashore & (_LONG_STEP < 25))
    aligned |= (_LONG_TURN <= 6) & ashore & (_LONG_STEP < 4)
    noise_m = pl.when(ashore).then(14).otherwise(6)
    fixed = (_LONG_STEP < 4) | (_LONG_STEP < 1.25 * _STEP) & (noise_m > _STEP)
    return (_MINUTES > 150) & pl.when(_TURN.is_null()).then(fixed).otherwise(aligned)


def _classify_episodes(episodes: pl.DataFrame) -> pl.DataFrame:
    """Add `anchored` and `moored`. Ambiguous episodes at a quay or the shore are moored."""
    episodes = episodes.with_columns(
        swinging=_is_swinging().fill_null(False), fixed=_is_fixed().fill_null(False)
    )
    episodes = episodes.with_columns(
        at_quay=_count_neighbors(episodes, "fixed", 0.15) >= 2,
        swinging_near=_count_neighbors(episodes, "swinging", 0.4) > 0,
    )
    stationary = (_MINUTES >= 8) & (pl.col("median_sog") < 0.3) & ~pl.col("swinging_near")
    at_quay = pl.col("at_quay") & (_STEP < 25) & (_TURN.fill_null(0) <= 8) & (_LAND_KM < 0.3)
    port_call = pl.col("between_moves") & (_MINUTES <= 240) & (_LAND_KM < 0.1)
    moored_by_position = stationary & (at_quay | port_call)
    return episodes.drop("track", "moving", "lat", "lon", "against_bow").with_columns(
        anchored=pl.col("swinging") & ~pl.col("at_quay"),
        moored=pl.col("fixed") & ~pl.col("swinging") | moored_by_position,
    )


def _count_neighbors(episodes: pl.DataFrame, column: str, radius_km: float) -> np.ndarray:
    """Count the episodes within `radius_km` of each episode for which `column` is true."""
    lat, lon = np.radians(episodes.select("lat", "lon").to_numpy().T)
    points = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    tree = KDTree(points[episodes[column].to_numpy()])
    return tree.query_ball_point(points, radius_km / EARTH_RADIUS_KM, return_length=True)


def _add_episode_ids(tracks: pl.DataFrame) -> pl.DataFrame:
    """Add `moving`, where two reports' speeds and positions agree, and its run ID `episode`."""
    lat, lon = tracks.select("lat", "lon").to_numpy().T
    step_km = pl.Series(compute_distance_km(lat, lon, np.roll(lat, 1), np.roll(lon, 1)))
    hours = pl.col("time").diff().dt.total_seconds() / 3600
    kmh = pl.when(pl.col("track").diff() == 0).then(step_km / hours)
    confirmed = (kmh > 1.5) & (_SOG.shift() > 0.8) | (kmh.shift(-1) > 1.5) & (_SOG.shift(-1) > 0.8)
    moving = ((_SOG >= MOVING_KN) & confirmed).fill_null(False)
    reports = tracks.select("track", "time", "lat", "lon", "sog", "heading", moving=moving)
    return reports.with_columns(episode=pl.struct("track", "moving").rle_id())


def _add_displacements(reports: pl.DataFrame) -> pl.DataFrame:
    """Add each report's displacement and heading change at fixed time offsets."""
    track, episode, lat, lon = (
        reports[name].to_numpy() for name in ("track", "episode", "lat", "lon")
    )
    heading = reports["heading"].cast(pl.Float32).to_numpy()
    timeline = build_timeline(track, reports["time"].dt.epoch("s").to_numpy(), 86_400)
    centre = reports.select(pl.col("lat", "lon").median().over("episode")).to_numpy().T
    displacements = {"from_centre_m": 1000 * compute_distance_km(lat, lon, *centre)}
    for minutes in (-60, -10, -3, 3, 10, 30, 60, 120):
        target_s = timeline + 60 * minutes
        rows = (timeline.searchsorted(target_s) - (minutes < 0)).clip(0, len(timeline) - 1)
        valid = np.abs(timeline[rows] - target_s) < 200 + 20 * abs(minutes)
        valid &= episode[rows] == episode if abs(minutes) >= 30 else track[rows] == track
        name = f"next_{minutes}" if minutes > 0 else f"previous_{-minutes}"
        metres = 1000 * compute_distance_km(lat, lon, lat[rows], lon[rows])
        displacements[f"{name}_m"] = np.where(valid, metres, np.nan).astype(np.float32)
        if minutes in (30, 120):
            turn = np.where(valid, wrap_degrees(heading[rows] - heading), np.nan)
            displacements[f"{name}_deg"] = np.abs(turn)
        if minutes == 120:
            stern_bearing = heading + turn / 2 - 90 * np.sign(turn)
            bearing = compute_bearing_deg(lat, lon, lat[rows], lon[rows])
            displacements["against_bow"] = np.cos(np.radians(bearing - stern_bearing)) * np.sign(
                np.abs(turn)
            )
    return reports.hstack(pl.DataFrame(displacements, nan_to_null=True))


def _summarize_episodes(reports: pl.DataFrame) -> pl.DataFrame:
    episodes = reports.group_by("episode", maintain_order=True).agg(
        pl.col("track", "moving").first(),
        pl.col("lat", "lon", "against_bow").median(),
        minutes=(pl.col("time").last() - pl.col("time").first()).dt.total_seconds() / 60,
        median_sog=_SOG.median(),
        radius_m=pl.col("from_centre_m").quantile(0.8),
        step_m=pl.col("next_30_m").median(),
        long_step_m=pl.col("next_120_m").median(),
        turn_deg=pl.col("next_30_deg").median(),
        long_turn_deg=pl.col("next_120_deg").median(),
    )
    moving = pl.col("moving")
    return episodes.with_columns(
        between_moves=(moving.shift(1) & moving.shift(-1)).over("track").fill_null(False),
        land_km=distance_to_land_km(*episodes.select("lat", "lon").to_numpy().T),
    )
