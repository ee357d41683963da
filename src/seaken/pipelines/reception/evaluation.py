"""Comparison of reception models on labels excluded from their training."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from seaken.environment.terrain import Terrain
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.station import Station
from seaken.learning.dependencies import SUPPORTS_GEOMETRIC
from seaken.learning.model_file import read_model_file
from seaken.learning.run import FitOptions
from seaken.pipelines.reception.training import StationData, build_job, open_station_data
from seaken.pipelines.training import is_model_path
from seaken.reception.labeling.label_reader import LabelSource
from seaken.reception.models.base import ReceptionModel
from seaken.reception.models.registry import (
    PAPER_NETWORKS,
    PHYSICS_MODELS,
    TRAINED_MODELS,
    open_model,
)
from seaken.reception.output.maps import ReceptionMaps
from seaken.reception.training.dataset import Examples, split_examples
from seaken.reception.training.evaluation import (
    PAPER_TEST_SIZE,
    Evaluation,
    TestSet,
    predict_examples,
    score_predictions,
    select_best_result,
)
from seaken.reception.training.regions import find_regions
from seaken.reception.training.trainer import (
    build_training_metadata,
    is_in_training_hours,
    train_model,
)
from seaken.report.page import check_page_path
from seaken.report.reception_scores import write_scores_page

log = logging.getLogger(__name__)

MODEL_NAMES = (*TRAINED_MODELS, *PHYSICS_MODELS)
MAPPED_HOUR_QUANTILES = {"Short range": (0.02, 0.15), "Long range": (0.85, 0.98)}
"""The hours mapped in a report, as quantiles of the hourly fraction of positive labels."""

Candidate = tuple[ReceptionModel, dict[str, Any]]
"""A model and its training metadata."""


def evaluate_reception(
    labels: LabelSource,
    station: Station | PathLike,
    model: PathLike | Sequence[PathLike] | None = None,
    *,
    weather: PathLike | None = None,
    terrain: Terrain | PathLike | None = None,
    recipe: str | None = None,
    settings: Mapping[str, Any] | None = None,
    fit: FitOptions | None = None,
    sample: int | None = None,
    recent: bool = False,
    report: PathLike | None = None,
) -> Evaluation:
    """Score one or more models, and the `climatology` baseline, on the same test labels.

    A named model is trained, then scored on the test split. A model file is scored on hours
    outside its training data: all of them, if only files are given.

    Args:
        labels: The result of `label_reception`, as a table or file.
        station: The station or its settings file.
        model: Model names, model files, or `all`. The default is that of `train_reception`.
        weather: Weather file or directory. Required to train any model but `climatology`.
        terrain: Elevation data, or its file or directory.
        recipe: `default` or `paper`.
        settings: Hyperparameter overrides, as for `--set`.
        fit: Seed, device, budgets and checkpoint directory.
        sample: Score only this many labels, and 20 times as many from contested cells.
        recent: Whether models that can use the station's recent log are given it.
        report: Path of an HTML report to write.

    Returns:
        Each model's metrics, and the region of each labelled cell.
    """
    requested: list[Any] = list(model) if isinstance(model, list | tuple) else [model]
    all_names = ["p2001", "climatology"] if weather is None else list(MODEL_NAMES)
    if "all" in requested and weather is not None and not SUPPORTS_GEOMETRIC:
        log.warning(f"skipping {', '.join(PAPER_NETWORKS)}, which need Python 3.14")
        all_names = [name for name in all_names if name not in PAPER_NETWORKS]
    requested = [item for name in requested for item in (all_names if name == "all" else [name])]
    if sample is not None and sample < 1:
        raise SeakenError(f"sample must be at least 1, not {sample}")
    if report:
        check_page_path(report)
    files = {
        str(name): _load_candidate(name) for name in requested if is_model_path(name, MODEL_NAMES)
    }
    candidates: dict[str, Candidate] = files | {
        str(name): (open_model(name), {}) for name in requested if name in PHYSICS_MODELS
    }
    names = [name and str(name) for name in requested or [None] if str(name) not in candidates]
    jobs = []
    for name in dict.fromkeys(names):
        overrides = None if name == "climatology" else settings
        jobs.append(build_job(name, weather, recipe, overrides, fit, [*PHYSICS_MODELS]))
    baseline = build_job("climatology", None, recipe, None, fit)
    station_data = open_station_data(labels, station, weather, terrain)

    training = validation = station_data.examples[:0]
    test = station_data.examples
    if jobs or not files:
        training, validation, test = split_examples(
            test, baseline.recipe, baseline.options.seed, test=True
        )
    test = _exclude_trained_hours(test, files)
    if sample is None and {*names, *(item.name for item, _ in files.values())} & {*PAPER_NETWORKS}:
        sample = PAPER_TEST_SIZE
        log.info(f"the paper's networks are slow: sample defaults to the paper's {sample:,} labels")
    for job in jobs:
        if job.model != "climatology":
            training_data = station_data.build_training_data(training, validation)
            trained, history = train_model(training_data, job)
            log.info(f"{job.model}: {history}")
            metadata = build_training_metadata(job, history, training, validation)
            candidates[job.model] = trained, metadata
    candidates.setdefault("climatology", (_fit_baseline(station_data, test), {}))

    if recent:
        recent_log = station_data.build_recent_log()
        for name, (candidate, metadata) in candidates.items():
            if getattr(candidate, "uses_recent", False):
                candidates[name] = cast(Any, candidate).with_recent_log(recent_log), metadata
    test_set = TestSet.from_examples(test, station_data.examples, sample, baseline.options.seed)
    evaluation = _score_candidates(station_data, test_set, candidates)
    if report:
        best, _ = candidates[select_best_result(evaluation.results)["model"]]
        write_report(report, evaluation, station_data, best, test, simulated=_is_simulated(station))
    return evaluation


def write_report(
    path: PathLike,
    evaluation: Evaluation,
    station_data: StationData,
    model: ReceptionModel,
    test: Examples,
    *,
    simulated: bool,
) -> None:
    """Write the evaluation page, with `model`'s maps of two short- and two long-range hours."""
    hours = sorted(test.group_by_hour(), key=lambda hour: hour.received.mean())
    maps, (lat, lon) = {}, station_data.station.grid.get_centres()
    for title, quantiles in MAPPED_HOUR_QUANTILES.items():
        for hour in (hours[int(quantile * len(hours))] for quantile in quantiles):
            cube = None if station_data.cube is None else station_data.cube.sel(hour=hour.hours)
            hour_maps = ReceptionMaps(station_data.station, model, station_data.terrain, cube)
            (block,) = hour_maps.blocks()
            received = pl.repeat(None, len(lat), dtype=pl.Int8, eager=True)
            received.scatter(hour.cell, hour.received)
            cells = {
                "lat": lat,
                "lon": lon,
                "probability": block.probability.ravel(),
                "heard": received,
            }
            maps[f"{title}, {hour.hour[0].astype('M8[m]')}, {model.name}"] = pl.DataFrame(cells)
    write_scores_page(path, evaluation, station_data.station, maps, simulated=simulated)


