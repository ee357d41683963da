"""Train the shipped fishing trees."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from seaken.ais.schema import REPORTS, conform_to_schema
from seaken.behavior.activity.fishing_features import FEATURES, compute_fishing_features
from seaken.behavior.activity.samples import sample_reports
from seaken.behavior.default.simulated import (
    KNOT_M_PER_MIN,
    sample_log_uniform,
    sample_noise,
    sample_noise_2d,
    simulate_drifting,
)
from seaken.behavior.forests import get_forest_arrays
from seaken.behavior.windows import downsample_tracks
from seaken.files import PathLike
from seaken.geo.geodesy import KM_PER_DEGREE
from seaken.learning.forest import Forest
from seaken.learning.model_file import ModelFile, write_model_file
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.recipes.behavior_model import GALVESTON
from seaken.pipelines.recipes.forest_export import export_forest
from seaken.tracks.clean import clean_tracks

CREDIT = (
    "Labels by Global Fishing Watch, its crowd and Kristina Boerder (CC BY 4.0); by IPMA, "
    "CNR-IRBIM and Mendo et al. 2019, through ICES WKSSFGEO (MIT). Other ships: NOAA"
)
MAX_ROWS_PER_VESSEL, MAX_ROWS_PER_OTHER_VESSEL = 700, 12
OTHER_WEIGHT = 0.08
"""The total weight of vessels that do not fish, relative to the labelled fishing vessels."""
ROUNDS = 150
BOOSTING = {
    "objective": "binary:logistic",
    "base_score": 0.5,
    "max_depth": 5,
    "learning_rate": 0.08,
    "min_child_weight": 40,
    "colsample_bynode": 0.2,
    "subsample": 0.7,
    "max_bin": 64,
}


def read_labelled_tracks(paths: Sequence[Path]) -> pl.DataFrame:
    """Read CSV files with `fishing` from 0 to 1 and `gear`. `source` is the file's name."""
    tables = []
    for path in paths:
        ais = read_ais(pl.read_csv(path, infer_schema_length=None).drop("cog")).reports
        tables.append(
            ais.select(
                *("mmsi", "time", "lat", "lon", "sog", "cog", "heading", "gear", "station"),
                fishing=pl.col("fishing").cast(pl.Float64),
                source=pl.lit(path.name.split(".")[0]),
            )
        )
    return clean_tracks(pl.concat(tables)).reports


def read_positive_tracks(paths: Sequence[Path]) -> pl.DataFrame:
    """Read files in which 0 means "not marked", keeping only the positive labels.

    They supply dense fishing tracks, without which the trees learn that dense tracks never fish.
    """
    tracks = downsample_tracks(read_labelled_tracks(paths), 300)
    return tracks.with_columns(fishing=pl.when(pl.col("fishing") > 0).then("fishing"))


def read_other_tracks(source: PathLike) -> pl.DataFrame:
    """Read the merchant ships that moved and never entered `GALVESTON`, as not fishing."""
    ais = read_ais(source)
    ship_type = pl.col("ship_type")
    others = ais.vessels.filter(ship_type.is_between(60, 89))
    is_selected = (pl.max("sog") > 1) & ~GALVESTON.contains(pl.col("lat"), pl.col("lon")).any()
    reports = ais.reports.join(others, on="mmsi", how="semi").filter(is_selected.over("mmsi"))
    tracks = downsample_tracks(clean_tracks(reports).reports, 300)
    return tracks.with_columns(fishing=0.0)


def simulate_waiting_tracks(count: int = 300, seed: int = 0) -> pl.DataFrame:
    """Simulate drifts, holding patterns and stops under GNSS jamming, as not fishing."""
    rng, tracks = np.random.default_rng(seed), []
    for track in range(1, count + 1):
        position = simulate_drifting(rng).position
        if track % 4 == 1:
            minutes = len(position) + 100
            knots = rng.uniform(1, 4.5) * (1 + rng.uniform(0, 0.03) * sample_noise(rng, minutes, 9))
            course = np.radians(sample_log_uniform(rng, 1, 10)) * np.arange(minutes)
            position = np.cumsum(knots * KNOT_M_PER_MIN * np.exp(1j * course))
        sog = np.abs(np.gradient(position)) / KNOT_M_PER_MIN
        if track % 2 == 0:
            noise = sample_noise_2d(rng, len(sog), sample_log_uniform(rng, 1, 10))
            position = sample_log_uniform(rng, 5, 100) * noise
            sog = sample_log_uniform(rng, 0.2, 2) * np.abs(sample_noise_2d(rng, len(sog), 1))
        degrees = position / (1000 * KM_PER_DEGREE)
        columns = {"mmsi": track, "lat": degrees.real, "lon": degrees.imag, "sog": sog.round(1)}
        time = pl.from_epoch(60 * pl.int_range(pl.len()))
        tracks.append(pl.DataFrame(columns).with_columns(time=time))
    reports = conform_to_schema(pl.concat(tracks), REPORTS)
    return reports.with_columns(track="mmsi", fishing=0.0)


