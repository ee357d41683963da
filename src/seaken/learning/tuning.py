"""A resumable search: Bayesian (Optuna's TPE, the method of Hyperopt) or over a grid.

Finished trials are stored in one JSON file. Each trial depends only on the seed and the earlier
trials, so a resumed search equals an uninterrupted one.
"""

import json
import logging
import math
import random
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import optuna
import polars as pl
from optuna.distributions import distribution_to_json, json_to_distribution

from seaken.errors import SeakenError
from seaken.files import PathLike, write_atomically
from seaken.learning.run import BaseJob

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SearchResult:
    best: dict[str, Any]
    """The parameters of the trial with the least loss."""
    trials: pl.DataFrame
    """One row per trial: `trial`, `loss`, `seconds` and its parameters."""


def tune_job[Job: BaseJob](
    job: Job,
    suggest: Callable[[Any, Job], dict[str, Any]],
    compute_loss: Callable[[Job], float],
    data: Mapping[str, Any],
    trials: int,
    seconds: float | None,
    path: PathLike | None,
    grid: Mapping[str, Sequence[Any]] | None = None,
) -> tuple[Job, pl.DataFrame]:
    """Return `job` with the settings of least validation loss, and the table of trials.

    The first trial is `job` unchanged, so the result is never worse than the model's defaults.
    `data` identifies the training data, in JSON values. With `grid`, the values of each setting,
    the trials visit each combination once, in a seeded order, in place of the Bayesian search.
    """

    def build_job(trial: optuna.trial.BaseTrial) -> Job:
        return replace(job, settings={**suggest(trial, job), **job.settings})

    points = []
    if grid is not None:
        points = [{}, *(dict(zip(grid, row, strict=True)) for row in product(*grid.values()))]
        points[1:] = random.Random(job.options.seed).sample(points[1:], len(points) - 1)
        trials = min(trials, len(points))
    subject = {
        "model": job.model,
        "recipe": job.recipe,
        "settings": dict(job.settings),
        "length of training": [job.options.epochs, job.options.steps],
    }
    result = run_search(
        lambda trial: compute_loss(build_job(trial) if trial.number else job),
        trials=trials,
        seconds=seconds,
        seed=job.options.seed,
        path=path,
        subject={**subject, **data},
        points=points,
    )
    return build_job(optuna.trial.FixedTrial(result.best)) if result.best else job, result.trials


def run_search(
    objective: Callable[[optuna.Trial], float],
    *,
    trials: int,
    seconds: float | None = None,
    seed: int = 0,
    path: PathLike | None = None,
    subject: Mapping[str, Any] | None = None,
    points: Sequence[dict[str, Any]] = (),
) -> SearchResult:
    """Minimize `objective` until `trials` trials exist, or this call has run for `seconds`.

    The state is stored in `path`. `subject` identifies the model and data in JSON values, and a
    stored search with another subject is rejected. `points` fixes the first trials' parameters.
    """
    if trials < 1:
        raise SeakenError(f"a search needs at least 1 trial, not {trials}")
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    subject = json.loads(json.dumps({**(subject or {}), "seed": seed}))
    finished = _read_trials(Path(path), subject) if path and Path(path).exists() else []
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    while len(finished) < trials and (not finished or time.monotonic() < deadline):
        start_time = time.monotonic()
        trial = _draw_trial(finished, seed, points[len(finished) :])
        loss = float(objective(trial))
        finished.append(
            {
                "loss": loss if math.isfinite(loss) else None,
                "seconds": round(time.monotonic() - start_time, 2),
                "parameters": trial.params,
                "ranges": {k: distribution_to_json(v) for k, v in trial.distributions.items()},
            }
        )
        if path:
            with write_atomically(path) as partial:
                partial.write_text(json.dumps({"subject": subject, "trials": finished}, indent=1))
        log.info("trial %d of %d: loss %.4f", len(finished), trials, loss)
    rows = [
        {"trial": number, "loss": trial["loss"], "seconds": trial["seconds"], **trial["parameters"]}
        for number, trial in enumerate(finished, 1)
    ]
    return SearchResult(
        min(finished, key=_get_loss)["parameters"], pl.DataFrame(rows, infer_schema_length=None)
    )


def _draw_trial(
    finished: list[dict[str, Any]], seed: int, queued: Sequence[dict[str, Any]]
) -> optuna.Trial:
    sampler = optuna.samplers.TPESampler(seed=(seed * 10_007 + len(finished)) % 2**32)
    study = optuna.create_study(sampler=sampler)
    for trial in finished:
        ranges = {name: json_to_distribution(text) for name, text in trial["ranges"].items()}
        study.add_trial(
            optuna.create_trial(
                params=trial["parameters"], distributions=ranges, value=_get_loss(trial)
            )
        )
    if queued:
        study.enqueue_trial(queued[0])
    return study.ask()


def _get_loss(trial: dict[str, Any]) -> float:
    return math.inf if trial["loss"] is None else trial["loss"]


def _read_trials(path: Path, subject: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        saved = json.loads(path.read_bytes())
        mismatches = [
            name for name, value in subject.items() if saved["subject"].get(name) != value
        ]
        finished = saved["trials"]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise SeakenError(f"{path}: not a saved search. Delete it to start again") from error
    if mismatches:
        raise SeakenError(
            f"{path}: this search had another {' and '.join(mismatches)}. Delete or rename it"
        )
    log.info("resuming after trial %d, from %s", len(finished), path)
    return finished
