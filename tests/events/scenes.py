"""Small made-up tracks with known behavior, already labelled so that no model runs."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from seaken.ais.schema import REPORTS, VESSELS, conform_to_schema
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, compute_distance_km, wrap_degrees
from seaken.tracks.clean import clean_tracks

START = datetime(2024, 5, 1, tzinfo=UTC)
ANCHORAGE, BERTH, NEXT_BERTH = (29.25, -94.6), (29.31, -94.79), (29.308, -94.805)
FREEPORT, OPEN_SEA = (28.94, -95.33), (27.5, -93.0)


def get_time(hours):
    return START + timedelta(hours=hours)


def offset_position(position, east_m=0.0, north_m=0.0):
    lat, lon = position
    return lat + north_m / 111_195, lon + east_m / 111_195 / np.cos(np.radians(lat))


def make_track(mmsi, origin, *legs, start_h=0.0, interval_min=2.0):
    """Return reports for `legs`: (hours, behavior) at rest, or (hours, position) under way."""
    hours, points, behaviors = [start_h], [origin], []
    for duration_h, target in legs:
        hours.append(hours[-1] + duration_h)
        points.append(points[-1] if isinstance(target, str) else target)
        behaviors.append(target if isinstance(target, str) else "underway")
    lat, lon = np.array(points).T
    miles = compute_distance_km(lat[:-1], lon[:-1], lat[1:], lon[1:]) / KM_PER_NAUTICAL_MILE
    times = np.arange(start_h, hours[-1] + 1e-9, interval_min / 60)
    leg = np.clip(np.searchsorted(hours, times + 1e-9) - 1, 0, len(legs) - 1)
    return pl.DataFrame(
        {
            "time": [get_time(round(hour * 3600) / 3600) for hour in times],
            "mmsi": mmsi,
            "lat": np.interp(times, hours, lat),
            "lon": wrap_degrees(np.interp(times, hours, lon)),
            "sog": (miles / np.diff(hours))[leg].round(1),
            "behavior": np.array(behaviors)[leg],
        }
    )


def remove_hours(track, first, last):
    return track.filter(~pl.col("time").is_between(get_time(first), get_time(last), "none"))


def classify_scene(*tracks):
    """Return the tracks as cleaned reports, with their own labels."""
    reports = pl.concat(tracks)
    labelled = conform_to_schema(reports, REPORTS).with_columns(reports["behavior"], confidence=1.0)
    return clean_tracks(labelled).reports


def make_vessels(*rows):
    """Return `VESSELS` from rows of MMSI, ship type and length."""
    table = pl.DataFrame(list(rows), ["mmsi", "ship_type", "length_m"], orient="row")
    return conform_to_schema(table, VESSELS)


def make_box(name, position, half_deg=0.004, **properties):
    lat, lon = position
    ring = [
        [lon + x * half_deg, lat + y * half_deg] for x, y in [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    ]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "geometry": geometry, "properties": {"name": name, **properties}}


def make_call(mmsi, wait_h=4, berth_h=6, start_h=0):
    """Return a track that arrives at hour 1, waits, and reaches `BERTH` two hours later."""
    approach = offset_position(ANCHORAGE, 18_000)
    legs = (1, ANCHORAGE), (wait_h, "anchored"), (2, BERTH), (berth_h, "moored"), (3, approach)
    return make_track(mmsi, approach, *legs, start_h=start_h)
