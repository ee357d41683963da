"""Synthetic tracks. Positions are in km east and north of a station on the antimeridian."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from seaken.geo.geodesy import compute_destination
from seaken.geo.station import Station

START = datetime(2024, 5, 1, tzinfo=UTC)
AREA = {"south": -43, "north": -39, "west": 177.5, "east": -177.5}
STATION = Station(id="rock", lat=-41, lon=180, antenna_height_m=60, area=AREA)


def get_timestamp(minutes):
    return START + timedelta(minutes=minutes)


def select_minutes(first, last):
    return pl.col("time").is_between(get_timestamp(first), get_timestamp(last), "left")


def offset_position(east, north):
    return compute_destination(
        STATION.lat, STATION.lon, np.degrees(np.arctan2(east, north)), np.hypot(east, north)
    )


def make_track(
    mmsi,
    east=0.0,
    north=0.0,
    course=90.0,
    knots=10.0,
    minutes=(0, 240),
    interval_min=1.0,
    **columns,
):
    """Return a vessel's reports. `course` and `knots` may be functions of the minute."""
    minute = np.arange(*minutes, interval_min, dtype=float)
    course, knots = (
        value(minute) if callable(value) else np.full(len(minute), float(value))
        for value in (course, knots)
    )
    step = knots * 1.852 * interval_min / 60
    lat, lon = offset_position(
        east + (step * np.sin(np.radians(course))).cumsum(),
        north + (step * np.cos(np.radians(course))).cumsum(),
    )
    reports = pl.DataFrame(
        {
            "time": [get_timestamp(m) + timedelta(seconds=mmsi % 50) for m in minute],
            "lat": lat,
            "lon": lon,
            "sog": knots,
            "cog": course % 360,
        }
    )
    defaults = {
        "mmsi": mmsi,
        "heading": pl.col("cog").round() % 360,
        "status": 0 if knots.max() > 0.5 else 1,
    }
    return reports.with_columns(**defaults | columns).cast(
        {"mmsi": pl.Int64, "heading": pl.Int16, "status": pl.Int8}
    )


def make_anchored_track(mmsi, east=0.0, north=0.0, minutes=(0, 720), **columns):
    """Return the reports of a vessel that swings around its anchor at a radius of 400 m."""
    heading = (pl.col("cog") + 90).round() % 360
    return make_track(
        mmsi, east, north, lambda m: m * 1.2, 0.27, minutes, 3, heading=heading, **columns
    )


def make_traffic(minutes=(0, 240), ships=12, interval_min=1.0):
    """Return fault-free vessels that circle within 45 km of the station."""
    return pl.concat(
        make_track(
            100 + i,
            -(radius := 8 + 3 * i),
            0,
            lambda m, r=radius: np.degrees(m * 0.6 / r),
            19.44,
            minutes,
            interval_min,
        )
        for i in range(ships)
    )


def displace_reports(reports, condition, north_deg):
    return reports.with_columns(pl.col("lat") + condition * north_deg)