def build_other_examples(source: PathLike) -> pl.DataFrame:
    """Return examples that are not fishing: the merchant ships of `source`, and simulations."""
    tables = read_other_tracks(source), simulate_waiting_tracks()
    return pl.concat(build_examples(tracks, MAX_ROWS_PER_OTHER_VESSEL) for tracks in tables)


def build_examples(tracks: pl.DataFrame, max_rows: int, seed: int = 0) -> pl.DataFrame:
    """Return `FEATURES`, `mmsi` and `fishing` for up to `max_rows` per vessel and variant.

    The variants are the tracks themselves, and copies cut into days, without `sog` or downsampled.
    """
    rng = np.random.default_rng(seed)
    no_sog = pl.lit(None, pl.Float64).alias("sog")
    hour = pl.struct("mmsi", pl.col("time").dt.truncate("50m"))
    variants = (
        (tracks, 0.8),
        (tracks.with_columns(hull=pl.col("time").dt.epoch("d")), 0.3),
        (tracks.with_columns(no_sog), 0.3),
        (downsample_tracks(tracks, 900).filter(hour.hash(seed) % 5 < 3), 0.25),
        (
            downsample_tracks(tracks, 3600).with_columns(
                sog=pl.when(hour.hash() % 2 == 0).then("sog")
            ),
            0.15,
        ),
    )
    examples = []
    for variant, fraction in variants:
        samples = sample_reports(variant.with_columns(behavior=pl.lit("underway")))
        samples = samples.with_columns(
            variant["fishing"].gather(samples["row"]), random=rng.random(len(samples))
        )
        rank = pl.when(pl.col("fishing").is_not_null()).then("random").rank().over("mmsi")
        is_selected = samples.select((rank <= fraction * max_rows).fill_null(False)).to_series()
        features = compute_fishing_features(samples, is_selected.to_numpy())
        labels = samples.filter(is_selected).select("mmsi", "fishing")
        examples.append(pl.from_numpy(features, FEATURES, orient="row").hstack(labels))
    return pl.concat(examples)


def train_fishing_forest(labelled: pl.DataFrame, others: pl.DataFrame) -> Forest:
    """Fit on two results of `build_examples`, giving both classes of `labelled` equal weight."""
    import xgboost

    fishing, rate = labelled["fishing"].to_numpy(), labelled["fishing"].to_numpy().mean()
    positive, negative = fishing / rate / 2, (1 - fishing) / (1 - rate) / 2
    other_weight = np.full(len(others), OTHER_WEIGHT * len(labelled) / len(others))
    rows = xgboost.QuantileDMatrix(
        pl.concat([labelled, others]).select(FEATURES).to_numpy(),
        np.append(positive / (positive + negative), np.zeros(len(others))),
        weight=np.append(positive + negative, other_weight),
        max_bin=64,
    )
    return export_forest(xgboost.train(BOOSTING, rows, ROUNDS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled", nargs="+", type=Path, help="CSV files with a `fishing` column")
    parser.add_argument("--positives", nargs="+", type=Path, required=True, help="0 is unknown")
    parser.add_argument("--others", type=Path, required=True, help="AIS with ship types")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the model file to write")
    arguments = parser.parse_args()
    tracks = read_labelled_tracks(arguments.labelled), read_positive_tracks(arguments.positives)
    forest = train_fishing_forest(
        pl.concat(build_examples(table, MAX_ROWS_PER_VESSEL) for table in tracks),
        build_other_examples(arguments.others),
    )
    sources = [path.name for path in (*arguments.labelled, *arguments.positives, arguments.others)]
    note, arrays = {"sources": sources, "credit": CREDIT}, get_forest_arrays(forest, "fishing")
    file = ModelFile("fishing", "trees", features=list(FEATURES), note=note, arrays=arrays)
    write_model_file(file, arguments.output)


if __name__ == "__main__":
    main()
