"""Gold: monthly files of positions, episodes, events and labels, refreshed where silver changed."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

import polars as pl

from seaken.ais import schema
from seaken.ais.schema import merge_vessels, merge_voyage_history
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.station import Station, load_station
from seaken.pipelines.execution.cluster import map_tasks
from seaken.pipelines.store.gold_files import (
    GoldMetadata,
    find_damaged_files,
    prune_gold_files,
    read_metadata,
    write_gold_table,
)
from seaken.pipelines.store.gold_intervals import (
    INTERVAL_TABLES,
    LOOK_AHEAD,
    MARGIN,
    compute_intervals,
    get_next_month,
    to_midnight,
)
from seaken.store.read import open_for_reading, read_downtime, read_static_data
from seaken.store.silver.base import SilverError, read_in_order
from seaken.store.silver.tables import REPORTS, UNDATED, VOYAGE_HISTORY, Query
from seaken.store.store import Store

log = logging.getLogger(__name__)

THIN_S = 60
_RECIPE = "gold/recipe.json"
_LABEL_KEYS = {"id", "lat", "lon", "antenna_height_m", "ship_antenna_height_m", "area"}


class _Job(NamedTuple):
    """Tables of one month that are computed together."""

    tables: tuple[str, ...]
    """`positions`, the `INTERVAL_TABLES`, or `labels/STATION`."""
    month: date
    station: Station | None = None

    @property
    def names(self) -> list[str]:
        return [f"{table}/{self.month:%Y-%m}" for table in self.tables]


class _Inputs(NamedTuple):
    """A snapshot of what gold depends on, taken before any table is computed."""

    suffixes: tuple[str, ...]
    report_days: pl.DataFrame
    history_days: pl.DataFrame
    vessels: pl.DataFrame
    voyage_history: pl.DataFrame
    """Each month's last report of each value."""
    downtime: pl.DataFrame

    def compute_fingerprint(self, job: _Job, until: date, mmsis: list[int]) -> str:
        """Hash the job's inputs before `until`, with the static data of `mmsis`."""
        first = job.month - MARGIN if job.tables == INTERVAL_TABLES else job.month
        start, end = to_midnight(first), to_midnight(until)
        is_in_window = pl.col("period").is_between(first, until, "left")
        inputs = [self.report_days.filter(is_in_window)]
        if job.tables == INTERVAL_TABLES:
            is_involved = pl.col("mmsi").is_in(mmsis)
            inputs += [
                self.history_days.filter(is_in_window),
                self.vessels.filter(is_involved).drop("time", "eta", "draught_m", "destination"),
                self.voyage_history.filter(is_involved, pl.col("time") < end),
            ]
        elif job.station:
            inputs.append(self.downtime.filter(pl.col("start") < end, pl.col("end") > start))
        settings = [version("seaken"), self.suffixes, job.station and job.station.model_dump_json()]
        text = json.dumps([settings, *(table.write_csv() for table in inputs)])
        return hashlib.sha256(text.encode()).hexdigest()


def refresh_gold(
    store: PathLike,
    stations: Sequence[Station | PathLike] = (),
    *,
    csv: bool | None = None,
    scheduler: str | None = None,
) -> list[str]:
    """Rebuild the monthly tables that are damaged, or whose silver rows have changed.

    Args:
        store: The store's directory or S3 URL.
        stations: Stations, or station files, to build labels for. Saved for later runs.
        csv: Whether to also export CSV. Saved for later runs; None keeps the saved value.
        scheduler: The address of a Dask scheduler to run on.

    Returns:
        The names of the rebuilt tables, such as `gold/episodes/2024-05`.
    """
    return update_gold(open_for_reading(store), stations, csv, scheduler)


def has_gold(store: Store) -> bool:
    return store.storage.read_if_exists(_RECIPE) is not None


