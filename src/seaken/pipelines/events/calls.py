"""Port calls, voyages and places from any AIS input."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

import polars as pl

from seaken.events.places import Places, find_places
from seaken.events.port_calls import find_port_calls
from seaken.events.stay_times import find_timed_episodes
from seaken.events.voyages import find_voyages
from seaken.events.zones import Zone, ZoneSource
from seaken.files import PathLike
from seaken.pipelines.behavior.classified_tracks import Model
from seaken.pipelines.events.job import open_event_job
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.report import events as pages


def list_port_calls(
    ais: AisInput,
    zones: ZoneSource | None = None,
    *,
    model: Model = "default",
    report: PathLike | None = None,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> pl.DataFrame:
    """List each vessel's port calls, from its arrival at the anchorage to its departure.

    Args:
        ais: AIS files, directories, stores or data frames.
        zones: A file of named ports, terminals and anchorages, or parsed GeoJSON.
        model: The behavior model: `default`, `rule`, a model file, or a trained model.
        report: The path of an HTML page to write as well.
        scheduler: The address of a Dask scheduler to run on.
        **options: Parsing and filtering options; see `AisOptions`.

    Returns:
        One row per call, with the columns listed in docs/events.md.
    """
    with open_event_job(ais, zones, model, report, scheduler, options) as job:
        episodes = pl.concat(job.map_partitions(find_timed_episodes, keep_tracks=True))
    calls = find_port_calls(episodes, job.vessels, job.voyage_history, job.zones)
    build_sections = partial(pages.build_call_sections, tracks=job.tracks, zones=job.zones)
    return job.finish_table(calls, "Port calls", build_sections)


def list_voyages(
    ais: AisInput,
    zones: ZoneSource | None = None,
    *,
    model: Model = "default",
    report: PathLike | None = None,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> pl.DataFrame:
    """List the voyages between each vessel's consecutive port calls.

    Args:
        ais: AIS files, directories, stores or data frames.
        zones: A file of named ports, terminals and anchorages, or parsed GeoJSON.
        model: The behavior model: `default`, `rule`, a model file, or a trained model.
        report: The path of an HTML page to write as well.
        scheduler: The address of a Dask scheduler to run on.
        **options: Parsing and filtering options; see `AisOptions`.

    Returns:
        One row per voyage, with the columns listed in docs/events.md. `geometry` is a line in WKB.
    """
    with open_event_job(ais, zones, model, report, scheduler, options) as job:
        task = partial(_find_voyages, job.vessels, job.voyage_history, job.zones)
        voyages = pl.concat(job.map_partitions(task))
    build_sections = partial(pages.build_line_sections, noun="voyages", zones=job.zones)
    return job.finish_table(voyages, "Voyages", build_sections)


def list_places(
    ais: AisInput,
    zones: ZoneSource | None = None,
    *,
    model: Model = "default",
    report: PathLike | None = None,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> Places:
    """Find the berths and anchorages, and give the calls, stays, waits and queues of each.

    Args:
        ais: AIS files, directories, stores or data frames.
        zones: A file of named places, or parsed GeoJSON, to use in place of those found.
        model: The behavior model: `default`, `rule`, a model file, or a trained model.
        report: The path of an HTML page to write as well.
        scheduler: The address of a Dask scheduler to run on.
        **options: Parsing and filtering options; see `AisOptions`.

    Returns:
        `.places`, with a polygon in WKB as `geometry`, and the hourly `.queues`.
    """
    with open_event_job(ais, zones, model, report, scheduler, options) as job:
        episodes = pl.concat(job.map_partitions(find_timed_episodes))
    places, queues = find_places(episodes, job.vessels, job.zones)
    build_sections = partial(pages.build_place_sections, queues=queues)
    return Places(job.finish_table(places, "Places", build_sections), queues)


def _find_voyages(
    vessels: pl.DataFrame, history: pl.DataFrame, zones: Sequence[Zone], classified: pl.DataFrame
) -> pl.DataFrame:
    calls = find_port_calls(find_timed_episodes(classified), vessels, history, zones)
    return find_voyages(calls, classified)
