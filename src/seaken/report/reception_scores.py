"""The page of a reception evaluation, including the paper's Tables 4 to 6 and Figures 10 and 11."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from seaken.files import PathLike
from seaken.geo.station import Station
from seaken.reception.training.evaluation import Evaluation, select_best_result
from seaken.report.page import Section, write_page
from seaken.report.sections import bars, cell_map, lines, matrix, table, tiles

CLASSES = ("missed", "received")
SCORES_NOTE = "Precision, recall and F1 are averaged over both classes, weighted by their labels."
CONTESTED_NOTE = (
    "Cells received in 5 to 95% of their labelled hours. Low and high bound the 95% interval of "
    "the error, from resampling days."
)
REGIONS_NOTE = "Ward clustering of each cell's record, among its eight neighbours."


def write_scores_page(
    path: PathLike,
    evaluation: Evaluation,
    station: Station,
    maps: Mapping[str, pl.DataFrame],
    *,
    simulated: bool = False,
) -> None:
    """Write the page. `maps` holds, by title, `lat`, `lon`, `probability` and nullable `heard`."""
    scores, results = evaluation.table, evaluation.results
    overall = scores.select(
        "model", "accuracy", "precision", "recall", "f1", "brier", "calibration_error", "test_s"
    )
    contested = scores.select("model", pl.col("^contested_.*$").name.map(lambda name: name[10:]))
    regions = evaluation.regions.with_columns(pl.format("region {}", "region").alias("region"))
    sections = [
        _build_headline(results),
        table("Scores", overall, note=SCORES_NOTE),
        table("Contested cells", contested, note=CONTESTED_NOTE),
        bars("Errors on contested cells", contested, "model", "error", half=True),
        lines(
            "Reliability",
            _collect_rows(results, "reliability"),
            "stated",
            "observed",
            "model",
            diagonal=True,
            note="Observed frequency against predicted probability.",
            half=True,
        ),
        *(
            section
            for title, cells in maps.items()
            for section in _build_map_pair(title, cells, station)
        ),
        cell_map("Regions", regions, station, note=REGIONS_NOTE),
        table(
            "Scores by region",
            _collect_rows(results, "regions").sort("region", maintain_order=True),
            note="Class 0 is missed, and class 1 is received.",
        ),
        *(_build_confusion_matrix(result) for result in results),
        *_build_training_sections(results, scores),
    ]
    subtitle = f"Station {station.id}"
    write_page(path, "Reception evaluation", sections, subtitle=subtitle, simulated=simulated)


def _build_headline(results: list[dict[str, Any]]) -> Section:
    best = select_best_result(results)
    error = best["contested_error"]
    return tiles(
        {
            "best model": best["model"],
            "accuracy": f"{best['accuracy']:.3f}",
            "errors on contested cells": None if error is None else f"{error:.1%}",
            "labels": best["labels"],
            "contested labels": best["contested_labels"],
        }
    )


def _collect_rows(results: list[dict[str, Any]], key: str) -> pl.DataFrame:
    rows = [{"model": result["model"], **row} for result in results for row in result.get(key, ())]
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})


def _build_map_pair(title: str, cells: pl.DataFrame, station: Station) -> list[Section]:
    class_name = pl.col("heard").replace_strict(dict(enumerate(CLASSES)))
    labels = cells.drop_nulls("heard").select("lat", "lon", label=class_name)
    return [
        cell_map(f"{title}: predicted", cells.drop("heard"), station, half=True),
        cell_map(f"{title}: labels", labels, station, half=True),
    ]


def _build_confusion_matrix(result: dict[str, Any]) -> Section:
    note = "Rows are labels, and columns are predictions."
    return matrix(result["model"], result["confusion"], CLASSES, CLASSES, note=note, half=True)


def _build_training_sections(results: list[dict[str, Any]], scores: pl.DataFrame) -> list[Section]:
    curves = _collect_rows(results, "curves")
    if "validation_loss" not in curves.columns:
        return []
    note = "A loss has flattened if the last quarter of training lowered it by less than 1%."
    return [
        lines("Validation loss", curves, "step", "validation_loss", "model", log_y=True, half=True),
        table("Training", scores.select("model", "train_cpu_s", "flattened"), note=note, half=True),
    ]
