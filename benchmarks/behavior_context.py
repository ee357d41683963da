"""The shipped behavior model where motion alone fails: ice, rivers and working craft.

    python -m benchmarks.behavior_context [finland] [river] [working-craft]

`working-craft` writes a plot of random `anchored` episodes, to be judged by inspection.
"""

import sys

import numpy as np
import polars as pl

from benchmarks.measure import DATA, WORK_DIRECTORY
from seaken.behavior.classify import classify_tracks
from seaken.behavior.context.examples import IS_RIVER_ANCHORAGE
from seaken.behavior.context.features import FEATURES, WORKING_TYPES
from seaken.behavior.context.model import ContextModel
from seaken.behavior.episodes import find_episodes
from seaken.behavior.registry import load_model
from seaken.geo.box import Box
from seaken.geo.geodesy import KM_PER_DEGREE
from seaken.geo.shore_distance import compute_offshore_distance_km
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.recipes.behavior_context import read_labelled_stops, train_stop_forest
from seaken.tracks.clean import clean_tracks

US_DAY = DATA / "tracks" / "us-east-and-gulf-2020-01-01.csv.zst"
UPPER_MISSISSIPPI = Box(-91.5, 29.8, -90.2, 30.6)
STATUS, SOG = pl.col("status"), pl.col("sog")
TRUTH = (
    pl.when(STATUS.is_in([0, 8]) & (SOG >= 1))
    .then(pl.lit("underway"))
    .when((STATUS == 1) & (SOG < 1))
    .then(pl.lit("anchored"))
    .when((STATUS == 5) & (SOG < 0.5))
    .then(pl.lit("moored"))
)


def print_finland_recall(model: ContextModel) -> None:
    """Print the mean recall over ships with at least 10 reports of a class, against the status."""
    ais = read_ais(DATA / "tracks" / "finland-2026-03-14.csv.zst")
    tracks = clean_tracks(ais.reports).reports.with_columns(truth=TRUTH, status=None)
    for name, stage, vessels in (
        ("shipped", model, ais.vessels),
        ("no static data", model, None),
        ("network alone", model.network, None),
    ):
        by_ship = (
            classify_tracks(tracks, stage, vessels)
            .drop_nulls("truth")
            .group_by("mmsi", "truth")
            .agg(pl.len(), recall=(pl.col("behavior") == pl.col("truth")).mean())
            .filter(pl.col("len") >= 10)
        )
        means = by_ship.group_by("truth").agg(pl.len(), pl.mean("recall").round(4))
        print(name, means.sort("truth").rows())


def print_river_recall(model: ContextModel) -> None:
    """Train without the upper Mississippi, and score large ships' long stops there."""
    sources = DATA / "tracks" / "brest-15-days.csv.zst", US_DAY
    labelled = read_labelled_stops(
        model.network, sources, DATA / "tracks/us-anchorage-boxes.csv.zst"
    )
    is_test = UPPER_MISSISSIPPI.contains(pl.col("lat"), pl.col("lon"))
    training = labelled.stops.filter(~is_test.any().over("mmsi"))
    forest = train_stop_forest(model.network, labelled._replace(stops=training))
    test = labelled.stops.filter(is_test, pl.col("is_large") == 1, pl.col("observed_h") > 2)
    test = test.with_columns(anchored=forest.predict_margins(test.select(FEATURES).to_numpy()) > 0)
    counts = test.group_by(in_official_anchorage=IS_RIVER_ANCHORAGE).agg(
        pl.len(), pl.sum("anchored"), by_network=(pl.col("network_anchored") > 0.5).sum()
    )
    print(counts)


def plot_working_craft(model: ContextModel, seed: int = 8) -> None:
    """Plot the positions, with heading arrows, and the speed of 25 random anchored episodes."""
    import matplotlib.pyplot as plt

    ais = read_ais(US_DAY)
    classified = classify_tracks(clean_tracks(ais.reports).reports, model, ais.vessels)
    working = ais.vessels.filter(pl.col("ship_type").is_in(WORKING_TYPES))
    classified = classified.join(
        working.select("mmsi", "ship_type"), on="mmsi", maintain_order="left"
    )
    episodes = find_episodes(classified).filter(behavior="anchored")
    print(f"{len(episodes)} anchored episodes of working craft")
    figure, axes = plt.subplots(5, 10, figsize=(22, 12), layout="tight")
    sample = episodes.sample(25, seed=seed).iter_rows(named=True)
    for episode, (plan, series) in zip(sample, axes.reshape(-1, 2), strict=True):
        mmsi, lat, lon, start, end = (episode[k] for k in ("mmsi", "lat", "lon", "start", "end"))
        reports = classified.filter(pl.col("time").is_between(start, end), mmsi=mmsi)
        y = (reports["lat"].to_numpy() - lat) * 1000 * KM_PER_DEGREE
        x = (reports["lon"].to_numpy() - lon) * 1000 * KM_PER_DEGREE * np.cos(np.radians(lat))
        hours = (reports["time"] - start).dt.total_seconds().to_numpy() / 3600
        step = 1 + len(reports) // 20
        bow = np.radians(reports["heading"].cast(pl.Float64).to_numpy()[::step])
        plan.scatter(x, y, c=hours, s=5)
        plan.quiver(x[::step], y[::step], np.sin(bow), np.cos(bow), color="red", scale=8)
        plan.set_aspect("equal", "datalim")
        offshore_km = compute_offshore_distance_km([lat], [lon], 9).item()
        plan.set_title(f"{mmsi} type {reports['ship_type'][0]}")
        series.set(title=f"{offshore_km:.1f} km; {lat:.2f}, {lon:.2f}", ylim=(0, 2))
        series.plot(hours, reports["sog"], linewidth=0.5)
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    figure.savefig(path := WORK_DIRECTORY / "working-craft.png", dpi=80)
    print(path)


if __name__ == "__main__":
    shipped = load_model()
    assert isinstance(shipped, ContextModel)
    cases = {
        "finland": print_finland_recall,
        "river": print_river_recall,
        "working-craft": plot_working_craft,
    }
    for case in sys.argv[1:] or cases:
        cases[case](shipped)
