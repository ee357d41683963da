"""`version-1.zip` was written by the first release. Never regenerate it."""

import re
import shutil
import sys
from pathlib import Path
from unittest import mock

import polars as pl
import pytest

from seaken.errors import SeakenError
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.store.gold import refresh_gold
from seaken.pipelines.store.ingest import ingest
from seaken.pipelines.store.maintenance import rebuild_store
from seaken.pipelines.store.verification import verify_store
from seaken.store.read import read_downtime
from seaken.store.silver import delta
from seaken.store.status import store_status

MANUAL = Path(__file__).parents[2] / "docs" / "store.md"


@pytest.fixture
def store(tmp_path, monkeypatch):
    """A grown log, a downsampled table, gold, and a live feed whose listener was killed."""
    shutil.unpack_archive(Path(__file__).with_name("version-1.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return Path("ais")


def assert_contents(store):
    stored = read_ais(store)
    stations = dict(stored.reports["station"].value_counts().rows())
    assert stations == {"north": 120, "south": 120, "provider": 24, "cape": 8}
    assert stored.vessels["name"].drop_nulls().to_list() == [f"SHIP {n}" for n in range(1, 5)]
    feeds = {feed.name: feed for feed in store_status(store).feeds}
    assert feeds["default"].counts.rejected == {"bad checksum": 1}
    assert feeds["provider"].thin_s == 600
    outages = read_downtime(store, "cape")
    assert (outages["end"] - outages["start"]).dt.total_seconds().to_list() == [3600]


def test_version_1_is_readable_and_deduplicates_its_inputs(store):
    assert_contents(store)
    assert ingest("station.log", store).read == 0
    assert ingest("provider.csv", store, "provider").read == 0
    assert not verify_store(store).problems


def test_version_1_is_unchanged_by_reading(store):
    shutil.rmtree(store / "live")
    assert read_ais(store).reports["slot_timeout"].is_null().all()
    assert not verify_store(store).problems
    assert store_status(store).format == 1


def test_version_1_takes_rows_with_new_columns_and_no_duplicates(store):
    before = read_ais(store).reports
    repeated = before.filter(station="north").with_columns(signal_dbm=-90.0)
    ingest(pl.concat([repeated, repeated.with_columns(pl.col("time").dt.offset_by("1d"))]), store)
    after = read_ais(store).reports
    assert after.height == before.height + 120
    assert pl.read_delta(str(store / "silver/reports")).height == after.height
    assert store_status(store).format == 2
    assert "gold/episodes/2024-05" in refresh_gold(store)


def test_version_1_damage_is_found_by_comparison_with_bronze(store):
    for path in store.glob("silver/reports/day=*/*.parquet"):
        pl.read_parquet(path).with_columns(sog=9.0).write_parquet(path)
    with mock.patch.object(delta, "check_data_file"):
        assert "rows that bronze does not decode to" in str(verify_store(store))
    with pytest.raises(SeakenError, match="is damaged"):
        read_ais(store)


def test_version_1_is_rebuilt(store):
    rebuild_store(store, gold=False)
    assert_contents(store)


@pytest.mark.parametrize("library", ["polars", "duckdb"])
def test_manual_examples_run_without_seaken(store, library, monkeypatch, capsys):
    pytest.importorskip(library)
    examples = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    monkeypatch.setitem(sys.modules, "seaken", None)
    exec(next(code for code in examples if f"import {library}" in code), {})
    assert capsys.readouterr().out.strip() == str([(219_000_001 + n, 33) for n in range(4)])
