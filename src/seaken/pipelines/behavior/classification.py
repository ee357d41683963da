"""Behavior classification of AIS input, per report or as episodes."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, Unpack

import numpy as np
import polars as pl

from seaken.ais.identifiers import add_vessel_ids
from seaken.behavior.episodes import find_episodes
from seaken.errors import SeakenError
from seaken.events.lines import add_episode_geometry
from seaken.events.particulars import add_particulars
from seaken.events.places import add_places
from seaken.events.zones import ZoneSource, read_zones
from seaken.files import PathLike
from seaken.pipelines.behavior.classified_tracks import Model, open_classified_tracks
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.ais_reader import list_sources
from seaken.pipelines.io.input_names import format_input_names
from seaken.pipelines.io.output_validation import check_distinct_paths
from seaken.tabular.write import SPATIAL_SUFFIXES, check_table_path, write_table

log = logging.getLogger(__name__)

Table = Literal["classified", "episodes"]
STATIC_COLUMNS = ("name", "imo", "ship_type", "length_m")
"""Added to classified reports, so that they are a complete input for the other functions."""


class _Partition(NamedTuple):
    classified: pl.DataFrame
    episodes: pl.DataFrame


def classify_behavior(
    ais: AisInput,
    model: Model = "default",
    *,
    report: PathLike | None = None,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> pl.DataFrame:
    """Classify every report. For input larger than memory, use `write_behavior`.

    Args:
        ais: AIS files, directories, stores or data frames.
        model: `default`, `rule`, the path of a model file, or a trained model.
        report: The path of an HTML page to write as well.
        scheduler: The address of a Dask scheduler to classify on.
        **options: Parsing and filtering options; see `AisOptions`.

    Returns:
        Cleaned reports, sorted by vessel and time, with the input's own columns and those listed
        in docs/behavior.md.
    """
    return pl.concat(_iter_tables(ais, "classified", model, report, scheduler, options))


def behavior_episodes(
    ais: AisInput,
    model: Model = "default",
    *,
    zones: ZoneSource | None = None,
    report: PathLike | None = None,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> pl.DataFrame:
    """Segment each vessel's tracks into passages and stationary episodes.

    With the default model, the input's own `behavior` labels are used, if it has any.

    Args:
        ais: AIS files, directories, stores or data frames.
        model: `default`, `rule`, the path of a model file, or a trained model.
        zones: A file of named zones, which take precedence in the `place` of episodes.
        report: The path of an HTML page to write as well.
        scheduler: The address of a Dask scheduler to classify on.
        **options: Parsing and filtering options; see `AisOptions`.

    Returns:
        One row per episode, with the columns listed in docs/behavior.md.
    """
    return pl.concat(_iter_tables(ais, "episodes", model, report, scheduler, options, zones))


def write_behavior(
    ais: AisInput,
    output: PathLike | None,
    table: Table = "classified",
    model: Model = "default",
    *,
    zones: ZoneSource | None = None,
    report: PathLike | None = None,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> None:
    """Write classified reports or episodes in bounded memory.

    Args:
        ais: AIS files, directories, stores or data frames.
        output: The table's path, or None for CSV on standard output.
        table: `classified` (as `classify_behavior`) or `episodes` (as `behavior_episodes`).
        model: `default`, `rule`, the path of a model file, or a trained model.
        zones: A file of named zones, which take precedence in the `place` of episodes.
        report: The path of an HTML page to write as well.
        scheduler: The address of a Dask scheduler to classify on.
        **options: Parsing and filtering options; see `AisOptions`.
    """
    if table not in _Partition._fields:
        raise SeakenError(f"unknown table {table!r}. Choose {' or '.join(_Partition._fields)}")
    check_table_path(output)
    check_distinct_paths([output], list_sources(ais))
    is_spatial = output is not None and Path(output).suffix.lower() in SPATIAL_SUFFIXES
    tables = _iter_tables(ais, table, model, report, scheduler, options, zones, is_spatial)
    write_table(tables, output)


def _iter_tables(
    ais: AisInput,
    table: Table,
    model: Model,
    report: PathLike | None,
    scheduler: str | None,
    options: AisOptions,
    zones: ZoneSource | None = None,
    with_geometry: bool = False,
) -> Iterator[pl.DataFrame]:
    """Yield `table` in chunks. The page is written last, so its failure aborts the table too."""
    page = _PageBuilder(report) if report else None
    named_zones = () if zones is None else read_zones(zones)
    is_classified = table == "classified"
    task = partial(_build_partition, table, page is not None, with_geometry)
    counts: Counter[str] = Counter()
    partition_episodes = []
    with open_classified_tracks(
        ais, model, scheduler, keep_columns=is_classified, **options
    ) as source:
        for partition in source.map_partitions(task):
            if page:
                page.tracks.add(partition.classified)
            partition_episodes.append(partition.episodes)
            counts.update(dict(getattr(partition, table)["behavior"].value_counts().iter_rows()))
            if is_classified:
                yield _add_static_data(partition.classified, source.vessels)
    log.info("%s: %s", table, ", ".join(f"{n:,} {kind}" for kind, n in counts.most_common()))
    if page or not is_classified:
        episodes = add_places(
            add_particulars(pl.concat(partition_episodes), source.vessels), named_zones
        )
        episodes = add_vessel_ids(episodes, source.vessels)
        if not is_classified:
            yield episodes
        if page:
            page.write_page(episodes, format_input_names(ais, max_count=3))


def _build_partition(
    table: Table, has_page: bool, with_geometry: bool, classified: pl.DataFrame
) -> _Partition:
    """Return the requested tables of one partition, and an empty frame for the other."""
    if table == "classified":
        return _Partition(classified, find_episodes(classified) if has_page else pl.DataFrame())
    episodes = find_episodes(classified)
    if with_geometry:
        episodes = add_episode_geometry(episodes, classified)
    return _Partition(classified if has_page else pl.DataFrame(), episodes)


def _add_static_data(classified: pl.DataFrame, vessels: pl.DataFrame) -> pl.DataFrame:
    names = [name for name in STATIC_COLUMNS if name not in classified.columns]
    runs = classified["mmsi"].rle().struct.unnest()
    static_data = runs.join(
        vessels, left_on="value", right_on="mmsi", how="left", maintain_order="left"
    )
    rows = np.arange(len(runs), dtype=np.uint32).repeat(runs["len"].to_numpy())
    return classified.hstack(static_data.select(names)[rows]) if names else classified


class _PageBuilder:
    """Accumulates the HTML page's data across partitions."""

    def __init__(self, path: PathLike) -> None:
        from seaken.report.page import check_page_path
        from seaken.report.tracks import TrackSample

        check_page_path(path)
        self.path, self.tracks = path, TrackSample()

    def write_page(self, episodes: pl.DataFrame, subtitle: str) -> None:
        from seaken.report.behavior import write_behavior_page

        write_behavior_page(
            self.path, self.tracks, episodes.drop("geometry", strict=False), subtitle=subtitle
        )
