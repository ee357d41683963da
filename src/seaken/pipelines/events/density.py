"""Vessel density from any AIS input."""

from functools import partial
from pathlib import Path
from typing import Literal, Unpack, get_args

import polars as pl

from seaken.ais.codes import get_ship_type_name
from seaken.errors import SeakenError
from seaken.events.density import (
    DEFAULT_CELL_DEG,
    check_cell_size,
    count_cell_hours,
    sum_cell_hours,
    to_density_table,
)
from seaken.events.rasters import RASTER_SUFFIXES, write_raster
from seaken.files import PathLike
from seaken.pipelines.behavior.classified_tracks import Model
from seaken.pipelines.events.job import open_event_job, write_events
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.ais_reader import list_sources
from seaken.pipelines.io.output_validation import check_distinct_paths, check_suffix
from seaken.report import events as pages
from seaken.tabular.write import TABLE_SUFFIXES

Grouping = Literal["ship_type", "behavior", "activity"]


def compute_density(
    ais: AisInput,
    cell_deg: float = DEFAULT_CELL_DEG,
    by: Grouping | None = None,
    *,
    output: PathLike | None = None,
    model: Model = "default",
    report: PathLike | None = None,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> pl.DataFrame:
    """Compute the hours that vessels spend in each cell of a grid.

    Args:
        ais: AIS files, directories, stores or data frames.
        cell_deg: The side of a cell, in degrees.
        by: Gives each cell one row, and a raster one band, per value of this column.
        output: A GeoTIFF (`.tif`), NetCDF (`.nc`), table or page (`.html`) to write as well.
        model: The behavior model: `default`, `rule`, a model file, or a trained model.
        report: The path of an HTML page to write as well.
        scheduler: The address of a Dask scheduler to run on.
        **options: Parsing and filtering options; see `AisOptions`.

    Returns:
        The `lat` and `lon` of each visited cell's center, the column `by`, `vessel_hours` and
        `vessel_count`.
    """
    check_cell_size(cell_deg)
    if by not in (None, *get_args(Grouping)):
        raise SeakenError(f"unknown --by {by!r}. Choose {', '.join(get_args(Grouping))}")
    check_suffix(output, (*RASTER_SUFFIXES, *TABLE_SUFFIXES, ".html"))
    check_distinct_paths([output, report], list_sources(ais))
    if output is not None and Path(output).suffix.lower() == ".html":
        if report is not None:
            raise SeakenError(f"{output} and {report} are both pages. Name only one")
        output, report = None, output
    needs_model = by in ("behavior", "activity")
    with open_event_job(
        ais, None, model if needs_model else None, report, scheduler, options
    ) as job:
        counts = sum_cell_hours(
            job.map_partitions(partial(_count_hours, cell_deg, by, job.vessels))
        )
    density = to_density_table(counts, cell_deg)
    if output is not None and Path(output).suffix.lower() in RASTER_SUFFIXES:
        write_raster(density, output, cell_deg, by)
    elif output is not None:
        write_events(density, output)
    build_sections = partial(pages.build_density_sections, cell_deg=cell_deg, by=by)
    return job.finish_table(density, "Density", build_sections)


def _count_hours(
    cell_deg: float, by: Grouping | None, vessels: pl.DataFrame, reports: pl.DataFrame
) -> pl.DataFrame:
    if by == "ship_type":
        names = vessels.select("mmsi", ship_type=get_ship_type_name(pl.col("ship_type")))
        reports = reports.drop(by, strict=False).join(
            names, on="mmsi", how="left", maintain_order="left"
        )
    elif by == "activity":
        at_rest = pl.col("behavior").is_in(["anchored", "moored"])
        reports = reports.with_columns(
            activity=pl.when(at_rest).then(pl.lit("at rest")).otherwise(by)
        )
    if by:
        reports = reports.with_columns(pl.col(by).fill_null("unknown"))
    return count_cell_hours(reports, cell_deg, by)
