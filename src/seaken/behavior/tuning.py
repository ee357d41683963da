"""The paper's Bayesian hyperparameter search (Section 3.2)."""

import polars as pl

from seaken.behavior.evaluation import predict_windows, train_model
from seaken.behavior.model import Job
from seaken.behavior.partitions import Partition
from seaken.behavior.registry import import_model_module
from seaken.behavior.windows import downsample_tracks, find_labelled_windows
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.learning.tuning import tune_job


def tune_model(
    partition: Partition, job: Job, trials: int, seconds: float | None, path: PathLike | None
) -> tuple[Job, pl.DataFrame]:
    """Return the best job and the table of trials. Trials fit on `partition.training` only."""
    suggest_settings = getattr(import_model_module(job.model), "suggest_settings", None)
    if suggest_settings is None:
        raise SeakenError(f"{job.model} has no settings to search. Use `seaken behavior train`")
    if not len(find_labelled_windows(downsample_tracks(partition.validation))):
        raise SeakenError("too few labelled windows for a validation set. Provide more data")
    training_only = partition._replace(validation=partition.validation.clear())

    def compute_loss(trial_job: Job) -> float:
        model, _ = train_model(training_only, trial_job)
        predictions = predict_windows(model, partition.validation).filter("trusted")
        losses = predictions.group_by("raw_label").agg(
            -pl.col("label_probability").clip(1e-4).log().mean()
        )
        return losses.sort("raw_label").select(pl.mean("label_probability")).item()

    training = partition.training.drop_nulls("label")
    fingerprint = {"data or split": [len(training), training["time"].dt.epoch("s").sum()]}
    return tune_job(job, suggest_settings, compute_loss, fingerprint, trials, seconds, path)
