import gzip
import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count
from unittest import mock

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seaken.ais.nmea.encode import encode_log
from seaken.errors import SeakenError
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.store.ingest import ingest
from seaken.pipelines.store.maintenance import rebuild_store
from seaken.store import storage
from seaken.store.bronze import writer
from seaken.store.read import read_rejected
from seaken.store.silver import base, delta, loader
from seaken.store.silver.tables import ANNOTATIONS
from seaken.store.status import store_status
from seaken.tabular import external_sort
from seaken.tabular.decompression import open_members
from tests.store.samples import (
    START,
    list_bronze_files,
    make_log,
    make_traffic,
    read_silver,
    write_file,
)

LOG = make_log(make_traffic())
LINES = LOG.splitlines(keepends=True)


@pytest.fixture(scope="module")
def reference_store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference_store")
    ingest(write_file(directory / "a.log", LOG), directory / "store")
    return directory / "store"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store #1 [ø] 100%25 *"


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_BYTES", 9001)


def test_store_rows_equal_source_file_rows(reference_store):
    stored, direct = read_ais(reference_store), read_ais(reference_store.with_name("a.log"))
    assert stored.reports.height == 240
    assert_frame_equal(stored.reports, direct.reports, check_row_order=False)
    assert_frame_equal(stored.vessels, direct.vessels)
    assert store_status(reference_store).feeds[0].counts == direct.counts


def test_bronze_is_the_original_bytes_in_plain_zstd(tmp_path, store, small_segments):
    ingest(write_file(tmp_path / "a.log.gz", gzip.compress(LOG)), store)
    assert len(list_bronze_files(store)) == 3
    assert b"".join(stream.read() for _, stream in open_members(store / "bronze" / "logs")) == LOG


def test_same_bytes_add_nothing_under_any_name_or_compression(tmp_path, store, reference_store):
    ingest(write_file(tmp_path / "a.log", LOG), store)
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("inner/c.txt", LOG)
    duplicates = [tmp_path / "b.zip", write_file(tmp_path / "a.log.1.gz", gzip.compress(LOG))]
    assert ingest(duplicates, store).read == 0
    assert len(list_bronze_files(store)) == 1
    assert read_silver(store) == read_silver(reference_store)


def test_prefix_of_a_stored_log_adds_nothing(tmp_path, store, reference_store):
    ingest(write_file(tmp_path / "a.log", LOG), store)
    assert ingest(write_file(tmp_path / "backup.log", LOG[:5003]), store).read == 0
    assert read_silver(store) == read_silver(reference_store)


def test_log_grown_from_any_offset_gives_the_same_silver(tmp_path, store, reference_store):
    second = LOG.index(b"!AIVDM,2,2")
    between_fragments = LOG.rindex(b"\n", 0, second) + 1
    line_end = LOG.index(b"\n", 900)
    offsets = [60, line_end - 1, line_end, line_end + 1, between_fragments, second + 20, len(LOG)]
    for offset in offsets:
        ingest(write_file(tmp_path / "a.log", LOG[:offset]), store)
    assert read_silver(store) == read_silver(reference_store)
    grown, expected = store_status(store).feeds[0], store_status(reference_store).feeds[0]
    assert (grown.counts, grown.original_bytes) == (expected.counts, len(LOG))
    rebuild_store(store, gold=False)
    assert read_silver(store) == read_silver(reference_store)


def test_row_with_truncated_station_name_is_retracted(tmp_path, store):
    sentences = (line[line.index(b"!") :].strip() for line in LINES[4:8])
    log = b"".join(b"%s,1717198200,r003669945\n" % sentence for sentence in sentences)
    ingest(write_file(tmp_path / "a.log", log[:-4]), store)
    assert read_ais(store).reports["station"].n_unique() == 2
    ingest(write_file(tmp_path / "a.log", log), store)
    assert read_ais(store).reports["station"].n_unique() == 1


