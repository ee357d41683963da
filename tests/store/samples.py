"""Synthetic traffic, and helpers for comparing stores."""

import os
from datetime import UTC, datetime
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import pytest

from seaken.ais.nmea.encode import encode_log
from seaken.store.read import open_for_reading
from seaken.store.silver.tables import DECODED_TABLES, Query

START = datetime(2024, 5, 31, 23, 30, tzinfo=UTC)
"""Half an hour before a new day and a new month."""


def make_traffic(ships=4, steps=30, step_s=120, start=START, stations=("north", "south"), lon=11.0):
    """Return reports of ships sailing east, each received by every station."""
    step, ship = (axis.ravel() for axis in np.mgrid[:steps, :ships])
    reports = pl.DataFrame(
        {
            "time": pl.Series((step * step_s + ship) * 10**6).cast(pl.Duration("us")) + start,
            "mmsi": 219_000_001 + ship,
            "lat": 55 + ship / 8,
            "lon": (lon + step * step_s / 12_000 + 180) % 360 - 180,
            "sog": 10.0,
            "cog": 90.0,
            "heading": 90,
            "status": 0,
        }
    )
    receivers = pl.DataFrame({"station": list(stations)}, {"station": pl.String})
    return reports.join(receivers, how="cross", maintain_order="left_right")


def make_log(reports):
    """Return a log of `reports`, with two-fragment static data and one bad checksum."""
    vessels = reports.group_by("mmsi", maintain_order=True).agg(pl.col("time").median())
    vessels = vessels.with_columns(
        pl.col("time").dt.truncate("1s"), name=pl.format("SHIP {}", pl.col("mmsi") % 100)
    )
    lines = encode_log(reports, vessels.with_columns(ship_type=70)).splitlines(keepends=True)
    lines.insert(3, lines[2].replace(b"!AIVDM,1,1,,", b"!AIVDM,1,1,9,"))
    return b"".join(lines)


def write_file(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def read_silver(store):
    """Return the sorted rows of each silver table, without log IDs."""
    silver = open_for_reading(store).silver
    tables = {
        t.name: silver.read_rows(t, Query()).drop("log", strict=False) for t in DECODED_TABLES
    }
    return {name: rows.sort(rows.columns).rows() for name, rows in tables.items()}


def list_bronze_files(store):
    return sorted((store / "bronze" / "logs").rglob("*.zst"))


def get_postgres_url(monkeypatch):
    """Return the test server's URL, and set PGPASSWORD for commands that only read."""
    url = os.environ.get("SEAKEN_TEST_POSTGRES")
    if not url:
        pytest.skip("SEAKEN_TEST_POSTGRES names no server; .ci/postgres starts one")
    pytest.importorskip("adbc_driver_postgresql")
    monkeypatch.setenv("PGPASSWORD", urlsplit(url).password or "")
    return url
