"""Training, evaluating and tuning behavior models."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from seaken.behavior import partitions
from seaken.behavior.evaluation import Predictions, create_predictions, train_model
from seaken.behavior.model import BehaviorModel, Job
from seaken.behavior.partitions import Partition
from seaken.behavior.registry import (
    MODULES,
    find_model_file,
    import_model_module,
    load_model,
    save_model,
)
from seaken.behavior.scores import Evaluation, compute_scores, format_scores
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.learning.dependencies import require_train_extra
from seaken.learning.run import FitOptions
from seaken.pipelines.behavior.labels import LabelledTracks, read_labelled_tracks
from seaken.pipelines.io.ais_options import AisInput, AisOptions, AisSource
from seaken.pipelines.training import check_model_path, is_model_path, manage_checkpoints
from seaken.report.behavior_scores import write_scores_page
from seaken.report.page import check_page_path

log = logging.getLogger(__name__)

DEFAULT_MODELS = {"default": "default", "paper": "gcn-gat"}
"""Each recipe's model when `model` is None."""


class TrainingOptions(AisOptions, total=False):
    """Keyword arguments shared by training, evaluation and tuning."""

    truth: AisSource | None
    """A table of labels that replaces the reported status."""
    recipe: str | None
    """`default` or `paper`."""
    split: str
    """Hold out whole vessels (`vessel`, the default) or windows (`random`)."""
    test: AisInput | None
    """Another data set to score on."""
    fine_tune: PathLike | None
    """Start from the `shipped` model, or from a model file."""
    settings: Mapping[str, Any] | None
    """Hyperparameters that override the model's defaults."""
    fit: FitOptions | None
    """The seed, budgets, device and checkpoints."""


def train_behavior(
    ais: AisInput,
    output: PathLike | None = None,
    model: str | None = None,
    **options: Unpack[TrainingOptions],
) -> BehaviorModel:
    """Train or fine-tune a behavior model, and log its scores on `test` if that is given.

    Args:
        ais: The training data: AIS files, directories, stores or data frames.
        output: The model file to write. Until it is written, checkpoints are kept next to it, so
            repeating the call resumes an interrupted run.
        model: The model name; by default, the recipe's.
        **options: See `TrainingOptions`.

    Returns:
        The trained model.
    """
    job = _build_job(model, options)
    check_model_path(output)
    data, test_data, split = _read_datasets(ais, options)
    partition = partitions.split_train_val(data.tracks, job.recipe, split, job.options.seed)
    with manage_checkpoints(job.options, output) as fit:
        return _train_and_save(partition, replace(job, options=fit), split, data, test_data, output)


def evaluate_behavior(
    ais: AisInput,
    model: PathLike | Sequence[PathLike] | None = None,
    *,
    folds: int = 5,
    seeds: int = 1,
    report: PathLike | None = None,
    **options: Unpack[TrainingOptions],
) -> Evaluation:
    """Score models on held-out data.

    Args:
        ais: Labelled AIS files, directories, stores or data frames.
        model: One or more names or paths, or `all`. A name is trained from scratch: in `folds` by
            vessel, on a `random` split of windows, or on all of `ais` if `test` is given. A model
            file or `shipped` is scored unchanged, on `test` or else on `ais`.
        folds: The number of cross-validation folds of a split by vessel.
        seeds: The number of training runs per fold.
        report: The path of an HTML page to write.
        **options: See `TrainingOptions`.

    Returns:
        Scores for each model, recipe, split and unit.
    """
    requested = list(model) if isinstance(model, list | tuple) else [model]
    names: list[Any] = [
        n for name in requested or [None] for n in (MODULES if name == "all" else [name])
    ]
    if seeds < 1:
        raise SeakenError(f"seeds must be at least 1, not {seeds}")
    if report:
        check_page_path(report)
    trained = {name: load_model(name) for name in names if _is_trained(name)}
    jobs = [_build_job(n, options) for n in dict.fromkeys(names) if n not in trained]
    data, test_data, split = _read_datasets(ais, options)
    collected: list[Predictions] = []
    for name, trained_model in trained.items():
        if json.dumps((test_data or data).name) in json.dumps(find_model_file(name).note):
            log.warning("%s was trained on a file of this name: its score is optimistic", name)
        for predictions in create_predictions(Path(name).name, "trained", "test"):
            predictions.add_run(trained_model, None, (test_data or data).tracks, seed=0)
            collected.append(predictions)
    for job in jobs:
        collected += _cross_validate(data, test_data, job, split, folds, seeds)
    evaluation = Evaluation(
        [compute_scores(predictions) for predictions in collected if predictions.has_rows]
    )
    if not evaluation.results:
        raise SeakenError(f"{data.name}: too few labelled windows for a test set. Add more data")
    for result in evaluation.results:
        log.info("%s", format_scores(result))
    if report:
        subtitle = ", tested on ".join(dataset.name for dataset in (data, test_data) if dataset)
        write_scores_page(report, evaluation, subtitle=subtitle)
    return evaluation