def test_truncated_last_cell_is_corrected_when_the_table_grows(tmp_path, store):
    table = make_traffic(stations=[None]).select("time", "mmsi", "lat", "lon").write_csv().encode()
    for offset in (table.index(b",11.0", 1000) + 3, len(table)):
        ingest(write_file(tmp_path / "a.csv", table[:offset]), store)
    direct = read_ais(tmp_path / "a.csv")
    assert_frame_equal(read_ais(store).reports, direct.reports, check_row_order=False)
    assert store_status(store).feeds[0].counts == direct.counts


def test_overlapping_logs_add_no_duplicates(tmp_path, store, reference_store):
    ingest(write_file(tmp_path / "later.log", b"".join(LINES[60:])), store)
    counts = ingest(write_file(tmp_path / "earlier.log", b"".join(LINES[:100])), store)
    assert counts.rejected["duplicate"] == 40
    assert read_silver(store) == read_silver(reference_store)


def test_duplicates_across_feeds_are_kept_under_each_feed_name(tmp_path, store):
    path = write_file(tmp_path / "a.log", make_log(make_traffic(stations=[None])))
    for feed in ("harbour", "cape"):
        ingest(path, store, feed)
    stations = read_ais(store).reports["station"].value_counts()
    assert sorted(stations.rows()) == [("cape", 120), ("harbour", 120)]


def test_unsorted_input_larger_than_memory(tmp_path, store, small_segments, monkeypatch):
    for module in (loader, base):
        monkeypatch.setattr(module, "CHUNK_ROWS", 100)
    monkeypatch.setattr(external_sort, "BLOCK_ROWS", 16)
    by_ship = b"".join(make_log(rows) for _, rows in make_traffic(stations="abc").group_by("mmsi"))
    path = write_file(tmp_path / "a.log", by_ship + by_ship)
    assert ingest(path, store).rejected["duplicate"] == 360
    stored = read_ais(store).reports
    assert stored["time"].is_sorted()
    assert_frame_equal(stored, read_ais(path).reports.unique(), check_row_order=False)


def test_downsampling_is_independent_of_ingest_order(tmp_path, monkeypatch):
    monkeypatch.setattr(delta, "SMALL_FILE_ROWS", 0)
    halves = [b"".join(LINES[:45]), b"".join(LINES[45:])]
    paths = [write_file(tmp_path / f"{n}.log", half) for n, half in enumerate(halves)]
    for name, order in (("forward", paths), ("backward", paths[::-1])):
        ingest(order[0], tmp_path / name, thin=600)
        ingest(order[1], tmp_path / name)
    assert read_silver(tmp_path / "forward") == read_silver(tmp_path / "backward")
    stored = read_ais(tmp_path / "backward").reports
    assert stored.height == 4 * 2 * 6
    assert set(stored["time"].dt.minute() % 10) == {0}
    with pytest.raises(SeakenError, match="is downsampled to 600 s"):
        ingest(paths[0], tmp_path / "forward", thin=60)


def test_an_area_across_the_180th_meridian_filters_silver_only(tmp_path, store):
    path = write_file(tmp_path / "a.log", make_log(make_traffic(lon=179.85)))
    box = (179.895, 55.1, -179.945, 55.3)
    counts = ingest(path, store, bbox=box)
    assert read_ais(store).reports.height == read_ais(path, bbox=box).reports.height == 64
    assert counts.filtered["outside the filters"] == 240 - 64
    ingest(path, store)
    assert read_ais(store).reports.height == 240
    assert read_ais(store, bbox=box).reports.height == 64


class SimulatedKill(BaseException):
    pass


def test_rerun_recovers_from_a_kill_before_any_write(
    tmp_path, reference_store, small_segments, monkeypatch
):
    def inject_kill(write):
        def write_or_raise(*arguments):
            if next(writes) == kill_index:
                raise SimulatedKill
            return write(*arguments)

        return write_or_raise

    monkeypatch.setattr(
        storage.DiskStorage, "write_file", inject_kill(storage.DiskStorage.write_file)
    )
    monkeypatch.setattr(
        delta.DeltaSilver, "_try_commit", inject_kill(delta.DeltaSilver._try_commit)
    )
    truncated, complete = (
        write_file(tmp_path / "cut.log", LOG[:4000]),
        write_file(tmp_path / "a.log", LOG),
    )
    writes, kill_index = count(), None
    ingest(truncated, tmp_path / "before")
    expected = read_silver(reference_store), store_status(reference_store).feeds[0].counts
    for write_index in count():
        store = shutil.copytree(tmp_path / "before", tmp_path / f"store-{write_index}")
        writes, kill_index = count(), write_index
        try:
            ingest(complete, store)
            break
        except SimulatedKill:
            ingest(complete, store)
        assert (read_silver(store), store_status(store).feeds[0].counts) == expected
    assert write_index > 10


