"""The events that one vessel's track determines: crossings, fishing, and the track as a line."""

from functools import partial
from typing import Unpack

import polars as pl

from seaken.events.crossings import find_crossings
from seaken.events.fishing import find_fishing_events
from seaken.events.lines import summarize_tracks
from seaken.events.particulars import add_particulars
from seaken.events.zones import ZoneSource, find_zone_names
from seaken.files import PathLike
from seaken.pipelines.behavior.classified_tracks import Model
from seaken.pipelines.events.job import open_event_job
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.report import events as pages


def list_crossings(
    ais: AisInput,
    zones: ZoneSource,
    buffer_m: float | None = None,
    *,
    report: PathLike | None = None,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> pl.DataFrame:
    """List each passage of a vessel through a zone, with its speed and its cruising speed.

    Args:
        ais: AIS files, directories, stores or data frames.
        zones: A file of polygons, lines and points, or parsed GeoJSON.
        buffer_m: The distance by which every zone is widened on each side. By default, polygons
            stay as they are, and lines and points get their own width or 250 m.
        report: The path of an HTML page to write as well.
        scheduler: The address of a Dask scheduler to run on.
        **options: Parsing and filtering options; see `AisOptions`.

    Returns:
        One row per crossing, with the columns listed in docs/events.md.
    """
    with open_event_job(ais, zones, None, report, scheduler, options, buffer_m) as job:
        task = partial(find_crossings, zones=job.zones)
        crossings = pl.concat(job.map_partitions(task, keep_tracks=True))
    build_sections = partial(pages.build_crossing_sections, tracks=job.tracks, zones=job.zones)
    return job.finish_table(add_particulars(crossings, job.vessels), "Crossings", build_sections)


def list_fishing_events(
    ais: AisInput,
    zones: ZoneSource | None = None,
    *,
    model: Model = "default",
    report: PathLike | None = None,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> pl.DataFrame:
    """List the periods in which a vessel's motion shows that it is fishing.

    Args:
        ais: AIS files, directories, stores or data frames.
        zones: A file of named areas, or parsed GeoJSON. `zone` names the one that holds each event.
        model: The behavior model: `default`, `rule`, a model file, or a trained model.
        report: The path of an HTML page to write as well.
        scheduler: The address of a Dask scheduler to run on.
        **options: Parsing and filtering options; see `AisOptions`.

    Returns:
        One row per event, with the columns listed in docs/events.md.
    """
    with open_event_job(ais, zones, model, report, scheduler, options) as job:
        events = pl.concat(job.map_partitions(find_fishing_events, keep_tracks=True))
    zone = find_zone_names(job.zones, events["lat"].to_numpy(), events["lon"].to_numpy())
    events = add_particulars(events, job.vessels).with_columns(zone=zone)
    build_sections = partial(pages.build_fishing_sections, tracks=job.tracks, zones=job.zones)
    return job.finish_table(events, "Fishing events", build_sections)


def list_tracks(
    ais: AisInput,
    *,
    report: PathLike | None = None,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> pl.DataFrame:
    """List each cleaned track as one line. A long reporting gap ends a track.

    Args:
        ais: AIS files, directories, stores or data frames.
        report: The path of an HTML page to write as well.
        scheduler: The address of a Dask scheduler to run on.
        **options: Parsing and filtering options; see `AisOptions`.

    Returns:
        One row per track, with the columns listed in docs/events.md. `geometry` is a line in WKB.
    """
    with open_event_job(ais, None, None, report, scheduler, options) as job:
        tracks = pl.concat(job.map_partitions(summarize_tracks))
    build_sections = partial(pages.build_line_sections, noun="tracks", zones=())
    return job.finish_table(add_particulars(tracks, job.vessels), "Tracks", build_sections)
