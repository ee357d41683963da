"""Compare all reception models on simulated worlds, from their NMEA, CSV and NetCDF files.

    python -m benchmarks.reception_comparison [--worlds NAME...] [--models NAME...]

Worlds, labels, checkpoints, models and predictions are cached, so an interrupted run resumes.
To retrain a model, delete its files. With an empty cache it takes about four CPU hours with no GPU.
"""

import argparse
import functools
import itertools
import logging
from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.measure import WORK_DIRECTORY
from seaken.files import write_atomically
from seaken.geo.station import Station
from seaken.learning.device import select_device
from seaken.learning.metrics import compute_bootstrap_interval
from seaken.learning.model_file import read_model_file, write_model_file
from seaken.learning.run import FitOptions
from seaken.pipelines.reception.evaluation import get_training_metrics, write_report
from seaken.pipelines.reception.labels import write_reception_labels
from seaken.pipelines.reception.training import open_station_data
from seaken.pipelines.simulate import WorldFiles, simulate_world
from seaken.pipelines.training import write_evaluation
from seaken.reception.models.registry import PAPER_NETWORKS, PHYSICS_MODELS, open_model
from seaken.reception.training.dataset import split_examples
from seaken.reception.training.evaluation import (
    PAPER_TEST_SIZE,
    Evaluation,
    Predictions,
    TestSet,
    count_errors_by_day,
    predict_examples,
    score_predictions,
)
from seaken.reception.training.job import Job
from seaken.reception.training.regions import find_regions
from seaken.reception.training.trainer import build_training_metadata, train_model

CACHE_DIRECTORY = WORK_DIRECTORY / "reception-comparison"
PACIFIC = Station(id="palos-verdes", lat=33.745, lon=-118.4, antenna_height_m=110)
OMAN = Station(id="muscat", lat=23.62, lon=58.59, antenna_height_m=60)
GALICIA = Station(id="finisterre", lat=42.88, lon=-9.27, antenna_height_m=140)
WORLDS = {
    "riviera": {"days": 45, "seed": 101},
    "galicia": {"days": 45, "seed": 102, "station": GALICIA, "climate": "temperate", "ships": 200},
    "pacific": {"days": 45, "seed": 103, "station": PACIFIC, "climate": "upwelling", "ships": 200},
    "oman": {"days": 45, "seed": 104, "station": OMAN, "climate": "desert", "ships": 200},
}
FIRST_WORLD = "riviera"
RECENT = "+recent"
"""Marks a model that is also given the station's receptions of the preceding hours."""
COMMON_MODELS = ["true-air", "climatology", "p2001", "parabolic", "xgboost", "xgboost-informed"]
COMMON_MODELS += [f"xgboost-informed{RECENT}", "march", f"march{RECENT}"]
MODELS = dict.fromkeys(WORLDS, COMMON_MODELS) | {FIRST_WORLD: [*COMMON_MODELS, *PAPER_NETWORKS]}
PAPER_NETWORK_SECONDS = {"cuda": 200, "cpu": 3600}
LONG_RUN = {"epochs": 1000, "epoch_steps": 2000}
TREE_SETTINGS = {"trees": 3000, "recent_dropout": 0}
"""Only early stopping ends training, and the recent log is never hidden."""
TABLE_5_ACCURACY = {"p2001": 0.826, "xgboost": 0.916, "gcn": 0.918, "gat": 0.932, "sage-jk": 0.957}


