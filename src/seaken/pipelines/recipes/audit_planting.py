"""Faults and degradations that are applied to real or simulated logs, to train and to score."""

from datetime import timedelta

import numpy as np
import polars as pl

from seaken.geo.coastline import is_land
from seaken.geo.geodesy import compute_destination, compute_distance_km, wrap_degrees
from seaken.geo.station import Station

FIRST_PLANTED_MMSI = 700_000_000
NEAR_KM = 30.0
MIN_REPORTS = 5


def downsample_reports(reports: pl.DataFrame, interval_s: int) -> pl.DataFrame:
    """Keep each vessel's first report in each `interval_s`. 0 keeps all."""
    if not interval_s:
        return reports
    key = pl.struct("mmsi", pl.col("time").dt.epoch("s") // interval_s)
    return reports.sort("time", maintain_order=True).filter(key.is_first_distinct())


def add_late_copies(reports: pl.DataFrame, station: Station, delay_s: int) -> pl.DataFrame:
    """Add a second station that receives 7 reports in 10, and whose clock is `delay_s` late."""
    copies = reports.sample(fraction=0.7, seed=0).with_columns(
        pl.col("time") + timedelta(seconds=delay_s), station=pl.lit("late")
    )
    return pl.concat([reports.with_columns(station=pl.lit(station.id)), copies])


def plant_spoofers(
    reports: pl.DataFrame,
    station: Station,
    count: int,
    rng: np.random.Generator,
    range_km: tuple[float, float] = (150, 320),
    minutes: tuple[float, float] = (20, 240),
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Copy sections of near tracks to open sea, under new MMSIs, with their real losses.

    A section starts at a random report of a random vessel-hour within `NEAR_KM` of the station.
    Its range is uniform in `range_km`, and its duration log-uniform in `minutes`.

    Returns:
        The planted reports, and one fault per section.
    """
    site = station.lat, station.lon
    near = reports.filter(compute_distance_km(*site, *reports["lat", "lon"].to_numpy().T) < NEAR_KM)
    starts = near.filter(pl.struct("mmsi", pl.col("time").dt.truncate("1h")).is_first_distinct())
    tracks, sections = near.partition_by("mmsi", as_dict=True), list[pl.DataFrame]()
    while len(sections) < count:
        mmsi, start = starts["mmsi", "time"].row(int(rng.integers(starts.height)))
        start += timedelta(minutes=rng.uniform(0, 60))
        end = start + timedelta(minutes=np.exp(rng.uniform(*np.log(minutes))))
        section = tracks[(mmsi,)].filter(pl.col("time").is_between(start, end))
        if section.height < MIN_REPORTS:
            continue
        lat, lon = section["lat", "lon"].to_numpy().T
        to_lat, to_lon = compute_destination(*site, rng.uniform(0, 360), rng.uniform(*range_km))
        stretch = np.cos(np.radians(lat[0])) / np.cos(np.radians(to_lat))
        lat, lon = lat - lat[0] + to_lat, wrap_degrees((lon - lon[0]) * stretch + to_lon)
        if not is_land(lat, lon).any():
            planted_mmsi = pl.lit(FIRST_PLANTED_MMSI + len(sections), pl.Int64)
            sections.append(section.with_columns(lat=lat, lon=lon, mmsi=planted_mmsi))
    planted = pl.concat(sections)
    faults = planted.group_by("mmsi", maintain_order=True).agg(
        kind=pl.lit("out_of_range"), start=pl.min("time"), end=pl.max("time"), coverage=1.0
    )
    return planted, faults
