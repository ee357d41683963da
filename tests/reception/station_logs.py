"""A station's log with known parameters, drawn independently of the calibration's own model."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
from scipy.special import ndtr

from seaken.ais.schema import REPORTS, conform_to_schema
from seaken.geo.geodesy import compute_bearing_deg, compute_destination, compute_distance_km
from seaken.geo.station import Station
from seaken.reception.calibration.polar import RANGES_KM, compute_sea_margin_db, compute_shadow_db

START = datetime(2024, 5, 1, tzinfo=UTC)
AREA = {"south": 38, "north": 42, "west": -43, "east": -37}
STATION = Station(id="ocean", lat=40, lon=-40, antenna_height_m=40, area=AREA)
LOSS_DB, SHADOW_LOSS_DB, SHIP_SPREAD_DB = 12.0, 18.0, 4.0
SPEED_KN, TRANSIT_S = 13.0, 12 * 3600


def make_track(mmsi, start_s, lat, lon, course_deg, duration_s, interval_s=10, sog=SPEED_KN):
    """Return every transmission of a ship on a straight course."""
    elapsed_s = np.arange(0, duration_s, interval_s)
    position = compute_destination(lat, lon, course_deg, sog * 1.852 * elapsed_s / 3600)
    seconds = pl.Series(START.timestamp() + start_s + elapsed_s).cast(pl.Int64)
    columns = {"mmsi": 219_000_000 + mmsi, "sog": sog, "cog": course_deg % 360, "status": 0}
    frame = pl.DataFrame(
        {"time": pl.from_epoch(seconds).dt.replace_time_zone("UTC"), **position._asdict()}
    )
    return conform_to_schema(frame.with_columns(**columns, repeated=False, own_ship=False), REPORTS)


def simulate_transmissions(days, seed=0, duct_hours=(), fault_day=None, ships_per_day=28):
    """Return all transmissions of crossing ships, with `received`, `offset_db` and `range_km`.

    The station is `LOSS_DB` worse than its file says, and shadowed from 60 to 120 degrees. From
    `fault_day` it loses another 10 dB.
    """
    rng, tracks = np.random.default_rng(seed), []
    for mmsi in range(days * ships_per_day):
        course_deg = rng.uniform(0, 360)
        closest = compute_destination(
            STATION.lat, STATION.lon, course_deg + 90, rng.uniform(3, 110)
        )
        origin = compute_destination(*closest, course_deg + 180, 145.0)
        start_s = rng.integers(-TRANSIT_S, days * 86400)
        track = make_track(mmsi, start_s, *origin, course_deg, TRANSIT_S)
        fading_db = rng.normal(0, 2, 13).repeat(360)[: track.height]
        tracks.append(track.with_columns(offset_db=rng.normal(0, SHIP_SPREAD_DB), fading=fading_db))
    hour = (pl.col("time") - START).dt.total_seconds() // 3600
    rows = pl.concat(tracks).filter(hour.is_between(0, 24 * days - 1))
    hours = rows.select(hour).to_series().to_numpy()
    path = STATION.lat, STATION.lon, rows["lat"].to_numpy(), rows["lon"].to_numpy()
    range_km, bearing_deg = compute_distance_km(*path), compute_bearing_deg(*path)
    margin_db = (
        np.interp(range_km, RANGES_KM, compute_sea_margin_db(STATION, 40)[:, 0])
        + np.isin(hours, duct_hours)
        * 0.8
        * np.interp(range_km, RANGES_KM, compute_shadow_db(STATION))
        - LOSS_DB
        - SHADOW_LOSS_DB * (np.abs(bearing_deg - 90) < 30)
        - 10 * (hours >= 24 * (days if fault_day is None else fault_day))
        + (rows["offset_db"] + rows["fading"]).to_numpy()
    )
    received = rng.random(rows.height) < 0.95 * ndtr(margin_db / 3.5)
    return rows.with_columns(received=received, range_km=range_km).drop("fading")


def get_log(transmissions):
    return transmissions.filter("received").select(REPORTS.names())
