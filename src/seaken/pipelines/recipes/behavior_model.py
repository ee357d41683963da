"""The training recipe of the shipped behavior model."""

import logging
from collections.abc import Sequence

import polars as pl

from seaken.behavior.default import fit_model
from seaken.behavior.default.pseudo_labels import STATIONARY_KN, compute_pseudo_labels
from seaken.behavior.labels import label_tracks
from seaken.behavior.model import CLASSES, UNDERWAY, Job
from seaken.behavior.registry import save_model
from seaken.behavior.windows import downsample_tracks
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.box import Box
from seaken.learning.run import FitOptions
from seaken.learning.splits import split_by_group
from seaken.pipelines.io.ais_options import AisInput, AisSource
from seaken.pipelines.io.ais_reader import list_sources
from seaken.pipelines.io.input_names import format_input_names
from seaken.pipelines.io.vessel_tracks import open_vessel_tracks
from seaken.pipelines.training import check_model_path

log = logging.getLogger(__name__)

GALVESTON = Box(-95.9, 28.2, -93.7, 30.3)
"""The development set's bounds, extended by half a degree."""
SETTINGS = {"epochs": 8, "steps_an_epoch": 1000, "simulated_voyages": 2000}


def remake_behavior_model(
    sources: AisInput,
    output: PathLike,
    leave_out: str | Sequence[float] = GALVESTON,
    options: FitOptions | None = None,
) -> None:
    """Train the default model with the recipe of the shipped one.

    Labels are pseudo-labels where available, and otherwise the status if speed confirms it. One
    vessel in seven is held out for validation and calibration.

    Args:
        sources: AIS inputs, which need no labels.
        output: The model file to write.
        leave_out: A box (west, south, east, north). Vessels with any report in it are excluded.
        options: The seed, budgets, device and checkpoints.
    """
    check_model_path(output)
    sources = list_sources(sources)
    box, options = Box.from_edges(leave_out), options or FitOptions()
    tables = [_read_and_label(path, box).with_columns(source=n) for n, path in enumerate(sources)]
    is_validation = pl.concat(_select_validation_rows(table, options.seed) for table in tables)
    tracks = pl.concat(tables)
    job = Job(settings=SETTINGS, options=options)
    model, history = fit_model(tracks.filter(~is_validation), tracks.filter(is_validation), job)
    metadata = {
        "sources": [
            _describe_source(path, table) for path, table in zip(sources, tables, strict=True)
        ],
        "labels": "model-labelled from whole stays and the coastline, else the reported status; "
        "and simulated voyages",
        "left_out": list(box),
        "seed": options.seed,
        "steps": history.steps,
    }
    save_model(model, output, metadata)
    log.info("%d steps in %.0f CPU s; wrote %s", history.steps, history.cpu_seconds, output)


def _read_and_label(source: AisSource, excluded_box: Box) -> pl.DataFrame:
    entered_box = excluded_box.contains(pl.col("lat"), pl.col("lon")).any().over("mmsi")
    columns = "track", "mmsi", "time", "lat", "lon", "sog", "heading"
    with open_vessel_tracks(source) as vessels:
        partitions = [
            label_tracks(downsample_tracks(tracks.reports)).select(*columns, "label")
            for tracks in vessels
        ]
    reports = pl.concat(partitions).filter(~entered_box)
    if len(reports):
        confirmed = (pl.col("label") == UNDERWAY) == (pl.col("sog") >= STATIONARY_KN)
        label = pl.coalesce(compute_pseudo_labels(reports), pl.when(confirmed).then("label"))
        reports = reports.with_columns(label=label)
    if not reports["label"].count():
        raise SeakenError(
            f"{format_input_names(source)}: no labelled reports outside the leave_out box"
        )
    return reports


def _select_validation_rows(tracks: pl.DataFrame, seed: int) -> pl.Series:
    strata = tracks["label"].fill_null(len(CLASSES)).to_numpy()
    return pl.Series(split_by_group(tracks["mmsi"].to_numpy(), strata, (6, 1), seed) == 1)


def _describe_source(source: AisSource, tracks: pl.DataFrame) -> dict[str, object]:
    vessels = {name: tracks.filter(label=n)["mmsi"].n_unique() for n, name in enumerate(CLASSES)}
    return {
        "file": format_input_names(source),
        "labelled_reports": tracks["label"].count(),
        "ships": vessels,
    }
