"""Synthetic tracks with unambiguous behavior."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from seaken.ais.schema import REPORTS, conform_to_schema
from seaken.behavior.labels import label_tracks
from seaken.geo.geodesy import compute_destination

START = datetime(2024, 5, 1, tzinfo=UTC)
STATUS = {"underway": 0, "anchored": 1, "moored": 5}


def make_track(
    behavior, mmsi=227_000_001, count=100, interval_s=60, position=(48.0, -5.0), **columns
):
    """Return one track. `columns` override the generated values."""
    rng = np.random.default_rng(mmsi)
    seconds, bow = np.arange(count) * interval_s, rng.uniform(0, 360)
    heading, sog, range_km = np.full(count, bow), np.zeros(count), np.zeros(count)
    if behavior == "underway":
        sog += rng.uniform(6, 15)
        range_km = sog * 1.852 * seconds / 3600
    elif behavior == "anchored":
        heading = (bow + 25 * np.sin(seconds / 300)) % 360
        sog, range_km = rng.uniform(0, 0.4, count), range_km - 0.15
    lat, lon = compute_destination(*position, heading, range_km)
    lat, lon = compute_destination(lat, lon, rng.uniform(0, 360, count), 0.002)
    values = {
        "time": pl.Series(seconds * 10**6).cast(pl.Duration("us")) + START,
        "mmsi": mmsi,
        "lat": lat,
        "lon": lon,
        "sog": sog.round(1),
        "cog": heading,
        "heading": heading.astype(int),
        "status": STATUS[behavior],
    }
    return conform_to_schema(pl.DataFrame(values | columns), REPORTS).with_columns(track="mmsi")


def make_fleet(vessels_per_class=4, first_mmsi=227_000_000, **options):
    """Return `vessels_per_class` tracks of each behavior, with `raw_label` and `label`."""
    behaviors = enumerate(list(STATUS) * vessels_per_class)
    return label_tracks(
        pl.concat(make_track(behavior, first_mmsi + n, **options) for n, behavior in behaviors)
    )