def test_next_ingest_transforms_segments_of_a_killed_ingest(tmp_path, store):
    with (
        mock.patch.object(loader.Loader, "flush", side_effect=SimulatedKill),
        pytest.raises(SimulatedKill),
    ):
        ingest(write_file(tmp_path / "a.log", b"".join(LINES[:100])), store)
    assert store_status(store).waiting == 1
    ingest(write_file(tmp_path / "a.log", b"".join(LINES[100:])), store)
    assert read_ais(store).reports.height == 240


def test_concurrent_ingests_add_each_row_once(tmp_path, store, reference_store):
    parts = [LINES[:110], LINES[60:], LINES[30:200], LINES[60:]]
    paths = [write_file(tmp_path / f"{n}.log", b"".join(part)) for n, part in enumerate(parts)]
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(ingest, paths, [store] * 4))
    assert read_silver(store) == read_silver(reference_store)
    assert sum(part.kept["ship reports"] for part in counts) == 240


def test_rejected_lines_can_be_queried_by_reason(reference_store):
    rejected = pl.concat(read_rejected(reference_store, reason="bad checksum"))
    assert rejected.select("line", "text").rows() == [(4, LINES[3].decode().strip())]
    assert rejected.item(0, "source").endswith("a.log")


def test_a_frame_and_a_store_are_inputs(tmp_path, store, reference_store):
    ingest(reference_store, store)
    assert_frame_equal(read_ais(store).reports, read_ais(reference_store).reports)
    assert read_ais(store).vessels["name"].to_list() == [f"SHIP {n}" for n in range(1, 5)]
    ingest(make_traffic(start=START + timedelta(days=1)), store)
    assert read_ais(store).reports.height == 480


def test_non_ship_rows_of_frames_and_stores_are_kept_or_counted(tmp_path, store):
    rows = {"mmsi": [219000001, 2190001, 219000002, 0], "message_type": [1, 4, 11, 1]}
    frame = pl.DataFrame(rows).with_columns(time=START, lat=55.0, lon=11.0)
    assert ingest(frame, store).rejected == {"no MMSI": 1}
    ingest(store, tmp_path / "copy")
    assert read_ais(tmp_path / "copy").others["kind"].to_list() == ["base_station", "time_response"]


def test_input_directory_may_contain_the_store_and_other_files(
    tmp_path, store, reference_store, caplog
):
    write_file(tmp_path / "a.log", LOG)
    write_file(tmp_path / "README.txt", b"Logs of the harbour station.\n")
    for _ in range(2):
        ingest(tmp_path, store)
    assert read_silver(store) == read_silver(reference_store)
    assert "README.txt" in caplog.text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"".join(line[line.index(b"!") :] for line in LINES), "have no times"),
        (b"mmsi,lat,lon,when_was_it\n219000001,55,11,x\n", "a.txt"),
        (b"", "empty"),
    ],
    ids=["no times", "no time column", "empty"],
)
def test_rejected_first_input_creates_no_store(tmp_path, store, data, message):
    with pytest.raises(SeakenError, match=message):
        ingest(write_file(tmp_path / "a.txt", data), store)
    assert not store.exists()


def test_a_log_keeps_its_time_zone_until_a_rebuild_corrects_it(tmp_path, store, caplog):
    log = b"2024-06-01 12:00:00, " + LINES[0][LINES[0].index(b"!") :]
    path = write_file(tmp_path / "a.log", log)
    ingest(path, store)
    ingest(path, store, timezone="Europe/Paris")
    assert "first ingested with --timezone UTC" in caplog.text
    rebuild_store(store, gold=False, timezone="Europe/Paris")
    assert read_ais(store).reports["time"].dt.hour().to_list() == [10]


