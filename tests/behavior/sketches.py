"""Analytic tracks, independent of the simulator that generates the model's training data."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from seaken.ais.schema import REPORTS, conform_to_schema
from seaken.geo.geodesy import wrap_degrees

START = datetime(2024, 5, 1, tzinfo=UTC)
METRES_PER_DEGREE = 111_195


def _compute_leg(behavior, seconds, knots):
    """Return metres east, metres north and the heading."""
    hours = seconds / 3600
    if behavior == "anchored":
        bearing = np.radians(35 * hours + 8 * np.sin(20 * hours))
        return 200 * np.sin(bearing), 200 * np.cos(bearing) - 200, np.degrees(bearing) + 180
    if behavior == "moored":
        return 0 * hours, 0 * hours, 0 * hours + 75
    return knots * 1852 * hours, 0 * hours, 0 * hours + (90 if behavior == "underway" else 5)


def make_voyage(*legs, interval_s=60, lat=48.0, lon=-5.0, mmsi=227000001, seed=0):
    """Return a track of (behavior, minutes) legs with a `truth` column. `drifting` is 0.4 kn."""
    frames, east, north, elapsed_s = [], 0.0, 0.0, 0
    for behavior, minutes in legs:
        seconds = np.arange(0, 60 * minutes + 1, interval_s, dtype=float)
        x, y, heading = _compute_leg(behavior, seconds, 9 if behavior == "underway" else 0.4)
        sog = np.hypot(np.diff(x), np.diff(y)) / interval_s * 3600 / 1852
        columns = {"s": elapsed_s + seconds, "x": east + x, "y": north + y, "heading": heading}
        truth = pl.lit(behavior.replace("drifting", "underway"))
        frames.append(pl.DataFrame(columns)[:-1].with_columns(sog=sog.round(1), truth=truth))
        east, north, elapsed_s = east + x[-1], north + y[-1], elapsed_s + seconds[-1]
    path = pl.concat(frames)
    x, y = path.select("x", "y").to_numpy().T + np.random.default_rng(seed).normal(
        0, 1, (2, len(path))
    )
    reports = path.with_columns(
        time=START + pl.duration(seconds="s"),
        mmsi=mmsi,
        lat=lat + y / METRES_PER_DEGREE,
        lon=wrap_degrees(lon + x / METRES_PER_DEGREE / np.cos(np.radians(lat))),
        heading=pl.col("heading").round() % 360,
        repeated=False,
        own_ship=False,
    )
    return conform_to_schema(reports, REPORTS).with_columns(path["truth"], track=pl.col("mmsi"))


def make_port_call(**settings):
    legs = ("underway", 60), ("anchored", 240), ("underway", 40), ("moored", 240), ("underway", 30)
    return make_voyage(*legs, **settings)


def make_course(knots, course_deg, minutes=240, lat=46.0, lon=-9.0, mmsi=227000001):
    """Return one report a minute in open water. `knots` and `course_deg` may be arrays."""
    knots, course_deg = (np.broadcast_to(values, minutes) * 1.0 for values in (knots, course_deg))
    step_deg, course = knots * 1852 / 60 / METRES_PER_DEGREE, np.radians(course_deg)
    reports = pl.DataFrame(
        {
            "lat": lat + np.cumsum(step_deg * np.cos(course)),
            "lon": lon + np.cumsum(step_deg * np.sin(course)) / np.cos(np.radians(lat)),
            "sog": knots,
            "cog": course_deg % 360,
            "heading": course_deg.round() % 360,
        }
    ).with_columns(
        time=START + pl.duration(minutes=pl.int_range(minutes)),
        mmsi=mmsi,
        repeated=False,
        own_ship=False,
    )
    return conform_to_schema(reports, REPORTS).with_columns(track=pl.col("mmsi"))
