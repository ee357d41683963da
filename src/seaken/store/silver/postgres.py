"""Silver in PostgreSQL: TimescaleDB hypertables where the extension exists, else plain tables.

ADBC moves rows both ways by binary COPY.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import polars as pl

from seaken.ais.schema import TIME
from seaken.errors import SeakenError, build_extra_error
from seaken.store.silver.base import DiffFunction, SilverError
from seaken.store.silver.tables import ALL_TABLES, RECEIPTS, Query, Table

LOCK_COUNT = 64
"""Writers of one table block each other only if their day numbers are equal modulo this."""

_TYPES: dict[Any, str] = {
    TIME: "timestamptz",
    pl.Int64(): "bigint",
    pl.Int16(): "smallint",
    pl.Int8(): "smallint",
    pl.Float64(): "double precision",
    pl.String(): "text",
    pl.Boolean(): "boolean",
}
_USER_PASSWORD = re.compile(r"^(\w+://[^:/?@]*):(?!\d+(?:/[^@?]*)?\?)(.*)(?=@[^@]*$)", re.DOTALL)
_PASSWORD_SETTING = re.compile(r"(?<=[?&])(?:ssl)?password=([^&]*)&?", re.IGNORECASE)


def split_passwords(url: str) -> tuple[str, list[str]]:
    """Return a connection URL without its passwords, and those passwords."""
    if not url.startswith(("postgresql://", "postgres://")):
        raise SeakenError("--silver takes a URL such as postgresql://USER@HOST:PORT/DATABASE")
    secrets = _PASSWORD_SETTING.findall(url)
    url = _PASSWORD_SETTING.sub("", url).rstrip("?&")
    if match := _USER_PASSWORD.match(url):
        if re.search("[@/]", match[2]):  # libpq would parse part of it as the host, and print it
            raise SeakenError("--silver: in a password, write @ as %40 and / as %2F")
        secrets.append(match[2])
    return _USER_PASSWORD.sub(r"\1", url), [secret for secret in secrets if secret]


class PostgresSilver:
    """Each store has a schema of its own, so that several can share a database."""

    def __init__(self, url: str, store_id: str, staging_id: str | None = None) -> None:
        if not (store_id + (staging_id or "")).isalnum():
            raise SeakenError(f"the store's id is damaged: {store_id!r}")
        self._url, self._store_id = url, store_id
        self.address, self._secrets = split_passwords(url)
        self.schema = f"seaken_{store_id}" + (f"_{staging_id}" if staging_id else "")
        self._is_ready = False

    def check_connection(self) -> None:
        """Raise `SilverError` if the database is unreachable."""
        with self._open_transaction():
            pass

    def read_rows(self, table: Table, query: Query) -> pl.DataFrame:
        with self._open_transaction() as cursor:
            return self._select_rows(cursor, table, query)

    def list_extents(self, table: Table, query: Query) -> pl.DataFrame:
        where, values = _build_where_clause(query)
        return self._select_aggregates(
            table,
            {"first": TIME, "last": TIME, "rows": pl.Int64()},
            f"min(time), max(time), count(*) FROM {self._get_name(table)} WHERE {where} "
            "GROUP BY date_trunc('hour', time)",
            values,
        )

    def compute_fingerprints(self, table: Table) -> pl.DataFrame:
        return self._select_aggregates(
            table,
            {"period": pl.Date(), "rows": pl.Int64(), "checksum": pl.Int64()},
            f"date_trunc('{table.period}', time AT TIME ZONE 'UTC')::date, count(*), "
            "sum((extract(epoch FROM time) * 1000000)::bigint % 1000003)::bigint "
            f"FROM {self._get_name(table)} GROUP BY 1",
            [],
        )

    def apply_diff(self, table: Table, scope: Query, periods: pl.Series, diff: DiffFunction) -> int:
        self._ensure_schema()
        with self._open_transaction() as cursor:
            for lock in sorted({day.toordinal() % LOCK_COUNT for day in periods} or {0}):
                self._acquire_lock(cursor, table.name, lock)
            added, removed = diff(self._select_rows(cursor, table, scope))
            if removed.height:
                cursor.execute(
                    f"CREATE TEMP TABLE removed (LIKE {self._get_name(table)}) ON COMMIT DROP"
                )
                cursor.adbc_ingest("removed", _to_arrow(removed), mode="append", temporary=True)
                keys = ("time", "mmsi") if table.period else table.schema.names()[:1]
                terms = [f'stored."{name}" = removed."{name}"' for name in keys]
                terms += [f'stored."{n}" IS NOT DISTINCT FROM removed."{n}"' for n in table.schema]
                cursor.execute(
                    f"DELETE FROM {self._get_name(table)} "
                    f"stored USING removed WHERE {' AND '.join(terms)}"
                )
            if added.height:
                cursor.adbc_ingest(
                    table.name, _to_arrow(added), "append", db_schema_name=self.schema
                )
        return added.height - removed.height

    def check_table(self, table: Table) -> list[str]:
        """Return nothing: the server checks its own files, if `data_checksums` is on."""
        return []

    def adopt_tables(self, staging_id: str) -> None:
        """Copy the rows in one transaction, so that users' views and grants remain."""
        staged = PostgresSilver(self._url, self._store_id, staging_id)
        staged._ensure_schema()
        self._is_ready = False
        self._ensure_schema()
        with self._open_transaction() as cursor:
            for table in ALL_TABLES:
                name, columns = self._get_name(table), ", ".join(f'"{n}"' for n in table.schema)
                cursor.execute(f"TRUNCATE {name}")
                cursor.execute(
                    f"INSERT INTO {name} ({columns}) "
                    f"SELECT {columns} FROM {staged._get_name(table)}"
                )

    def list_staging_ids(self) -> list[str]:
        with self._open_transaction() as cursor:
            cursor.execute(
                "SELECT nspname::text FROM pg_namespace "
                f"WHERE starts_with(nspname, '{self.schema}_')"
            )
            return [name.removeprefix(f"{self.schema}_") for (name,) in cursor.fetchall()]

    def delete_staging(self, staging_id: str) -> None:
        schema = PostgresSilver(self._url, self._store_id, staging_id).schema
        with self._open_transaction() as cursor:
            cursor.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")

    def compact_table(self, table: Table, immediate: bool) -> None:
        """Update planner statistics only, since the server vacuums automatically."""
        if immediate:
            self._ensure_schema()
            with self._open_transaction() as cursor:
                cursor.execute(f"ANALYZE {self._get_name(table)}")

    def _ensure_schema(self) -> None:
        """Create the missing schema, tables and columns, in one transaction."""
        if self._is_ready:
            return
        with self._open_transaction() as cursor:
            self._acquire_lock(cursor, "", 0)
            if not self._list_columns(cursor, RECEIPTS):
                cursor.execute(f"CREATE SCHEMA IF NOT EXISTS {self.schema}")
            for table in ALL_TABLES:
                if not (stored := self._list_columns(cursor, table)):
                    self._create_table(cursor, table, _enable_timescale(cursor))
                    continue
                for column in (name for name in table.schema if name not in stored):
                    cursor.execute(
                        f"ALTER TABLE {self._get_name(table)} "
                        f'ADD COLUMN "{column}" {_TYPES[table.schema[column]]}'
                    )
        self._is_ready = True

    def _create_table(self, cursor: Any, table: Table, timescale: bool) -> None:
        name = self._get_name(table)
        columns = ", ".join(f'"{column}" {_TYPES[dtype]}' for column, dtype in table.schema.items())
        cursor.execute(f"CREATE TABLE {name} ({columns})")
        if table.period == "day" and timescale:
            cursor.execute(
                f"SELECT create_hypertable('{name}', 'time', "
                "chunk_time_interval => interval '1 day', create_default_indexes => false)::text"
            )
            cursor.fetchall()
        for index in ("time", "mmsi, time") if table.period else (table.schema.names()[0],):
            cursor.execute(f"CREATE INDEX ON {name} ({index})")

    def _select_rows(self, cursor: Any, table: Table, query: Query) -> pl.DataFrame:
        if not (stored := self._list_columns(cursor, table)):
            return table.schema.to_frame()
        where, values = _build_where_clause(query)
        columns = ", ".join(
            f'"{name}"' if name in stored else f'NULL::{_TYPES[dtype]} AS "{name}"'
            for name, dtype in table.schema.items()
        )
        sql = f"SELECT {columns} FROM {self._get_name(table)} WHERE {where}"
        return _fetch_rows(cursor, sql, values, table.schema).filter(query.to_predicate())

    def _select_aggregates(
        self, table: Table, dtypes: dict[str, pl.DataType], sql: str, values: list[str]
    ) -> pl.DataFrame:
        with self._open_transaction() as cursor:
            if not self._list_columns(cursor, table):
                return pl.DataFrame(schema=dtypes)
            names = ", ".join(f'"{name}"' for name in dtypes)
            named = f"SELECT * FROM (SELECT {sql}) AS summary({names})"
            return _fetch_rows(cursor, named, values, pl.Schema(dtypes))

    def _list_columns(self, cursor: Any, table: Table) -> set[str]:
        """Return the stored table's column names, which are none if it does not exist."""
        cursor.execute(
            "SELECT attname::text FROM pg_attribute JOIN pg_class ON attrelid = pg_class.oid "
            "JOIN pg_namespace ON relnamespace = pg_namespace.oid "
            f"WHERE nspname = '{self.schema}' AND relname = '{table.name}' AND attnum > 0"
        )
        return {name for (name,) in cursor.fetchall()}

    def _acquire_lock(self, cursor: Any, lock_name: str, number: int) -> None:
        cursor.execute(
            f"SELECT pg_advisory_xact_lock(hashtext('{self.schema}.{lock_name}'), {number})::text"
        )
        cursor.fetchall()

    def _get_name(self, table: Table) -> str:
        return f"{self.schema}.{table.name}"

    @contextmanager
    def _open_transaction(self) -> Iterator[Any]:
        try:
            from adbc_driver_postgresql import dbapi
        except ImportError:
            raise build_extra_error("postgres", "Silver in PostgreSQL") from None
        try:
            with dbapi.connect(self._url) as connection, connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
                yield cursor
                connection.commit()
        except (dbapi.Error, OSError) as error:
            cause = " ".join(str(error).split())
            for secret in self._secrets:
                cause = cause.replace(secret, "***").replace(unquote(secret), "***")
            if "no password supplied" in cause:
                cause += ". A store keeps no password: set PGPASSWORD, or use ~/.pgpass"
            raise SilverError(f"{self.address}: {cause}") from None