def tune_behavior(
    ais: AisInput,
    output: PathLike,
    model: str | None = None,
    *,
    trials: int = 20,
    seconds: float | None = None,
    **options: Unpack[TrainingOptions],
) -> pl.DataFrame:
    """Search a model's hyperparameters on a 3:1:1 split, and save the best model.

    Args:
        ais: Labelled AIS files, directories, stores or data frames.
        output: The model file to write. The search is saved to `OUTPUT.search.json`, so repeating
            the call resumes it, or extends it to more `trials`.
        model: The model name; by default, the recipe's.
        trials: The total number of trials.
        seconds: The time limit of the search.
        **options: See `TrainingOptions`. Values in `settings` are fixed during the search.

    Returns:
        One row per trial.
    """
    require_train_extra("Tuning")
    from seaken.behavior.tuning import tune_model

    job = _build_job(model, options)
    check_model_path(output)
    data, test_data, split = _read_datasets(ais, options)
    partition = partitions.split_train_val_test(data.tracks, job.recipe, split, job.options.seed)
    with manage_checkpoints(job.options, output) as fit:
        job = replace(job, options=fit)
        best, table = tune_model(partition, job, trials, seconds, f"{output}.search.json")
        set_arguments = " ".join(f"--set {name}={value}" for name, value in best.settings.items())
        log.info("best: %s", set_arguments or "the model's default settings")
        _train_and_save(partition, best, split, data, test_data, output)
    return table


def _read_datasets(
    ais: AisInput, options: TrainingOptions
) -> tuple[LabelledTracks, LabelledTracks | None, str]:
    """Return the training data, the test data and the validated `split` option."""
    if unknown := set(options) - set(TrainingOptions.__annotations__):
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    if (split := options.get("split", "vessel")) not in partitions.SPLITS:
        raise SeakenError(f"unknown split {split!r}. Choose vessel or random")
    ais_options: Any = {k: value for k, value in options.items() if k in AisOptions.__annotations__}
    return *read_labelled_tracks(ais, options.get("test"), options.get("truth"), ais_options), split


def _build_job(model: str | None, options: TrainingOptions) -> Job:
    recipe, fine_tune = options.get("recipe"), options.get("fine_tune")
    if recipe not in (None, *partitions.RECIPES):
        raise SeakenError(f"unknown recipe {recipe!r}. Choose default or paper")
    pretrained = None
    if fine_tune:
        load_model(fine_tune)
        pretrained = find_model_file(fine_tune)
        stored = pretrained.model, pretrained.settings.get("recipe", recipe or "default")
        if (model or stored[0], recipe or stored[1]) != stored:
            raise SeakenError(
                f"{fine_tune} is a {stored[0]} model of the {stored[1]} recipe, and "
                "fine-tuning keeps both. Omit --model and --recipe"
            )
        model, recipe = stored
    recipe = recipe or "default"
    model = model or DEFAULT_MODELS[recipe]
    import_model_module(model)
    settings, fit = options.get("settings") or {}, options.get("fit") or FitOptions()
    return Job(model, recipe, settings, fit, pretrained)


def _cross_validate(
    data: LabelledTracks,
    test_data: LabelledTracks | None,
    job: Job,
    split: str,
    folds: int,
    seeds: int,
) -> list[Predictions]:
    """Train and predict each fold and seed. All seeds use the first seed's split."""
    first_seed = job.options.seed
    folds_to_run: Iterator[Partition] | list[Partition]
    if test_data:
        full = partitions.split_train_val(data.tracks, job.recipe, split, first_seed)
        folds_to_run = [full._replace(test=test_data.tracks)]
    elif split == "random":
        folds_to_run = [partitions.split_train_val_test(data.tracks, job.recipe, split, first_seed)]
    else:
        folds_to_run = partitions.iter_vessel_folds(data.tracks, job.recipe, folds, first_seed)
    collected = create_predictions(job.model, job.recipe, "test" if test_data else split)
    for fold, partition in enumerate(folds_to_run, 1):
        for seed in range(first_seed, first_seed + seeds):
            seeded = replace(job, options=replace(job.options, seed=seed))
            model, history = train_model(partition, seeded)
            log.info("%s, fold %d, seed %d: %s", job.model, fold, seed, history)
            for predictions in collected:
                predictions.add_run(model, history, partition.test, seed)
    return collected


def _train_and_save(
    partition: Partition,
    job: Job,
    split: str,
    data: LabelledTracks,
    test_data: LabelledTracks | None,
    output: PathLike | None,
) -> BehaviorModel:
    model, history = train_model(partition, job)
    log.info("%s, %s recipe: %s", job.model, job.recipe, history)
    if output:
        metadata = data.build_metadata() | {"recipe": job.recipe, "seed": job.options.seed}
        metadata |= {"settings": dict(job.settings), "steps": history.steps}
        save_model(
            model,
            output,
            metadata | ({"fine_tuned_from": job.pretrained.note} if job.pretrained else {}),
        )
    tests = [(split, partition.test), *([("test", test_data.tracks)] if test_data else [])]
    for name, test in tests:
        for predictions in create_predictions(job.model, job.recipe, name) if len(test) else ():
            predictions.add_run(model, history, test, job.options.seed)
            if predictions.has_rows:
                log.info("%s", format_scores(compute_scores(predictions)))
    return model


def _is_trained(model: PathLike | None) -> bool:
    return model == "shipped" or is_model_path(model, MODULES)
