"""Encounters from any AIS input, in bounded memory."""

import logging
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from typing import Unpack

import polars as pl

from seaken.events.encounters import ENCOUNTERS, describe_encounters
from seaken.events.proximity import SAMPLES, find_proximity_runs, sample_positions
from seaken.events.zones import ZoneSource
from seaken.files import PathLike
from seaken.pipelines.behavior.classified_tracks import Model
from seaken.pipelines.events.job import EventJob, open_event_job
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.report import events as pages
from seaken.tabular.external_sort import ExternalSorter

log = logging.getLogger(__name__)

MEMORY_SAMPLES, RANGE_SAMPLES = 4_000_000, 200_000
"""Samples beyond the first count are spilled to disk. About the second are searched at a time."""


def list_encounters(
    ais: AisInput,
    zones: ZoneSource | None = None,
    *,
    all_kinds: bool = False,
    model: Model = "default",
    report: PathLike | None = None,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> pl.DataFrame:
    """List the pairs of vessels that stay together, at anchor, drifting or under way.

    Args:
        ais: AIS files, directories, stores or data frames.
        zones: A file of named ports, terminals and anchorages, or parsed GeoJSON.
        all_kinds: Whether to keep ships' boats, and neighbors, tugs and service craft near land.
        model: The behavior model: `default`, `rule`, a model file, or a trained model.
        report: The path of an HTML page to write as well.
        scheduler: The address of a Dask scheduler to run on.
        **options: Parsing and filtering options; see `AisOptions`.

    Returns:
        One row per encounter, with the columns listed in docs/events.md.
    """
    with open_event_job(ais, zones, model, report, scheduler, options) as job:
        task = partial(sample_positions, vessels=job.vessels)
        encounters = collect_encounters(job, job.map_partitions(task, keep_tracks=True), all_kinds)
    build_sections = partial(pages.build_encounter_sections, tracks=job.tracks, zones=job.zones)
    return job.finish_table(encounters, "Encounters", build_sections)


def collect_encounters(
    job: EventJob, samples: Iterable[pl.DataFrame], all_kinds: bool = False
) -> pl.DataFrame:
    """Regroup each partition's `samples` by time, and return their `ENCOUNTERS`."""
    with closing(ExternalSorter(pl.col("slot"), MEMORY_SAMPLES)) as sorter:
        for partition in samples:
            sorter.add_rows(partition)
        runs = [find_proximity_runs(SAMPLES.to_frame())]
        runs += map(find_proximity_runs, sorter.iter_partitions(RANGE_SAMPLES))
    encounters = describe_encounters(runs, job.vessels, job.zones)
    if not all_kinds:
        omitted = encounters.filter(~pl.col("is_listed"))["kind"].value_counts().sort("kind")
        if len(omitted):
            counts = ", ".join(f"{count:,} {kind}" for kind, count in omitted.iter_rows())
            log.info("not transfers, and listed only with --all: %s", counts)
        encounters = encounters.filter("is_listed")
    return encounters.select(ENCOUNTERS.names())
