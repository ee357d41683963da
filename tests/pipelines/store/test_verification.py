import random
import shutil

import pytest
from deltalake import DeltaTable

from seaken.errors import SeakenError
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.store.gold import refresh_gold
from seaken.pipelines.store.ingest import ingest
from seaken.pipelines.store.maintenance import rebuild_store
from seaken.pipelines.store.verification import verify_store
from tests.store.samples import make_log, make_traffic, write_file


@pytest.fixture(scope="module")
def intact_store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("intact_store")
    ingest(write_file(directory / "a.log", make_log(make_traffic())), directory / "store")
    refresh_gold(directory / "store")
    return directory / "store"


@pytest.fixture
def store(tmp_path, intact_store):
    return shutil.copytree(intact_store, tmp_path / "store")


def flip_bit(data, offset, bit=0):
    return data[:offset] + bytes([data[offset] ^ 1 << bit]) + data[offset + 1 :]


def test_intact_store_passes(store, cli):
    run = cli("store", "verify", store)
    assert (run.code, run.out.splitlines()[-1]) == (0, "no damage found")
    assert "compared with bronze" in run.out


def test_every_flipped_bit_of_silver_fails_a_read(store):
    path, generator = min(store.glob("silver/reports/day=*/*")), random.Random(0)
    data = path.read_bytes()
    for _ in range(10):
        path.write_bytes(flip_bit(data, generator.randrange(len(data)), generator.randrange(8)))
        with pytest.raises(SeakenError, match="checksum"):
            read_ais(store)


@pytest.mark.parametrize("prefix", [b'\\"lat\\": 5', b'\\"mmsi\\": 21', b'"day":"2024-0'])
def test_damaged_log_entry_fails_a_read(store, prefix):
    path = max(store.glob("silver/reports/_delta_log/*.json"))
    data = path.read_bytes()
    path.write_bytes(flip_bit(data, data.index(prefix) + len(prefix)))
    with pytest.raises(SeakenError, match="store rebuild"):
        read_ais(store)


@pytest.mark.parametrize(
    "pattern",
    [
        "bronze/logs/*/*",
        "bronze/feeds/*",
        "silver/vessels/month=*/*",
        "silver/receipts/*.parquet",
        "gold/episodes/*",
        "gold/positions/*",
    ],
)
@pytest.mark.parametrize("damage", ["flip", "delete"])
def test_verify_names_a_damaged_or_missing_file(store, cli, pattern, damage):
    path = min(store.glob(pattern))
    data = path.read_bytes()
    path.unlink()
    if damage == "flip":
        path.write_bytes(flip_bit(data, len(data) // 2))
    run = cli("store", "verify", store, "--quick")
    assert (run.code, path.name in run.err) == (1, True)


def test_verify_finds_a_changed_segment_header(store):
    path = min(store.glob("bronze/logs/*/*"))
    path.write_bytes(path.read_bytes().replace(b'"is_last": true', b'"is_last": null'))
    assert path.name in verify_store(store).problems[0]


@pytest.mark.parametrize("version", [0, 1])
def test_lost_commit_fails_a_read_until_a_rebuild(store, version):
    (store / f"silver/reports/_delta_log/{version:020}.json").unlink()
    with pytest.raises(SeakenError, match="store rebuild"):
        read_ais(store)
    rebuild_store(store, gold=False)
    assert read_ais(store).reports.height == 240


def test_verify_finds_rows_that_another_program_deleted(store):
    DeltaTable(store / "silver/reports").delete("day = '2024-05-31'")
    assert "lack 120 rows" in verify_store(store).problems[0]


def test_refresh_repairs_damaged_gold(store):
    path = store / "gold/positions/2024-05.parquet"
    path.write_bytes(flip_bit(path.read_bytes(), 100))
    assert refresh_gold(store) == ["gold/positions/2024-05"]
    assert not verify_store(store, quick=True).problems