def _score_candidates(
    station_data: StationData, test_set: TestSet, candidates: dict[str, Candidate]
) -> Evaluation:
    station, results = station_data.station, []
    regions = find_regions(station_data.examples, station.grid)
    for name, (model, metadata) in candidates.items():
        predictions = predict_examples(
            model, station, station_data.terrain, station_data.cube, test_set.examples
        )
        scores = score_predictions(test_set, predictions, regions)
        results.append({"model": name, **scores, **get_training_metrics(metadata)})
    log.info(
        f"scored on {len(test_set.examples):,} labels from {len(test_set.examples.hours):,} hours"
    )
    return Evaluation.from_results(results, regions, station_data.examples, station.grid)


def get_training_metrics(metadata: Mapping[str, Any]) -> dict[str, Any]:
    metrics = {key: metadata.get(key) for key in ("train_cpu_s", "flattened")}
    return metrics | {"curves": metadata.get("curves", [])}


def _load_candidate(path: PathLike) -> Candidate:
    return open_model(Path(path)), read_model_file(path, "reception").note


def _exclude_trained_hours(test: Examples, files: dict[str, Candidate]) -> Examples:
    for name, (_, metadata) in files.items():
        is_trained = is_in_training_hours(test, metadata)
        if is_trained.all():
            log.warning(f"{name} was trained on all test hours: its score is optimistic")
        elif is_trained.any():
            log.info(f"excluded {is_trained.sum():,} labels from hours that {name} was trained on")
            test = test[~is_trained]
    return test


def _fit_baseline(station_data: StationData, test: Examples) -> ReceptionModel:
    other_examples = station_data.examples[~np.isin(station_data.examples.hour, test.hours)]
    if not len(other_examples):
        log.warning("climatology can be fitted only to the test hours: its score is optimistic")
    return station_data.fit_climatology(other_examples if len(other_examples) else test)[0]


def _is_simulated(station: Station | PathLike) -> bool:
    """Return whether `station` is the station file of a `seaken simulate` scenario."""
    return not isinstance(station, Station) and (Path(station).parent / "truth/world.json").exists()
