"""Episodes, port calls and encounters from one classification of the input, as gold stores them."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, Unpack

import polars as pl

from seaken.ais.identifiers import add_vessel_ids
from seaken.behavior.episodes import add_episode_columns, summarize_episodes
from seaken.events.particulars import add_particulars
from seaken.events.places import add_places
from seaken.events.port_calls import find_port_calls
from seaken.events.proximity import sample_positions
from seaken.events.stay_times import extend_stays
from seaken.pipelines.events.encounters import collect_encounters
from seaken.pipelines.events.job import open_event_job
from seaken.pipelines.io.ais_options import AisInput, AisOptions


class EventTables(NamedTuple):
    episodes: pl.DataFrame
    port_calls: pl.DataFrame
    encounters: pl.DataFrame


class _Partition(NamedTuple):
    episodes: pl.DataFrame
    timed_episodes: pl.DataFrame
    samples: pl.DataFrame


def compute_event_tables(
    ais: AisInput, *, scheduler: str | None = None, **options: Unpack[AisOptions]
) -> EventTables:
    """Return what `behavior_episodes`, `list_port_calls` and `list_encounters` give by default."""
    episodes, timed_episodes = [], []
    with open_event_job(ais, None, "default", None, scheduler, options) as job:

        def iter_samples() -> Iterator[pl.DataFrame]:
            for partition in job.map_partitions(partial(_summarize_partition, job.vessels)):
                episodes.append(partition.episodes)
                timed_episodes.append(partition.timed_episodes)
                yield partition.samples

        encounters = collect_encounters(job, iter_samples())
    tables = (
        add_places(add_particulars(pl.concat(episodes), job.vessels)),
        find_port_calls(pl.concat(timed_episodes), job.vessels, job.voyage_history),
        encounters,
    )
    return EventTables(*(add_vessel_ids(table, job.vessels) for table in tables))


def _summarize_partition(vessels: pl.DataFrame, classified: pl.DataFrame) -> _Partition:
    reports = add_episode_columns(classified)
    episodes = summarize_episodes(reports)
    return _Partition(episodes, extend_stays(episodes, reports), sample_positions(reports, vessels))