def _enable_timescale(cursor: Any) -> bool:
    """Enable TimescaleDB if it is preloaded and the user is permitted. Return whether it is on."""
    cursor.execute(
        "DO $$ BEGIN IF current_setting('shared_preload_libraries') LIKE '%timescaledb%' THEN "
        "CREATE EXTENSION IF NOT EXISTS timescaledb; END IF; "
        "EXCEPTION WHEN insufficient_privilege THEN NULL; END $$"
    )
    cursor.execute("SELECT count(*) FROM pg_extension WHERE extname = 'timescaledb'")
    return bool(cursor.fetchall()[0][0])


def _build_where_clause(query: Query) -> tuple[str, list[str]]:
    """Return a condition that every matching row meets, and its bound string parameters."""
    terms = [f"{name} BETWEEN {low} AND {high}" for name, (low, high) in query.get_ranges().items()]
    terms += [f"time >= '{query.start.isoformat()}'"] if query.start else []
    terms += [f"time < '{query.end.isoformat()}'"] if query.end else []
    values: list[str] = []
    for name, allowed in query.allowed_values.items():
        if name == "mmsi":
            terms.append(f"mmsi = ANY('{{{','.join(str(int(mmsi)) for mmsi in allowed)}}}')")
        else:
            placeholders = [f"${len(values) + index + 1}" for index in range(len(allowed))]
            terms.append(f"{name} IN ({', '.join(placeholders) or 'NULL'})")
            values += map(str, allowed)
    return " AND ".join(terms) or "true", values


def _fetch_rows(cursor: Any, sql: str, values: list[str], schema: pl.Schema) -> pl.DataFrame:
    cursor.execute(sql, values or None)
    return pl.DataFrame(cursor.fetch_arrow_table()).cast(schema)


def _to_arrow(rows: pl.DataFrame) -> Any:
    return rows.cast({pl.Int8: pl.Int16}).to_arrow(compat_level=pl.CompatLevel.oldest())
