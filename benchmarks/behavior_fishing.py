"""Cross-validation of fishing detection, and its false alarms on merchant ships.

    python -m benchmarks.behavior_fishing

Every figure scores the `activity` column, on tracks with no ship type.
"""

import numpy as np
import polars as pl

from benchmarks.measure import DATA
from seaken.behavior.activity.labels import add_activity
from seaken.behavior.classify import add_behavior, classify_tracks
from seaken.behavior.registry import load_model
from seaken.behavior.windows import downsample_tracks
from seaken.learning.forest import Forest
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.recipes import behavior_fishing as recipe
from seaken.tracks.clean import clean_tracks

SOURCES = ("gfw-rebuilt", "gfw-troll-pole", "small-boats")
FOLD_COUNT = 5
IS_FISHING, IS_PREDICTED = pl.col("fishing") > 0.5, pl.col("activity").eq_missing("fishing")
RECALL, SPECIFICITY = (
    IS_PREDICTED.filter(IS_FISHING).mean(),
    (~IS_PREDICTED).filter(~IS_FISHING).mean(),
)
SCORES = {
    "vessels": pl.n_unique("mmsi"),
    "points": pl.len(),
    "balanced_accuracy": (RECALL + SPECIFICITY) / 2,
    "recall": RECALL,
    "specificity": SPECIFICITY,
}


def predict_points(tracks: pl.DataFrame, forest: Forest) -> pl.DataFrame:
    """Return the first report of each 5 minutes, if its label is outside 0.25 to 0.75."""
    classified = add_activity(add_behavior(tracks, load_model()), None, True, forest)
    return downsample_tracks(classified, 300).filter((pl.col("fishing") - 0.5).abs() >= 0.25)


def print_cross_validation() -> None:
    tracks = recipe.read_labelled_tracks([DATA / "fishing" / f"{name}.csv.zst" for name in SOURCES])
    positives = recipe.read_positive_tracks([DATA / "fishing" / "denmark.csv.zst"])
    examples = pl.concat(
        recipe.build_examples(table, recipe.MAX_ROWS_PER_VESSEL) for table in (tracks, positives)
    )
    others = recipe.build_other_examples(DATA / "tracks" / "us-east-and-gulf-2020-01-01.csv.zst")

    def train_without(test: pl.DataFrame) -> Forest:
        training = examples.filter(~pl.col("mmsi").is_in(test["mmsi"].unique().implode()))
        return recipe.train_fishing_forest(training, others)

    mmsis = np.random.default_rng(0).permutation(tracks["mmsi"].unique().sort().to_numpy())
    folds = []
    for fold in range(FOLD_COUNT):
        test = tracks.filter(pl.col("mmsi").is_in(mmsis[fold::FOLD_COUNT].tolist()))
        forest = train_without(test)
        variants = {
            "as recorded": test,
            "no speed": test.with_columns(sog=pl.lit(None, pl.Float64)),
            "one report an hour": downsample_tracks(test, 3600),
        }
        folds += [
            predict_points(t, forest).with_columns(tracks=pl.lit(n)) for n, t in variants.items()
        ]
    points = pl.concat(folds)
    print(points.group_by("tracks", maintain_order=True).agg(**SCORES))
    print(points.filter(tracks="as recorded").group_by("gear").agg(**SCORES).sort("gear"))
    left_out = [predict_points(test, train_without(test)) for test in tracks.partition_by("source")]
    print(pl.concat(left_out).group_by("source").agg(**SCORES).sort("source"))


def print_false_alarms() -> None:
    for name in ("finland-2026-03-14.csv.zst", "galveston-2020-01-01.csv.gz"):
        ais = read_ais(DATA / "tracks" / name, ship_type=["cargo", "tanker"])
        tracks = clean_tracks(ais.reports.with_columns(status=pl.lit(None, pl.Int8))).reports
        fraction = classify_tracks(tracks, load_model()).select(IS_PREDICTED.mean()).item()
        print(f"{name}: {fraction:.2%} of {len(tracks):,} cargo and tanker reports read as fishing")


if __name__ == "__main__":
    pl.Config(tbl_rows=20, float_precision=3, tbl_formatting="MARKDOWN")
    print_false_alarms()
    print_cross_validation()