@functools.cache
class World:
    def __init__(self, name):
        self.name, self.directory = name, CACHE_DIRECTORY / name
        self.settings = WORLDS[name]
        self.files, labels = (
            WorldFiles.from_directory(self.directory / "world"),
            self.directory / "labels.parquet",
        )
        if not self.files.settings.exists():
            simulate_world(self.directory / "world", **self.settings)
        if not labels.exists():
            write_reception_labels(self.files.log, self.files.station, self.files.reference, labels)
        self.labels, self.data = (
            labels,
            open_station_data(labels, self.files.station, self.files.weather, None),
        )
        training, validation, self.test = split_examples(
            self.data.examples, "default", 0, test=True
        )
        self.training_data = self.data.build_training_data(training, validation)
        self.test_set = TestSet.from_examples(self.test, self.data.examples, PAPER_TEST_SIZE)

    def ensure_model_file(self, name):
        """Return the path of a model file, training the model if the file does not exist."""
        name = "march" if name == f"march{RECENT}" else name
        path = self.directory / f"{name}.safetensors"
        if not path.exists():
            job, splits = (
                self._build_job(name),
                (self.training_data.training, self.training_data.validation),
            )
            is_climatology = name == "climatology"
            model, history = (
                self.data.fit_climatology(*splits)
                if is_climatology
                else train_model(self.training_data, job)
            )
            metadata = build_training_metadata(job, history, *splits)
            write_model_file(replace(model.to_file(), note=metadata), path)
        return path

    def load_predictions(self, name):
        path = self.directory / f"{name}.predictions.npz"
        if not path.exists():
            predictions = self._predict_test_set(name)
            with write_atomically(path) as partial, partial.open("wb") as file:
                np.savez(file, **predictions._asdict())
        return Predictions(**np.load(path))

    def evaluate_models(self, names):
        data, results = self.data, []
        regions = find_regions(data.examples, data.station.grid)
        for name in names:
            trained = name not in (*PHYSICS_MODELS, "true-air")
            metadata = (
                read_model_file(self.ensure_model_file(name), "reception").note if trained else {}
            )
            metrics = score_predictions(self.test_set, self.load_predictions(name), regions)
            results.append({"model": name, **metrics, **get_training_metrics(metadata)})
        return Evaluation.from_results(results, regions, data.examples, data.station.grid)

    def format_error_reduction(self, candidate, baseline):
        """Compare errors on contested cells, with a 95% bootstrap interval over days."""
        contested = self.test_set.contested
        errors = [
            count_errors_by_day(
                self.test_set.examples[contested],
                self.load_predictions(name).probability[contested],
            )[:, 0]
            for name in (candidate, baseline)
        ]
        low, high = compute_bootstrap_interval(
            np.column_stack(errors), lambda s: 1 - s[:, 0] / s[:, 1]
        )
        reduction = 1 - errors[0].sum() / errors[1].sum()
        interval = f"{low:.1%} to {high:.1%}"
        return f"{candidate} makes {reduction:.1%} fewer errors than {baseline} ({interval})"

    def _build_job(self, name):
        options = FitOptions(checkpoints=self.directory / "checkpoints" / name)
        if name in PAPER_NETWORKS:
            options = replace(options, seconds=PAPER_NETWORK_SECONDS[select_device().type])
            return Job(name, settings=LONG_RUN, options=options)
        settings = TREE_SETTINGS | {"recent": RECENT in name} if "xgboost" in name else {}
        return Job(name.removesuffix(RECENT), settings=settings, options=options)

    def _predict_test_set(self, name):
        if name == "true-air":
            return self._load_true_probabilities()
        model = open_model(name if name in PHYSICS_MODELS else self.ensure_model_file(name))
        if name.endswith(RECENT):
            model = model.with_recent_log(self.training_data.recent)
        return predict_examples(model, *self.data[:3], self.test_set.examples)

    def _load_true_probabilities(self):
        """Return the oracle's predictions, which use the true atmosphere and every ship's track."""
        queries = self.test_set.examples.to_table(self.data.station.grid)
        truth = pl.read_parquet(self.files.truth / "cells.parquet")
        joined = queries.join(truth, ["hour", "lat", "lon"], "left", maintain_order="left")
        return Predictions(joined["probability"].fill_null(0).to_numpy(), 0.0, 0.0)


def print_results(world, names):
    evaluation = world.evaluate_models(names)
    published = pl.col("model").replace_strict(TABLE_5_ACCURACY, default=None).alias("paper")
    hidden = ("test_s", "contested_brier", "labels", "contested_labels")
    counts = (
        f"{world.test_set.overall.sum():,} labels, and {world.test_set.contested.sum():,} contested"
    )
    print(f"\nSIMULATED: {world.name}, held-out days: {counts}")
    print(evaluation.table.drop(hidden).insert_column(2, published))
    baselines = "xgboost", "xgboost-informed", f"xgboost-informed{RECENT}", "sage-jk"
    for pair in itertools.product(["march", f"march{RECENT}"], baselines):
        if set(pair) <= set(names):
            print(world.format_error_reduction(*pair), flush=True)
    write_evaluation(evaluation, world.directory / "scores.json")
    if "march" in names:
        page, march = world.directory / "scores.html", open_model(world.ensure_model_file("march"))
        write_report(page, evaluation, world.data, march, world.test, simulated=True)
        print(f"page: {page}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", nargs="+", choices=list(WORLDS), default=list(WORLDS))
    parser.add_argument("--models", nargs="+")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=240, float_precision=4)
    pl.Config(tbl_formatting="ASCII_MARKDOWN", tbl_hide_column_data_types=True)
    for name in arguments.worlds:
        print_results(
            World(name),
            [model for model in MODELS[name] if model in (arguments.models or MODELS[name])],
        )


if __name__ == "__main__":
    main()
