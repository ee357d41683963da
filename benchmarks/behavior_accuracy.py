"""Accuracy of the shipped behavior model on held-out data.

    python -m benchmarks.behavior_accuracy [--model PATH]

Galveston is model-labelled and was used during development, so its figures are development figures.
`benchmarks.behavior_comparison` has the cross-validation on Brest.
"""

import argparse

import numpy as np
import polars as pl

from benchmarks.measure import DATA
from seaken.behavior.classify import BEHAVIORS, classify_tracks
from seaken.behavior.default.simulated import UNLABELLED, simulate_voyages
from seaken.behavior.episodes import find_episodes
from seaken.behavior.model import CLASSES, BehaviorModel
from seaken.behavior.registry import load_model
from seaken.behavior.windows import downsample_tracks
from seaken.geo.geodesy import wrap_degrees
from seaken.learning import metrics
from seaken.learning.calibration import compute_calibration_error, compute_reliability
from seaken.pipelines.behavior.classification import classify_behavior
from seaken.pipelines.io.ais_reader import read_ais
from seaken.tracks.clean import clean_tracks

GALVESTON = DATA / "tracks" / "galveston-2020-01-01.csv.gz"
LABELS = DATA / "tracks" / "galveston-2020-01-01-labels.csv.zst"
DRIFTER = DATA / "nmea" / "denmark-drifting-ship.ais.gz"


def clear_columns(tracks: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return tracks.with_columns(pl.lit(None, tracks.schema[name]).alias(name) for name in columns)


def split_tracks(tracks: pl.DataFrame, minutes: int) -> pl.DataFrame:
    segment = pl.struct("track", pl.col("time").dt.truncate(f"{minutes}m"))
    return tracks.with_columns(track=segment.rle_id().cast(pl.Int64), hull=segment.rle_id())


def predict_labelled_reports(tracks: pl.DataFrame, model: BehaviorModel) -> pl.DataFrame:
    """Return the labelled reports, with `truth` and `behavior` as indices into `BEHAVIORS`."""
    codes = pl.col("truth", "behavior").cast(pl.Enum(BEHAVIORS)).to_physical().cast(pl.Int64)
    return classify_tracks(tracks, model).drop_nulls("truth").with_columns(codes)


def print_scores(conditions: dict[str, pl.DataFrame], model: BehaviorModel) -> None:
    print(f"| tracks | balanced accuracy (95%) | {' | '.join(CLASSES)} | calibration error |")
    print("|---" * 6 + "|")
    for name, tracks in conditions.items():
        predictions = predict_labelled_reports(tracks, model)
        truth, predicted, mmsi = predictions.select("truth", "behavior", "mmsi").to_numpy().T
        by_vessel = metrics.count_confusions(truth, predicted, mmsi, len(CLASSES))
        low, high = metrics.compute_bootstrap_interval(by_vessel, metrics.compute_balanced_accuracy)
        recalls = metrics.compute_recall(by_vessel.sum(axis=0))
        error = compute_calibration_error(predictions["confidence"].to_numpy(), truth == predicted)
        cells = [
            f"{recalls.mean():.4f} ({low:.3f} to {high:.3f})",
            *(f"{recall:.4f}" for recall in recalls),
            f"{error:.4f}",
        ]
        print(f"| {name} | {' | '.join(cells)} |")


def print_reliability(tracks: pl.DataFrame, model: BehaviorModel) -> None:
    predictions = predict_labelled_reports(tracks, model).filter(pl.col("behavior") < len(CLASSES))
    correct = (predictions["truth"] == predictions["behavior"]).to_numpy()
    print("\nOn 45-minute tracks:\n| confidence | accuracy | reports |\n|---|---|---|")
    for confidence, observed, count in compute_reliability(
        predictions["confidence"].to_numpy(), correct
    ).iter_rows():
        print(f"| {confidence:.3f} | {observed:.3f} | {count:,.0f} |")


def print_invariance(reports: pl.DataFrame, model: BehaviorModel) -> None:
    def classify_reports(changed: pl.DataFrame) -> pl.Series:
        return classify_tracks(clean_tracks(changed).reports, model)["behavior"]

    changes = {
        "status set to moored": {"status": pl.lit(5, pl.Int8)},
        "moved to the 180th meridian": {"lon": wrap_degrees(pl.col("lon") + 274.8)},
        "mirrored south of the equator": {
            "lat": -pl.col("lat"),
            "heading": (180 - pl.col("heading")) % 360,
        },
    }
    baseline = classify_reports(reports)
    print()
    for name, change in changes.items():
        changed = (classify_reports(reports.with_columns(**change)) != baseline).sum()
        print(f"{name}: {changed} of {len(baseline):,} predictions change")


def print_drifter(model: BehaviorModel) -> None:
    reports = read_ais(DRIFTER).reports
    for name, columns in (("as sent", ["status"]), ("with no heading", ["status", "heading"])):
        classified = classify_behavior(clear_columns(reports, *columns), model)
        slow = dict(classified.filter(pl.col("sog") < 1)["behavior"].value_counts().iter_rows())
        episodes = find_episodes(classified)["behavior"].to_list()
        print(f"drifting ship, {name}: reports under 1 kn {slow}, episodes {episodes}")


def simulate_tracks() -> pl.DataFrame:
    motion, labels = simulate_voyages(np.random.default_rng(2_000_003), 200)
    return pl.DataFrame(motion._asdict()).with_columns(
        mmsi="track",
        time=pl.from_epoch(pl.col("seconds").cast(pl.Int64)),
        truth=pl.Series([None if label == UNLABELLED else CLASSES[label] for label in labels]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="default")
    model = load_model(parser.parse_args().model)
    labels = pl.read_csv(LABELS, try_parse_dates=True).rename({"behavior": "truth"})
    reports = read_ais(GALVESTON).reports
    labelled = reports.join(labels, on=["mmsi", "time"], how="left").filter(
        pl.col("truth").is_not_null().any().over("mmsi")
    )
    tracks = clean_tracks(labelled).reports
    print(f"Galveston: {tracks['truth'].count():,} of {len(labels):,} labelled reports kept\n")
    conditions = {
        "unmodified": tracks,
        "one report in 6 minutes": downsample_tracks(tracks, 360),
        "one report in 30 minutes": downsample_tracks(tracks, 1800),
        "cut to 45 minutes": split_tracks(tracks, 45),
        "no heading": clear_columns(tracks, "heading"),
        "no speed or course": clear_columns(tracks, "sog", "cog"),
        "positions only": clear_columns(tracks, "sog", "cog", "heading"),
        "45 minutes and no heading": clear_columns(split_tracks(tracks, 45), "heading"),
        "simulated voyages, another seed": simulate_tracks(),
    }
    print_scores(conditions, model)
    print_reliability(conditions["cut to 45 minutes"], model)
    print_invariance(reports, getattr(model, "network", model))
    print_drifter(model)


if __name__ == "__main__":
    main()
