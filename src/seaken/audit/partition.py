"""The per-vessel stage of the audit, which reduces a partition to findings and small tables."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from seaken.audit.checks.activity import find_unusual_activity
from seaken.audit.checks.dragged_anchor import find_dragged_anchors
from seaken.audit.checks.jumps import find_impossible_steps, sample_step_endpoints, summarize_steps
from seaken.audit.checks.wrong_status import find_wrong_status
from seaken.audit.checks.zones import find_in_zones
from seaken.audit.coverage.station_receptions import (
    aggregate_receptions,
    count_station_windows,
    select_direct_reports,
)
from seaken.audit.features.gaps import find_gaps
from seaken.audit.features.neighbor_traffic import select_presence
from seaken.audit.features.track_samples import sample_tracks
from seaken.audit.station_names import count_station_names, label_station_reports
from seaken.behavior.episodes import add_episode_columns
from seaken.events.crossings import find_crossings
from seaken.events.zones import Zone
from seaken.geo.station import Station
from seaken.tracks.clean import Tracks

type TableName = Literal[
    "findings",
    "displacements",
    "gaps",
    "presence",
    "outliers",
    "receptions",
    "statuses",
    "windows",
    "names",
]
type PartitionSummary = dict[TableName, pl.DataFrame]


def summarize_partition(
    tracks: Tracks, vessels: pl.DataFrame, stations: Sequence[Station], zones: Sequence[Zone]
) -> PartitionSummary:
    """Run the per-vessel checks on a partition that has all the classified reports of its MMSIs."""
    reports = _apply_episodes(tracks.reports)
    samples, steps = sample_tracks(reports), find_impossible_steps(tracks)
    findings = [*find_unusual_activity(reports, vessels), find_wrong_status(samples)]
    if zones:
        crossings = find_crossings(reports, zones)
        findings += [
            find_in_zones(samples, crossings),
            find_dragged_anchors(samples, crossings, vessels),
        ]
    summary: PartitionSummary = {
        "findings": pl.concat(findings),
        "displacements": summarize_steps(steps),
        "gaps": find_gaps(samples),
        "presence": select_presence(samples),
        "outliers": sample_step_endpoints(steps),
        "statuses": samples.select(pl.col("status").unique()),
    }
    if stations:
        summary["names"] = count_station_names(tracks)
        labelled = label_station_reports(tracks, summary["names"]["station"], stations)
        direct = [(station, select_direct_reports(station, rows)) for station, rows in labelled]
        summary["receptions"] = pl.concat(aggregate_receptions(*each) for each in direct)
        summary["windows"] = pl.concat(count_station_windows(*each) for each in direct)
    return summary


def _apply_episodes(classified: pl.DataFrame) -> pl.DataFrame:
    """Replace each report's `behavior` by its episode's, so that no finding contradicts those."""
    reports = add_episode_columns(classified).rename({"episode": "behavior_episode"})
    activity = pl.when(smoothed="underway").then(pl.col("activity").fill_null("transit"))
    return reports.with_columns(behavior="smoothed", activity=activity)
