"""Silver as Delta Lake tables. Polars writes the data files, and `deltalake` commits them.

`deltalake.write_deltalake` is not used, for three reasons:

- The stored format has checksums in each file name, which detect damage, and from which
  `compute_fingerprints` works without reading rows. That writer chooses its own names.
- A commit here replaces specific files, and reuses its new files after a conflict. That writer
  appends, or overwrites by predicate.
- On 1,000,000 real reports, with equal sort order, row groups and zstd level, deltalake 1.8 took
  0.52 CPU s against 0.42, and wrote 14.3 MB against 13.2.
"""

import io
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import polars as pl
from deltalake import CommitProperties, DeltaTable, Field, Schema
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.schema import PrimitiveType
from deltalake.transaction import AddAction, RemoveAction

from seaken.ais.schema import TIME
from seaken.store.silver.base import DiffFunction, SilverError
from seaken.store.silver.delta_checksums import (
    ChecksumError,
    check_data_file,
    compute_statistics,
    get_time_checksum,
    make_file_name,
)
from seaken.store.silver.delta_files import (
    cluster_rows,
    encode_statistics,
    group_small_files,
    list_data_files,
    prune_files,
    split_by_period,
)
from seaken.store.silver.tables import ALL_TABLES, CHUNK_ROWS, Query, Table
from seaken.store.storage import GRACE_PERIOD, Storage, fsync_path

SMALL_FILE_ROWS = 20_000
"""A smaller file is merged into the next write to its partition."""
ROW_GROUP_SIZE = 50_000
"""Rows per Parquet row group: the minimum that a query by area or MMSI reads."""
MAX_ATTEMPTS = 200

_GRACE_HOURS = GRACE_PERIOD // timedelta(hours=1)
_PROPERTIES = {
    "delta.checkpointInterval": "20",
    "delta.logRetentionDuration": f"interval {_GRACE_HOURS} hours",
    "delta.deletedFileRetentionDuration": f"interval {_GRACE_HOURS} hours",
}
_TYPES: dict[Any, Any] = {
    TIME: "timestamp",
    pl.Int64(): "long",
    pl.Int16(): "short",
    pl.Int8(): "byte",
    pl.Float64(): "double",
    pl.String(): "string",
    pl.Boolean(): "boolean",
}
_FILE_ERRORS = (ChecksumError, pl.exceptions.PolarsError, pl.exceptions.PanicException)
_READ_ERRORS = (OSError, *_FILE_ERRORS)
_STAGING = "rebuild"


