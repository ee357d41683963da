import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seaken.ais.read import read_source
from seaken.ais.schema import Batch
from seaken.errors import SeakenError
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.store import log_packing
from seaken.pipelines.store.ingest import ingest
from seaken.pipelines.store.verification import verify_store
from seaken.store.read import read_rejected
from tests.store.samples import list_bronze_files, make_log, make_traffic, write_file

LOGS = [make_log(rows) for rows in make_traffic(steps=40).iter_slices(8)]


@pytest.fixture
def logs(tmp_path):
    for number, log in enumerate(LOGS):
        write_file(tmp_path / "logs" / f"{number:02}.log", log)
    return tmp_path / "logs"


def test_small_logs_share_a_segment_and_keep_their_identity(tmp_path, logs):
    store, direct = tmp_path / "store", read_ais(logs)
    assert ingest(logs, store) == direct.counts
    assert len(list_bronze_files(store)) == 2
    assert_frame_equal(read_ais(store).reports, direct.reports, check_row_order=False)
    rejected = pl.concat(read_rejected(store)).select("source", "line").rows()
    lines = Batch.join(read_source(logs / "00.log", keep_rejected=True)).rejected["line"]
    assert sorted(rejected) == [(str(path), lines.item()) for path in sorted(logs.iterdir())]
    assert ingest(logs, store).read == ingest(logs / "07.log", store).read == 0
    assert not verify_store(store).problems


def test_packed_log_may_grow(tmp_path, logs):
    ingest(logs, tmp_path / "store")
    write_file(logs / "07.log", LOGS[7] + make_log(make_traffic(steps=1, lon=3.0)))
    assert ingest(logs, tmp_path / "store").kept["ship reports"] == 8


def test_rejected_log_is_isolated_from_its_pack(tmp_path, logs, monkeypatch):
    monkeypatch.setattr(log_packing, "MIN_PACKED_LOGS", 4)
    sentence = LOGS[0].splitlines(keepends=True)[0].rpartition(b"\\")[2]
    write_file(logs / "07b.log", LOGS[0] + b"01/02/2024 10:00:00 " + sentence)
    with pytest.raises(SeakenError, match=r"07b\.log"):
        ingest(logs, tmp_path / "store")
    assert read_ais(tmp_path / "store").reports.height == 320


def test_date_order_does_not_carry_over_within_a_pack(tmp_path, logs):
    sentence = next(x for x in LOGS[0].splitlines(True) if b"VDM,1" in x).rpartition(b"\\")[2]
    write_file(logs / "07a.log", b"31/01/2024 10:00:00 " + sentence)
    write_file(logs / "07b.log", b"01/02/2024 10:00:00 " + sentence)
    with pytest.raises(SeakenError, match=r"07b\.log"):
        ingest(logs, tmp_path / "store")


def test_large_log_is_stored_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(log_packing, "MAX_LOG_BYTES", 100)
    path = write_file(tmp_path / "a.log", LOGS[0])
    assert ingest(path, tmp_path / "store") == read_ais(path).counts
