"""Output validation and checkpoint handling shared by both tasks' training pipelines."""

import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from seaken.errors import SeakenError
from seaken.files import PathLike, write_atomically
from seaken.learning.run import FitOptions
from seaken.tabular.write import check_table_path, write_table


class EvaluationResult(Protocol):
    @property
    def results(self) -> Any:
        """The full results, as JSON values."""

    @property
    def table(self) -> pl.DataFrame:
        """The scores alone."""


def write_evaluation(evaluation: EvaluationResult, output: PathLike | None) -> None:
    """Write the scores as a table, or the full results if `output` ends in .json."""
    if output and _is_json(output):
        with write_atomically(output) as partial:
            partial.write_text(json.dumps({"results": evaluation.results}, indent=1))
    else:
        write_table(evaluation.table, output)


def check_evaluation_path(output: PathLike | None) -> None:
    """Reject, before training, a path that `write_evaluation` cannot write."""
    if output and not _is_json(output):
        check_table_path(output)


def check_model_path(output: PathLike | None) -> None:
    """Reject, before training, an `output` that is a directory."""
    if output and Path(output).is_dir():
        raise SeakenError(f"{output}: this is a directory. Name a file, such as model.safetensors")


def is_model_path(model: PathLike | None, names: Collection[str]) -> bool:
    """Return whether `model` is a path, as opposed to one of `names` or a misspelling of one."""
    if model is None or model in names:
        return False
    return Path(model).exists() or bool(set(os.fspath(model)) & set("./\\"))


@contextmanager
def manage_checkpoints(options: FitOptions, output: PathLike | None) -> Iterator[FitOptions]:
    """Default the checkpoint directory to a sibling of `output`, and remove it on success."""
    if options.checkpoints or not output:
        yield options
        return
    directory = Path(f"{output}.checkpoints")
    yield replace(options, checkpoints=directory)
    for run in directory.glob("run-*"):
        shutil.rmtree(run)
    with suppress(OSError):
        directory.rmdir()


def _is_json(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".json"
