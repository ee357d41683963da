"""Every behavior model, under both recipes and all three splits, with three seeds.

    python -m benchmarks.behavior_comparison [--steps N] [--models NAME...] [--report PAGE.html]

All models get the same five vessel-wise folds of Brest and the same windows. Each fold's model is
also tested on Galveston. Finished runs are cached, so the command resumes; after changing a model,
list it in `--again`.
"""

import argparse
import functools
import pickle
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import DATA, WORK_DIRECTORY
from seaken.behavior import partitions
from seaken.behavior.evaluation import Predictions, train_model
from seaken.behavior.model import Job
from seaken.behavior.registry import ABLATIONS, MODULES, PAPER_NETWORKS
from seaken.behavior.scores import Evaluation, compute_scores, count_confusions
from seaken.behavior.windows import WINDOW_LENGTH, downsample_tracks, find_labelled_windows
from seaken.files import write_atomically
from seaken.learning.metrics import compute_balanced_accuracy, compute_bootstrap_interval
from seaken.learning.run import FitOptions
from seaken.pipelines.behavior.labels import read_labelled_tracks
from seaken.report.behavior_scores import write_scores_page

FOLDS = 5
NETWORKS = PAPER_NETWORKS + ABLATIONS
CACHE_DIRECTORY = WORK_DIRECTORY / "behavior-predictions"
PUBLISHED = {
    "gcn": "0.9516",
    "gat": "0.9633 to 0.9701",
    "amo-gcn": "0.9816",
    "gcn-gat": "0.9886",
    "gat-lstm": "0.9867",
    "lstm": "0.3554",
}
"""Test accuracy, from the paper's text. For gat, amo-gcn and lstm it is from the ablation."""
ISOLATED_WINDOWS = "default, each window alone"

PredictionsByKey = dict[tuple[str, str, str], Predictions]
"""By model, recipe and split."""


