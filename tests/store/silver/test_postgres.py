from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from polars.testing import assert_frame_equal

from seaken.errors import SeakenError
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.store.ingest import ingest
from seaken.pipelines.store.maintenance import rebuild_store
from seaken.pipelines.store.verification import verify_store
from seaken.store.silver.postgres import split_passwords
from seaken.store.silver.tables import REPORTS
from seaken.store.store import Store
from tests.store.samples import (
    START,
    get_postgres_url,
    make_log,
    make_traffic,
    read_silver,
    write_file,
)

LOG = make_log(make_traffic(lon=179.85)) + b"junk with a \0 in it\n"
FEED = "O'Brien; DROP TABLE reports"


@pytest.fixture
def url(monkeypatch):
    return get_postgres_url(monkeypatch)


@pytest.mark.parametrize("thin", [None, 600])
def test_postgres_rows_and_query_results_equal_delta(tmp_path, url, thin):
    stores = {tmp_path / "delta": None, tmp_path / "postgres": url}
    for store, silver in stores.items():
        for data in (LOG[LOG.index(b"\n", 8100) + 1 :], LOG[:4000], LOG):
            ingest(write_file(tmp_path / "a.log", data), store, FEED, thin=thin, silver=silver)
    delta, postgres = stores
    assert not (postgres / "silver").exists()
    assert read_silver(postgres) == read_silver(delta)
    window = {"start": START + timedelta(minutes=10), "end": START + timedelta(minutes=40)}
    for query in (window, {"bbox": (179.9, 55.1, -179.9, 56)}, {"mmsi": [219_000_002]}):
        assert_frame_equal(read_ais(postgres, **query).reports, read_ais(delta, **query).reports)
    fingerprints = [
        Store(store).silver.compute_fingerprints(REPORTS).sort("period") for store in stores
    ]
    assert_frame_equal(*fingerprints)


def test_concurrent_writers_add_each_row_once(tmp_path, url):
    lines = LOG.splitlines(keepends=True)
    paths = [write_file(tmp_path / f"{n}.log", b"".join(lines[n:])) for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda path: ingest(path, tmp_path / "store", silver=url), paths))
    assert read_ais(tmp_path / "store").reports.height == 240


def test_a_rebuild_moves_silver_to_postgres(tmp_path, url):
    ingest(write_file(tmp_path / "a.log", LOG), store := tmp_path / "store")
    before = read_silver(store)
    with pytest.raises(SeakenError, match="rebuild --silver"):
        ingest(tmp_path / "a.log", store, silver=url)
    rebuild_store(store, gold=False, silver=url)
    assert Store(store).marker["silver"]
    assert read_silver(store) == before


def test_tables_of_format_1_are_read_extended_and_rebuilt(tmp_path, url):
    ingest(write_file(tmp_path / "a.log", LOG), store := tmp_path / "store", silver=url)
    silver, before = Store(store).silver, read_ais(store).reports
    with silver._open_transaction() as cursor:
        cursor.execute(f"DROP TABLE {silver.schema}.voyage_history")
        cursor.execute(f"ALTER TABLE {silver.schema}.vessels DROP vessel_id")
        cursor.execute(f"ALTER TABLE {silver.schema}.reports DROP signal_dbm, DROP is_live")
    assert_frame_equal(read_ais(store).reports, before)
    ingest(before.with_columns(signal_dbm=-90.0), store)
    assert read_ais(store).reports["signal_dbm"].to_list() == [-90.0] * 240
    rebuild_store(store, gold=False)
    assert read_ais(store).reports["signal_dbm"].to_list() == [-90.0] * 240
    assert silver.list_staging_ids() == []
    assert not verify_store(store).problems
    with silver._open_transaction() as cursor:
        cursor.execute(f"UPDATE {silver.schema}.reports SET sog = 1 WHERE mmsi = 219000001")
    assert "have 60 rows" in verify_store(store).problems[0]


def test_the_password_is_in_no_file_or_message(tmp_path, url, cli, monkeypatch):
    password, path = urlsplit(url).password, write_file(tmp_path / "a.log", LOG)
    store = tmp_path / "store"
    runs = [cli("ingest", path, "--store", store, "--silver", url), cli("store", "status", store)]
    for wrong_url in (
        url.replace(password, password + "x"),
        url.replace(password, password + "%zz"),
    ):
        runs.append(cli("ingest", path, "--store", tmp_path / "other", "--silver", wrong_url))
    monkeypatch.delenv("PGPASSWORD")
    runs.append(cli("info", store))
    assert [run.code for run in runs] == [0, 0, 1, 1, 1]
    assert "PGPASSWORD" in runs[-1].err
    assert not any(password in run.out + run.err for run in runs)
    assert not any(password.encode() in f.read_bytes() for f in store.rglob("*") if f.is_file())


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql://ais:s3cret@db:5432/ais", "postgresql://ais@db:5432/ais"),
        ("postgresql://db/ais?password=s3cret&user=ais", "postgresql://db/ais?user=ais"),
        ("postgres://db/ais?user=ais&password=s3cret", "postgres://db/ais?user=ais"),
        ("postgresql://db:5432/a?user=me@x&password=s3cret", "postgresql://db:5432/a?user=me@x"),
    ],
)
def test_passwords_are_removed_from_urls(url, expected):
    assert split_passwords(url) == (expected, ["s3cret"])
