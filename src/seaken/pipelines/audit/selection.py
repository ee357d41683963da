"""The report filters of an audit, which select findings and leave the evidence complete."""

import logging
from datetime import timedelta

import polars as pl

from seaken.errors import SeakenError
from seaken.pipelines.io.ais_options import AisOptions
from seaken.pipelines.io.report_filter import ReportFilter

log = logging.getLogger(__name__)

CONTEXT = timedelta(days=31)
"""Reports up to this long before `start` and after `end` are read as evidence."""


def widen_options(options: AisOptions, selection: ReportFilter) -> AisOptions:
    """Return the options with which to read the evidence for the findings of `selection`."""
    return {
        **options,
        "start": selection.start and selection.start - CONTEXT,
        "end": selection.end and selection.end + CONTEXT,
        "bbox": None,
        "mmsi": None,
        "ship_type": None,
    }


def build_predicate(selection: ReportFilter, vessels: pl.DataFrame) -> pl.Expr:
    """Return the test of `selection` on the columns `mmsi`, `time`, `lat` and `lon`."""
    predicates = [pl.lit(True), *selection.build_predicates().values()]
    if selection.ship_types:
        typed = vessels.filter(pl.col("ship_type").is_in(selection.ship_types))["mmsi"]
        predicates.append(pl.col("mmsi").is_in(typed.implode()))
    return pl.all_horizontal(predicates)


def select_findings(
    findings: pl.DataFrame, selection: ReportFilter, vessels: pl.DataFrame
) -> pl.DataFrame:
    """Select by start time, so that consecutive periods contain each finding exactly once."""
    predicate = build_predicate(selection, vessels)
    if selection.start:
        ongoing = findings.filter(
            pl.col("start") < selection.start, pl.col("end") > selection.start
        )
        if count := ongoing.with_columns(time=pl.lit(selection.start)).filter(predicate).height:
            log.info(f"not listed: {count:,} findings that start before --start and end after it")
    return findings.with_columns(time="start").filter(predicate).drop("time")


def build_no_match_error(selection: ReportFilter) -> SeakenError:
    """Return the error for a selection that matches no report."""
    options = {
        "--start": selection.start,
        "--end": selection.end,
        "--bbox": selection.box,
        "--mmsi": selection.mmsi,
        "--ship-type": selection.ship_types,
    }
    given = " and ".join(name for name, value in options.items() if value)
    return SeakenError(f"no ship in the input matches {given}")