@functools.cache
def load_tracks() -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return Brest at one report per minute, and Galveston."""
    directory = DATA / "tracks"
    brest, galveston = read_labelled_tracks(
        directory / "brest-15-days.csv.zst",
        directory / "galveston-2020-01-01.csv.gz",
        directory / "galveston-2020-01-01-labels.csv.zst",
        {},
    )
    return downsample_tracks(brest.tracks), galveston.tracks


@functools.cache
def build_splits(recipe: str) -> tuple[list[partitions.Partition], partitions.Partition]:
    brest = load_tracks()[0]
    folds = list(partitions.iter_vessel_folds(brest, recipe, FOLDS, seed=0))
    return folds, partitions.split_train_val_test(brest, recipe, "random", seed=0)


def isolate_windows(test: pl.DataFrame) -> pl.DataFrame:
    """Make each window a separate track, the same context that the window models receive."""
    rows = find_labelled_windows(test.with_columns(label="raw_label"))
    return test[rows.ravel()].with_columns(track=pl.int_range(pl.len()) // WINDOW_LENGTH)


def run_job(job: Job) -> list[Predictions]:
    """Train one model with one seed, on five vessel folds and one random split."""
    folds, random_split = build_splits(job.recipe)
    seed = job.options.seed
    vessel, random = (
        Predictions(job.model, job.recipe, s, "windows") for s in ("vessel", "random")
    )
    transfer = Predictions(job.model, job.recipe, "test", "reports")
    isolated = Predictions(ISOLATED_WINDOWS, job.recipe, "vessel", "windows")
    for index, fold in enumerate(folds):
        model, history = train_model(fold, job)
        vessel.add_run(model, history, fold.test, seed)
        transfer.add_run(model, None, load_tracks()[1], seed * FOLDS + index)
        if job.model == "default":
            isolated.add_run(model, None, isolate_windows(fold.test), seed)
    random.add_run(*train_model(random_split, job), random_split.test, seed)
    return [
        prediction for prediction in (random, vessel, transfer, isolated) if prediction.has_rows
    ]


def run_cached_job(job: Job) -> list[Predictions]:
    path = (
        CACHE_DIRECTORY / f"{job.model}.{job.recipe}.{job.options.steps}.{job.options.seed}.pickle"
    )
    if not path.exists():
        print(f"{job.model}, {job.recipe} recipe, seed {job.options.seed}", file=sys.stderr)
        predictions = run_job(job)
        with write_atomically(path) as partial:
            partial.write_bytes(pickle.dumps(predictions))
    return pickle.loads(path.read_bytes())


def collect_predictions(models: list[str], steps: int | None, seeds: list[int]) -> PredictionsByKey:
    jobs = [Job(model) for model in models if model not in NETWORKS]
    jobs += [
        Job(model, recipe, options=FitOptions(steps=steps))
        for recipe in partitions.RECIPES
        for model in models
        if model in NETWORKS
    ]
    collected: PredictionsByKey = {}
    for seed in seeds:
        for job in jobs:
            for new in run_cached_job(replace(job, options=replace(job.options, seed=seed))):
                old = collected.setdefault((new.model, new.recipe, new.split), new)
                if old is not new:
                    old.tables += new.tables
                    old.histories += new.histories
                    old.predict_cpu_seconds += new.predict_cpu_seconds
    return collected


def format_late_gain(runs: list[dict]) -> str:
    """Format the mean decrease of the best validation loss in the last quarter of training."""
    gains = []
    for curves in (run["curves"] for run in runs):
        if curves and "validation_loss" in curves[0]:
            losses = [row["validation_loss"] for row in curves]
            gains.append(min(losses[: max(len(losses) * 3 // 4, 1)]) - min(losses))
    return f"{np.mean(gains):.4f}" if gains else ""


def print_scores(results: dict[tuple[str, str, str], dict]) -> None:
    print(
        "| model | recipe | published | random | unfiltered | by vessel (95%) | unfiltered "
        "| Galveston | CPU s a run | late gain |\n|---|---|---|---|---|---|---|---|---|---|"
    )
    for (model, recipe, split), vessel in results.items():
        if split != "vessel":
            continue
        random, transfer = (results.get((model, recipe, name)) for name in ("random", "test"))
        interval = "{balanced_accuracy_low:.3f} to {balanced_accuracy_high:.3f}".format(**vessel)
        cells = [
            f"`{model}`",
            recipe,
            PUBLISHED.get(model, "") if recipe == "paper" else "",
            f"{random['balanced_accuracy']:.4f}" if random else "",
            f"{random['unfiltered_balanced_accuracy']:.4f}" if random else "",
            f"{vessel['balanced_accuracy']:.4f} ({interval})",
            f"{vessel['unfiltered_balanced_accuracy']:.4f}",
            f"{transfer['balanced_accuracy']:.4f}" if transfer else "",
            f"{vessel['train_cpu_s']:.1f}" if random else "",
            format_late_gain(vessel["runs"]),
        ]
        print(f"| {' | '.join(cells)} |")


def format_error_ratio(numerator: Predictions, denominator: Predictions) -> str:
    """Format the ratio of balanced errors, with a paired bootstrap interval over vessels."""
    pair = np.stack(
        [count_confusions(pl.concat(o.tables).filter("trusted")) for o in (numerator, denominator)],
        1,
    )

    def compute_ratio(totals: np.ndarray) -> np.ndarray:
        errors = 1 - compute_balanced_accuracy(totals)
        return errors[..., 0] / errors[..., 1]

    low, high = compute_bootstrap_interval(pair, compute_ratio)
    return f"{compute_ratio(pair.sum(axis=0)):.2f} ({low:.2f} to {high:.2f})"


def print_ratios(predictions: PredictionsByKey, results: dict[tuple[str, str, str], dict]) -> None:
    print(
        "\n| errors of `default` to those of | by vessel (95%) | Galveston (95%) |\n|---|---|---|"
    )
    baselines = {f"`{name}`": [(name, "default")] for name in ("xgboost", "rule")} | {
        f"the best of the five, {recipe} recipe": [(name, recipe) for name in PAPER_NETWORKS]
        for recipe in partitions.RECIPES
    }
    for title, members in baselines.items():
        cells = []
        for split in ("vessel", "test"):
            if keys := [(*member, split) for member in members if (*member, split) in results]:
                best = max(keys, key=lambda key: results[key]["balanced_accuracy"])
                ratio = format_error_ratio(
                    predictions["default", "default", split], predictions[best]
                )
                cells.append(f"{ratio}, `{best[0]}`" if len(members) > 1 else ratio)
        if cells:
            print(f"| {title} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=450, help="a network's budget; 0 for none")
    parser.add_argument("--models", nargs="+", choices=MODULES, default=list(MODULES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--again", nargs="+", choices=MODULES, default=[])
    parser.add_argument("--report", type=Path)
    arguments = parser.parse_args()
    for model in arguments.again:
        for path in CACHE_DIRECTORY.glob(f"{model}.*.pickle"):
            path.unlink()
    predictions = collect_predictions(arguments.models, arguments.steps or None, arguments.seeds)
    results = {key: compute_scores(prediction) for key, prediction in predictions.items()}
    print_scores(results)
    if "default" in arguments.models:
        print_ratios(predictions, results)
    if arguments.report:
        evaluation = Evaluation(list(results.values()))
        write_scores_page(arguments.report, evaluation, subtitle="Brest, tested on Galveston")


if __name__ == "__main__":
    main()