class DeltaSilver:
    def __init__(self, storage: Storage, staging_id: str | None = None) -> None:
        self._storage = storage
        self._root = f"{_STAGING}/{staging_id}" if staging_id else "silver"
        self._file_cache: dict[str, pl.DataFrame] = {}

    def read_rows(self, table: Table, query: Query) -> pl.DataFrame:
        while True:
            files = self._get_files(table)
            try:
                return self._read_files(table, prune_files(files, query), query).drop("path")
            except _READ_ERRORS as error:  # compaction may have deleted a listed file
                del self._file_cache[table.name]
                if self._get_files(table).equals(files):
                    raise self._make_error(table, error) from None

    def list_extents(self, table: Table, query: Query) -> pl.DataFrame:
        files = prune_files(self._get_files(table), query)
        return files.select("rows", first="min.time", last="max.time")

    def compute_fingerprints(self, table: Table) -> pl.DataFrame:
        checksum = get_time_checksum(pl.col("path"))
        return (
            self._get_files(table).group_by("period").agg(pl.sum("rows"), checksum=checksum.sum())
        )

    def apply_diff(self, table: Table, scope: Query, periods: pl.Series, diff: DiffFunction) -> int:
        """Commit optimistically, rerunning `diff` only if a concurrent commit touched `scope`."""
        read_paths: set[str] | None = None
        replaced: list[str] = []
        written: list[AddAction] = []
        with self._translate_errors(table):
            for log, files in self._iter_attempts(table):
                candidates = files.filter(
                    pl.col("period").is_in(periods.implode(), nulls_equal=True)
                )
                candidates = candidates if table.period else files
                conflicts = prune_files(candidates, scope)
                if read_paths != set(conflicts["path"]) or not set(replaced) <= set(files["path"]):
                    self._discard_files(table, written)
                    read_paths, written = set(conflicts["path"]), []
                    try:
                        rows, replaced, growth = self._plan_rewrite(
                            table, candidates, conflicts, scope, diff
                        )
                    except _READ_ERRORS:
                        if log.version() == self._open_table(table).version():
                            raise
                        read_paths = None
                        continue
                    written = self._write_files(table, rows)
                if self._try_commit(
                    table, log, written, files.filter(pl.col("path").is_in(replaced))
                ):
                    break
        return growth

    def check_table(self, table: Table) -> list[str]:
        try:
            files = self._get_files(table)
        except SilverError as error:
            return [str(error)]
        errors = {}
        for entry in files.iter_slices(1):
            try:
                self._read_files(table, entry, Query())
            except _READ_ERRORS as error:
                errors[entry.item(0, "path")] = str(self._make_error(table, error))
        del self._file_cache[table.name]  # compaction may have deleted a listed file
        return [errors[path] for path in self._get_files(table)["path"] if path in errors]

    def adopt_tables(self, staging_id: str) -> None:
        staged, actions = DeltaSilver(self._storage, staging_id), {}
        for table in ALL_TABLES:
            files = staged._get_files(table)
            actions[table.name] = [_make_add_action(table, entry) for entry in files.iter_slices(1)]
            for path in files["path"]:
                self._storage.move_file(staged._get_name(table, path), self._get_name(table, path))
        for table in ALL_TABLES:
            try:
                self._replace_files(table, actions[table.name])
            except SilverError:
                if self._has_readable_log(table):
                    raise
                self._storage.delete_file(self._get_version_name(table))
                self._storage.delete_directory(self._get_name(table, "_delta_log"))
                self._replace_files(table, actions[table.name])

    def list_staging_ids(self) -> list[str]:
        return sorted({name.split("/")[0] for name in self._storage.list_files(_STAGING)})

    def delete_staging(self, staging_id: str) -> None:
        self._storage.delete_directory(f"{_STAGING}/{staging_id}")

    def _replace_files(self, table: Table, added: Sequence[AddAction]) -> None:
        with self._translate_errors(table):
            for log, files in self._iter_attempts(table):
                if self._try_commit(table, log, added, files):
                    return

    def _has_readable_log(self, table: Table) -> bool:
        try:
            list_data_files(table, self._open_table(table))
        except (DeltaError, *_READ_ERRORS):
            return False
        return True

    def compact_table(self, table: Table, immediate: bool) -> None:
        with self._translate_errors(table):
            for group in group_small_files(list_data_files(table, self._open_table(table)), table):
                self._merge_files(table, group)
            log = self._open_table(table)
            vacuum: dict[str, Any] = {"dry_run": False, "enforce_retention_duration": False}
            if immediate:
                log.vacuum(0, **vacuum)
            log.vacuum(_GRACE_HOURS, full=True, **vacuum)
            log.cleanup_metadata()

    def _plan_rewrite(
        self,
        table: Table,
        candidates: pl.DataFrame,
        conflicts: pl.DataFrame,
        scope: Query,
        diff: DiffFunction,
    ) -> tuple[pl.DataFrame, list[str], int]:
        """Return the rows to write, the paths that they replace, and the net row count change."""
        stored = self._read_files(table, conflicts, scope)
        added, removed = diff(stored.drop("path"))
        if added.is_empty() and removed.is_empty():
            return added, [], 0
        options: dict[str, Any] = {"on": table.schema.names(), "nulls_equal": True}
        matches = stored.join(removed, how="semi", **options) if removed.height else stored.clear()
        small = pl.col("rows") < SMALL_FILE_ROWS
        small &= (pl.col("rows") * small).cum_sum() < CHUNK_ROWS
        replaced = candidates.filter(pl.col("path").is_in(matches["path"].implode()) | small)
        kept = self._read_files(table, replaced, Query()).drop("path")
        kept = kept.join(removed, how="anti", **options) if removed.height else kept
        return pl.concat([kept, added]), replaced["path"].to_list(), len(added) - len(removed)

    def _merge_files(self, table: Table, group: pl.DataFrame) -> None:
        """Replace the files of `group` by one, unless another writer replaces any of them first."""
        written: list[AddAction] = []
        for log, files in self._iter_attempts(table):
            if not set(group["path"]) <= set(files["path"]):
                return self._discard_files(table, written)
            written = written or self._write_files(
                table, self._read_files(table, group, Query()).drop("path")
            )
            if self._try_commit(table, log, written, group):
                break
        return None

    def _iter_attempts(self, table: Table) -> Iterator[tuple[DeltaTable, pl.DataFrame]]:
        """Yield the latest table version and its files for each commit attempt, with backoff."""
        self._file_cache.pop(table.name, None)
        for attempt in range(MAX_ATTEMPTS):
            log = self._open_table(table)
            yield log, list_data_files(table, log)
            time.sleep(random.uniform(0, min(0.01 * attempt, 1)))
        raise SilverError(f"{self._get_uri(table)}: too many concurrent writers. Run it again")

    def _try_commit(
        self, table: Table, log: DeltaTable, added: Sequence[AddAction], removed: pl.DataFrame
    ) -> bool:
        """Commit the version after that of `log`. Return False if another writer did first."""
        actions: list[AddAction | RemoveAction] = [*added]
        for path, size, period in removed.select("path", "size_bytes", "period").rows():
            actions.append(
                RemoveAction(path, True, _get_time_ms(), size, _get_partition(table, period))
            )
        if not actions:
            return True
        try:
            log.create_write_transaction(
                actions,
                "append",
                log.schema(),
                table.period,
                commit_properties=CommitProperties(max_commit_retries=0),
            )
        except CommitFailedError:
            if log.version() == self._open_table(table).version():
                raise
            return False
        with suppress(FileNotFoundError):  # in S3 there is nothing to flush
            fsync_path(Path(self._get_uri(table), "_delta_log", f"{log.version() + 1:020}.json"))
        self._storage.write_file(self._get_version_name(table), b"%d" % (log.version() + 1))
        return True

    def _write_files(self, table: Table, rows: pl.DataFrame) -> list[AddAction]:
        """Write one file per period. Readers ignore the files until they are committed."""
        actions = []
        for day, partition in split_by_period(table, rows):
            buffer = io.BytesIO()
            cluster_rows(table, partition).write_parquet(
                buffer, compression_level=1, row_group_size=ROW_GROUP_SIZE
            )
            data, statistics = buffer.getvalue(), compute_statistics(partition)
            path = make_file_name(table, partition, statistics, data)
            path = f"{table.period}={day}/{path}" if table.period else path
            self._storage.write_file(self._get_name(table, path), data)
            entry = statistics.with_columns(path=pl.lit(path), size_bytes=len(data), period=day)
            actions.append(_make_add_action(table, entry))
        return actions

    def _discard_files(self, table: Table, uncommitted: Sequence[AddAction]) -> None:
        for action in uncommitted:
            self._storage.delete_file(self._get_name(table, action.path))

    def _read_files(self, table: Table, files: pl.DataFrame, query: Query) -> pl.DataFrame:
        """Return the matching rows with their `path`. Columns that a file predates are null."""
        frames, predicate = (
            [table.schema.to_frame().with_columns(path=pl.lit(""))],
            query.to_predicate(),
        )
        for entry in files.iter_slices(1):
            data = self._storage.read_file(self._get_name(table, path := entry.item(0, "path")))
            check_data_file(entry, data)
            rows = pl.scan_parquet(data, schema=table.schema, missing_columns="insert")
            frames.append(rows.filter(predicate).collect().with_columns(path=pl.lit(path)))
        return pl.concat(frames)

    def _get_files(self, table: Table) -> pl.DataFrame:
        if table.name not in self._file_cache:
            with self._translate_errors(table):
                self._file_cache[table.name] = list_data_files(table, self._load_table(table))
        return self._file_cache[table.name]

    def _load_table(self, table: Table) -> DeltaTable | None:
        """Return the table, if it exists. Raise if its log has lost its latest commits."""
        recorded = self._storage.read_if_exists(self._get_version_name(table)) or b""
        try:
            log = DeltaTable(self._get_uri(table), storage_options=self._storage.options)
        except TableNotFoundError:
            log = None
        if recorded.isdigit() and int(recorded) > (log.version() if log else -1):
            raise ChecksumError(f"commit {int(recorded)} is missing from _delta_log")
        return log

    def _open_table(self, table: Table) -> DeltaTable:
        """Return the table for writing, creating it or adding the columns that it lacks."""
        fields = [Field(name, PrimitiveType(_TYPES[dtype])) for name, dtype in table.schema.items()]
        while log := self._load_table(table):
            names = {field.name for field in log.schema().fields}
            if not (missing := [field for field in fields if field.name not in names]):
                return log
            try:
                log.alter.add_columns(missing)
            except CommitFailedError:
                if (
                    log.version()
                    == DeltaTable(log.table_uri, storage_options=self._storage.options).version()
                ):
                    raise
        fields += [Field(table.period, PrimitiveType("date"))] if table.period else []
        try:
            return DeltaTable.create(
                self._get_uri(table),
                Schema(fields),
                partition_by=table.period,
                configuration=_PROPERTIES,
                storage_options=self._storage.options,
                commit_properties=CommitProperties(max_commit_retries=0),
            )
        except DeltaError:
            if log := self._load_table(table):  # another writer was first
                return log
            raise

    def _get_uri(self, table: Table) -> str:
        return f"{self._storage.uri}/{self._root}/{table.name}"

    def _get_version_name(self, table: Table) -> str:
        """Return the file that holds a lower bound of the table's version."""
        return f"{self._root}/versions/{table.name}"

    def _get_name(self, table: Table, path: str) -> str:
        return f"{self._root}/{table.name}/{path}"

    @contextmanager
    def _translate_errors(self, table: Table) -> Iterator[None]:
        try:
            yield
        except (DeltaError, FileNotFoundError, *_FILE_ERRORS) as error:
            raise self._make_error(table, error) from None

    def _make_error(self, table: Table, error: Exception) -> SilverError:
        cause = " ".join(str(error).split())[:300]
        return SilverError(
            f"{self._get_uri(table)}: {cause}. If the table is damaged, run: seaken store rebuild"
        )


def _make_add_action(table: Table, entry: pl.DataFrame) -> AddAction:
    """Return the action that adds a file, given its row of `list_data_files`."""
    path, size, period = entry.select("path", "size_bytes", "period").row(0)
    partition = _get_partition(table, period)
    return AddAction(path, size, partition, _get_time_ms(), True, encode_statistics(entry))


def _get_partition(table: Table, period: object) -> dict[str, str | None]:
    return {table.period: str(period)} if table.period else {}


def _get_time_ms() -> int:
    return time.time_ns() // 1_000_000