def update_gold(
    store: Store,
    stations: Sequence[Station | PathLike] = (),
    csv: bool | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> list[str]:
    recipe: dict[str, Any] = {"csv": False, "stations": {}} | store.storage.read_json(_RECIPE)
    for station in map(load_station, stations):
        recipe["stations"][station.id] = station.model_dump(mode="json", include=_LABEL_KEYS)
    recipe["csv"] = recipe["csv"] if csv is None else csv
    store.storage.write_file(_RECIPE, json.dumps(recipe).encode())

    inputs = _read_inputs(store, (".parquet", ".csv") if recipe["csv"] else (".parquet",))
    jobs = list(_list_jobs(inputs, recipe["stations"]))
    names = {name for job in jobs for name in job.names}
    prune_gold_files(store.storage, names, inputs.suffixes)
    for name in names if force else ():  # so that the next refresh completes an interrupted run
        store.storage.delete_file(f"gold/made/{name}")
    stale = [job for job in jobs if not _is_fresh(store, inputs, job)]
    for message in map_tasks(partial(_run_job, store, inputs), stale, scheduler):
        log.info(message)
    rebuilt = [f"gold/{name}" for job in stale for name in job.names]
    fresh_count = len(names) - len(rebuilt)
    log.info(f"gold: {len(rebuilt):,} monthly tables rebuilt, {fresh_count:,} up to date")
    return rebuilt


def _read_inputs(store: Store, suffixes: tuple[str, ...]) -> _Inputs:
    report_days, history_days = (
        store.silver.compute_fingerprints(t).sort("period") for t in (REPORTS, VOYAGE_HISTORY)
    )
    static_data = read_static_data(store.silver, Query(end=UNDATED))
    return _Inputs(
        suffixes,
        report_days,
        history_days,
        merge_vessels([static_data]),
        merge_voyage_history([static_data]),
        read_downtime(store),
    )


def _list_jobs(inputs: _Inputs, stations: dict[str, Any]) -> Iterator[_Job]:
    for month in inputs.report_days["period"].dt.month_start().unique().sort():
        yield _Job(("positions",), month)
        yield _Job(INTERVAL_TABLES, month)
        for name, fields in stations.items():
            directory = "".join(c if c.isalnum() or c == "-" else f"_{ord(c):x}" for c in name)
            yield _Job((f"labels/{directory}",), month, Station.model_validate(fields))


def _is_fresh(store: Store, inputs: _Inputs, job: _Job) -> bool:
    for name in job.names:
        try:
            if (metadata := read_metadata(store.storage, name)) is None:
                return False
            until = date.fromisoformat(metadata.until or "")
        except SeakenError, ValueError:
            return False
        is_changed = metadata.fingerprint != inputs.compute_fingerprint(job, until, metadata.mmsis)
        if is_changed or find_damaged_files(store.storage, name, metadata):
            return False
    return True


def _run_job(store: Store, inputs: _Inputs, job: _Job) -> str:
    """Write the job's tables, and return a log message."""
    until, mmsis, suffix = get_next_month(job.month), list[int](), ""
    start, end = to_midnight(job.month), to_midnight(until)
    tables: list[Iterable[pl.DataFrame] | None]
    try:
        if job.tables == INTERVAL_TABLES:
            frames, until, mmsis = compute_intervals(store, job.month, inputs.report_days["period"])
            tables = [[frame] for frame in frames]
        elif job.station:
            from seaken.pipelines.reception.labels import label_reception

            tables = [[label_reception(store, job.station, start=start, end=end)]]
        else:
            tables = [_downsample_positions(store, Query(start, end))]
    except SeakenError as error:  # no usable reports, of the station or of any reference
        is_empty = job.station or "no usable ship reports" in str(error)
        if isinstance(error, SilverError) or not is_empty:
            raise
        tables, suffix = [None] * len(job.tables), f": none. {error}"
        until += LOOK_AHEAD if job.tables == INTERVAL_TABLES else timedelta()
    fingerprint = inputs.compute_fingerprint(job, until, mmsis)
    metadata = GoldMetadata(fingerprint, until=until.isoformat(), mmsis=mmsis)
    for name, rows in zip(job.names, tables, strict=True):
        write_gold_table(store.storage, name, rows, inputs.suffixes, metadata)
    return ", ".join(f"gold/{name}" for name in job.names) + suffix


def _downsample_positions(store: Store, month: Query) -> Iterator[pl.DataFrame]:
    """Yield each vessel's first report in each minute, across all stations."""
    minute = pl.col("time").dt.truncate(f"{THIN_S}s")
    yield (previous := schema.REPORTS.to_frame())
    for rows in read_in_order(store.silver, REPORTS, month):
        combined = pl.concat([previous, rows.select(schema.REPORTS.names())])
        first_reports = combined.filter(pl.struct("mmsi", minute).is_first_distinct())
        yield first_reports[previous.height :]
        previous = first_reports.filter(minute == minute.max())
