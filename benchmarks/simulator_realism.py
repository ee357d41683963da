"""Measure the Brest station's log and a simulated log of the same station in the same way.

    python -m benchmarks.simulator_realism

Each label says whether a ship's transmission 60 s after a received one was received too. Residuals
are labels less the mean of their range and bearing bin, and each statistic is the correlation of
residuals over one kind of pair. Only Brest's days 1 to 10 are used.
"""

import tempfile
from datetime import timedelta

import numpy as np
import polars as pl

import seaken
from benchmarks.measure import DATA
from seaken.geo.geodesy import compute_bearing_deg, compute_distance_km

STATION = seaken.load_station(DATA / "receivers/brest.toml")
SHADOWED_STATION = STATION.model_copy(update={"sensitivity_dbm": -88})
"""Simulated land is flat, so a less sensitive receiver stands in for Brest's hills."""
DAYS = 10
BBOX = "-9,46,-3,50.5"
HOUR = pl.col("time").dt.epoch("s") // 3600


def add_path(table):
    path = STATION.lat, STATION.lon, table["lat"].to_numpy(), table["lon"].to_numpy()
    return table.with_columns(
        range_km=compute_distance_km(*path), bearing=compute_bearing_deg(*path), hour=HOUR
    ).filter(pl.col("range_km").is_between(20, 300))


def compute_correlations(labels):
    bins = pl.col("range_km").log() // 0.15, pl.col("bearing") // 15
    labels = add_path(labels).with_columns(pl.col("heard").cast(pl.Float64))
    labels = labels.with_columns(residual=pl.col("heard") - pl.col("heard").mean().over(*bins))
    runs = labels.group_by("mmsi", "hour").agg(pl.mean("residual"), count=pl.len())
    ship, hour, residual, count = (column.to_numpy() for column in runs)
    lag, same_ship = abs(hour[:, None] - hour), ship[:, None] == ship
    products, weight = np.outer(residual, residual), np.sqrt(np.outer(count, count))
    pairs = {
        "one ship, hours 3 or more apart": same_ship & (lag >= 3),
        "one ship, consecutive hours": same_ship & (lag == 1),
        "two ships, the same hour": ~same_ship & (lag == 0),
        "two ships, consecutive hours": ~same_ship & (lag == 1),
        "two ships, 6 hours apart": ~same_ship & (lag == 6),
    }
    variance = labels["residual"].var()
    return {"mean label": labels["heard"].mean()} | {
        name: np.average(products[mask], weights=weight[mask]) / variance
        for name, mask in pairs.items()
    }


def compute_range_statistics(reports):
    """`reports` has about one transmission a minute from each moving ship."""
    runs = add_path(reports).group_by("mmsi", "hour").agg(pl.max("range_km"), count=pl.len())
    furthest = runs.group_by("hour").agg(pl.max("range_km")).sort("hour")["range_km"].log()
    far = runs.filter(pl.col("range_km").log() > furthest.median() + np.log(1.3))
    return {
        "median hourly range, km": np.exp(furthest.median()),
        "its 90th percentile over the median": np.exp(furthest.quantile(0.9) - furthest.median()),
        "its correlation with the next hour's": np.corrcoef(furthest[1:], furthest[:-1])[0, 1],
        "far ship-hours with at most 2 reports": (far["count"] <= 2).mean(),
    }


def measure_brest():
    labels = pl.read_parquet(DATA / "receivers/brest-announced-slots.parquet")
    reports = seaken.read_ais(DATA / "tracks/brest-15-days.csv.zst").reports
    is_early = pl.col("time") < pl.col("time").min() + timedelta(days=DAYS)
    # A moving ship transmits every 6 to 10 s, so 8 s of each minute hold about one transmission.
    sampled = reports.filter(is_early, pl.col("time").dt.second() < 8, pl.col("sog") > 3)
    return compute_correlations(labels.filter(is_early)) | compute_range_statistics(sampled)


def measure_simulated_log(reports):
    moving = reports.filter(pl.col("sog") > 3, transceiver="A").sort("mmsi", "time")
    interval = (pl.col("time").shift(-1) - pl.col("time")).over("mmsi")
    labels = moving.with_columns(heard=(interval < timedelta(seconds=90)).fill_null(False))
    return compute_correlations(labels) | compute_range_statistics(moving)


def main():
    with tempfile.TemporaryDirectory() as directory:
        world = seaken.simulate_world(directory, DAYS, 1, SHADOWED_STATION, "temperate", BBOX, 150)
        spoofers = pl.read_csv(world.truth / "faults.csv").filter(kind="out_of_range")["mmsi"]
        reports = seaken.read_ais(world.log).reports.filter(~pl.col("mmsi").is_in(set(spoofers)))
    simulated = measure_simulated_log(reports)
    print("| statistic | Brest | simulated |\n|---|---|---|")
    for name, value in measure_brest().items():
        print(f"| {name} | {value:.3f} | {simulated[name]:.3f} |")


if __name__ == "__main__":
    main()
