"""The page of a behavior evaluation: scores, confusion matrices, learning curves and times."""

from typing import Any

import polars as pl

from seaken.behavior.model import CLASSES
from seaken.behavior.scores import Evaluation
from seaken.files import PathLike
from seaken.report.page import Section, write_page
from seaken.report.sections import bars, lines, matrix, table, tiles

SCORES_NOTE = (
    "Low and high bound the 95% interval of the balanced accuracy, from resampling vessels. "
    "Unfiltered figures include the labels excluded because speed contradicts them. "
    "A missing prediction counts as an error."
)
KEY_COLUMNS = ("model", "recipe", "split", "unit")


def write_scores_page(path: PathLike, evaluation: Evaluation, *, subtitle: str = "") -> None:
    """Write the evaluation page of one model, or a comparison of several."""
    scores, results = evaluation.table, evaluation.results
    varying_columns = [n for n in KEY_COLUMNS if n == "model" or scores[n].n_unique() > 1]
    titles = [", ".join(result[name] for name in varying_columns) for result in results]
    accuracies = scores.select(
        *varying_columns,
        "balanced_accuracy",
        low="balanced_accuracy_low",
        high="balanced_accuracy_high",
        accuracy="accuracy",
        unfiltered_balanced="unfiltered_balanced_accuracy",
        calibration_error="calibration_error",
        scored="scored",
        set_aside="set_aside",
    )
    class_columns = [f"{kind}_{name}" for name in CLASSES for kind in ("precision", "recall")]
    times = scores.select(*varying_columns, "train_s", "train_cpu_s", "predict_cpu_s")
    sections = [
        _build_headline(results),
        table("Scores", accuracies, note=SCORES_NOTE),
        *([_build_error_bars(scores, varying_columns)] if scores["model"].n_unique() > 1 else []),
        table("Precision and recall", scores.select(*varying_columns, *class_columns)),
        *(
            _build_confusion_matrix(title, result)
            for title, result in zip(titles, results, strict=True)
        ),
        *_build_learning_curves(results),
        table("Times", times, note="Seconds to train once, and to predict the test set."),
    ]
    write_page(path, "Behavior evaluation", sections, subtitle=subtitle)


def _build_headline(results: list[dict[str, Any]]) -> Section:
    """Show the best of the results that have the same split and unit as the first."""
    comparable = [r for r in results if all(r[n] == results[0][n] for n in ("split", "unit"))]
    best = max(comparable, key=lambda result: result["balanced_accuracy"] or 0)
    return tiles(
        {
            "best model" if len(comparable) > 1 else "model": best["model"],
            "balanced accuracy": f"{best['balanced_accuracy'] or 0:.4f}",
            "split": best["split"],
            best["unit"]: best["scored"],
            "vessels": best["vessels"],
            "seeds": best["seeds"],
        }
    )


def _build_error_bars(scores: pl.DataFrame, varying_columns: list[str]) -> Section:
    errors = scores.select(
        "model",
        balanced_error_percent=100 * (1 - pl.col("balanced_accuracy")),
        by=pl.concat_str(varying_columns[1:] or ["split"], separator=", "),
    )
    return bars("Errors", errors, "model", "balanced_error_percent", "by")


def _build_confusion_matrix(title: str, result: dict[str, Any]) -> Section:
    note = f"Rows are labels and columns predictions, in {result['unit']} summed over seeds."
    return matrix(title, result["confusion"], CLASSES, [*CLASSES, "unknown"], note=note, half=True)


def _build_learning_curves(results: list[dict[str, Any]]) -> list[Section]:
    """Plot one line per model and recipe: the mean over its runs at each epoch."""
    rows = [
        {"model": f"{result['model']}, {result['recipe']}", **row}
        for result in results
        for run in result["runs"]
        for row in run["curves"]
    ]
    if not rows:
        return []
    curves = pl.DataFrame(rows, infer_schema_length=None)
    curves = curves.group_by("model", "epoch", maintain_order=True).mean().sort("model", "epoch")
    return [
        lines(
            name.replace("_", " ").capitalize(),
            curves.drop_nulls(name),
            "epoch",
            name,
            "model",
            note="The mean over folds and seeds.",
            half=True,
        )
        for name in ("training_loss", "validation_loss", "validation_accuracy")
        if name in curves.columns
    ]