@pytest.mark.parametrize("pattern", ["bronze/feeds/*.json", "live/*.json"])
def test_damaged_json_is_reported_and_unknown_file_ignored(pattern, store, reference_store):
    shutil.copytree(reference_store, store)
    write_file(store / "bronze" / "logs" / "old" / "copy.zst", b"")
    assert store_status(store).waiting == 0
    write_file(next(store.glob(pattern), store / "live" / "a-0.json"), b'{"fe')
    with pytest.raises(SeakenError, match=r"\.json: damaged"):
        store_status(store)


def test_newer_format_error_includes_the_version(tmp_path, store, cli):
    write_file(store / "seaken-store.json", json.dumps({"format": 7}).encode())
    path = write_file(tmp_path / "a.log", LOG)
    for command in (
        ["store", "status", store],
        ["info", store],
        ["ingest", path, "--store", store],
    ):
        run = cli(*command)
        assert (run.code, "format version 7" in run.err) == (1, True)


def test_real_logs_in_small_segments_equal_direct_decoding(shared, store, monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_BYTES", 1_000_003)
    names = ("denmark-network.txt.gz", "uscg-tag-groups.txt", "guadeloupe.log.gz")
    paths = [shared / "nmea" / name for name in names]
    ingest(paths, store)
    direct = read_ais(paths)
    stored, expected = (
        b.reports.drop(ANNOTATIONS, strict=False) for b in (read_ais(store), direct)
    )
    assert_frame_equal(stored, expected.drop_nulls("time").unique(), check_row_order=False)
    assert store_status(store).feeds[0].counts.read == direct.counts.read


def test_decoding_error_in_a_grown_log_does_not_block_the_store(tmp_path, store, caplog):
    caplog.set_level("INFO")
    sentence = LINES[0][LINES[0].index(b"!") :]
    log = b"2024-01-31 10:00:00 " + sentence
    ingest(path := write_file(tmp_path / "a.log", log), store)
    with pytest.raises(SeakenError, match="date_order"):
        ingest(write_file(path, log + b"01/02/2024 10:00:00 " + sentence), store)
    assert store_status(store).feeds[0].errors
    assert "nothing new" not in caplog.text
    ingest(path, store, columns={"date_order": "dmy"})
    assert read_ais(store).reports["time"].dt.month().to_list() == [1, 2]


def test_static_data_needs_no_timestamp(tmp_path, store):
    static_data = encode_log(
        make_traffic().clear(), pl.DataFrame({"mmsi": 219_000_001, "name": "ANNA"})
    )
    ingest([make_traffic(), write_file(tmp_path / "ships.log", static_data)], store)
    assert read_ais(store).vessels.select("name", "time").rows() == [("ANNA", None)]


def test_a_feed_remembers_its_time_zone(tmp_path, store, cli):
    sentence = LINES[0][LINES[0].index(b"!") :]
    options = (["--timezone", "Europe/Paris"], [], ["--feed", "other"], ["--timezone", "UTC"], [])
    for day, extra in enumerate(options, 1):
        path = write_file(tmp_path / "a.log", b"2024-06-0%d 12:00:00, " % day + sentence)
        assert cli("ingest", path, "--store", store, *extra).code == 0
    assert read_ais(store).reports["time"].dt.hour().to_list() == [10, 10, 12, 12, 12]


def test_encoding_and_identifiers_are_stored_and_survive_a_rebuild(tmp_path, store):
    table = "ship_id,time,lat,lon,name\na3f9c2,2024-05-01 06:00:00,55,11,海测一号\n"
    path = write_file(tmp_path / "a.csv", table.encode("gbk"))
    for options in ({}, {"encoding": "gbk"}):
        ingest(path, store, columns={"mmsi": "ship_id"}, **options)
    rebuild_store(store, gold=False)
    stored = read_ais(store)
    assert stored.vessels.select("vessel_id", "name").rows() == [("a3f9c2", "海测一号")]
    assert stored.reports["vessel_id"].to_list() == ["a3f9c2"]
