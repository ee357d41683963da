import shutil
from datetime import timedelta
from unittest import mock

import pytest

from seaken.errors import SeakenError
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.store.ingest import ingest
from seaken.pipelines.store.maintenance import compact_store, rebuild_store
from seaken.store.bronze import writer
from seaken.store.silver import decoder, delta, loader
from seaken.store.store import Store
from tests.store.samples import (
    START,
    list_bronze_files,
    make_log,
    make_traffic,
    read_silver,
    write_file,
)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(delta, "SMALL_FILE_ROWS", 0)
    for hours in (0, 1, 4):
        log = make_log(make_traffic(start=START + timedelta(hours=hours)))
        ingest(write_file(tmp_path / f"{hours}.log", log), tmp_path / "store")
    return tmp_path / "store"


def test_compaction_leaves_one_file_per_day_and_the_same_rows(store):
    before = read_silver(store)
    assert len(list(store.glob("silver/reports/day=*/*"))) == 4
    compact_store(store)
    assert len(list(store.glob("silver/reports/day=*/*"))) == 2
    assert read_silver(store) == before


def test_open_reader_works_after_compaction(store):
    reader = Store(store)
    before = read_silver(reader)
    compact_store(store)
    assert read_silver(reader) == before


def test_bronze_alone_rebuilds_silver_and_gold(store, cli):
    before = read_silver(store)
    shutil.rmtree(store / "silver")
    assert cli("store", "rebuild", store).code == 0
    assert read_silver(store) == before
    assert (store / "gold/episodes/2024-06.parquet").exists()


@pytest.mark.parametrize("pattern", ["day=*/*.parquet", "_delta_log/*1.json"])
def test_damaged_silver_is_reported_and_repaired_by_rebuild(store, pattern):
    before = read_silver(store)
    next(store.glob(f"silver/reports/{pattern}")).write_bytes(b"damaged")
    with pytest.raises(SeakenError, match="store rebuild"):
        read_ais(store)
    rebuild_store(store, gold=False)
    assert read_silver(store) == before


def test_damaged_bronze_stops_a_rebuild_before_silver_is_cleared(store):
    before, segment = read_silver(store), list_bronze_files(store)[0]
    segment.write_bytes(segment.read_bytes()[:-9])
    with pytest.raises(SeakenError, match="damaged or missing"):
        rebuild_store(store)
    assert read_silver(store) == before


def test_missing_bronze_stops_a_rebuild_until_its_loss_is_accepted(tmp_path, store, cli):
    before, segment = read_silver(store), list_bronze_files(store)[0]
    segment.unlink()
    run = cli("store", "rebuild", store, "--no-gold")
    assert (run.code, segment.name in run.err, read_silver(store)) == (1, True, before)
    ingest(sorted(tmp_path.glob("*.log")), store)
    rebuild_store(store, gold=False)
    assert read_silver(store) == before
    segment.unlink()
    rebuild_store(store, gold=False, drop_missing=True)
    assert read_ais(store).reports.height == 480


def test_missing_parent_is_found_without_silver(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_BYTES", 9001)
    ingest(write_file(tmp_path / "a.log", make_log(make_traffic())), store := tmp_path / "store")
    shutil.rmtree(store / "silver")
    list_bronze_files(store)[0].unlink()
    with pytest.raises(SeakenError, match="missing"):
        rebuild_store(store)
    rebuild_store(store, gold=False, drop_missing=True)
    assert 0 < read_ais(store).reports.height < 240


@pytest.mark.parametrize(
    ("target", "method", "error"),
    [
        (loader.Loader, "flush", OSError(28, "No space left on device")),
        (decoder.SegmentDecoder, "decode_body", decoder.UnreadableInputError("ambiguous")),
    ],
)
def test_failed_rebuild_leaves_the_old_silver_and_settings(store, target, method, error):
    before = read_silver(store)
    with (
        mock.patch.object(target, method, side_effect=error),
        pytest.raises((OSError, SeakenError)),
    ):
        rebuild_store(store, thin=600, timezone="Asia/Tokyo")
    assert read_silver(store) == before
    assert Store(store).bronze.get_thin_s("default") is None
    assert not (store / "rebuild").exists()


def test_reading_after_an_interrupted_rebuild_of_format_1_raises(store):
    Store(store).update_marker(rebuilding=True)
    with pytest.raises(SeakenError, match="a rebuild is in progress"):
        read_ais(store)


def test_a_query_opens_only_the_days_that_it_needs(store):
    for file in store.glob("silver/reports/day=2024-05-31/*"):
        file.unlink()
    result = read_ais(store, start="2024-06-01T04:00")
    assert (result.reports.height, result.vessels["name"].null_count()) == (120, 0)


def test_status_shows_span_counts_gaps_and_rejections(store, cli):
    output = cli("store", "status", store).out
    assert "720 ship reports on 2 days" in output
    assert "span: 2024-05-31 23:30:00 to 2024-06-01 04:28:03 UTC" in output
    assert "2024-06-01 01:28:03 to 2024-06-01 03:30:00 UTC (2.03 h)" in output
    assert "rejected: bad checksum: 3" in output
    assert cli("store", "rejected", store).out.count("bad checksum") == 3
