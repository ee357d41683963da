from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seaken.ais.nmea.encode import encode_log
from seaken.geo.station import Station
from seaken.pipelines.events.tables import compute_event_tables
from seaken.pipelines.reception.labels import label_reception
from seaken.pipelines.store.gold import refresh_gold
from seaken.pipelines.store.gold_intervals import INTERVAL_TABLES
from seaken.pipelines.store.ingest import ingest
from seaken.pipelines.store.maintenance import compact_store, rebuild_store
from tests.store.samples import START, make_log, make_traffic, write_file

STATION = Station(id="north", lat=55, lon=11, antenna_height_m=50)
TABLES = ("positions", *INTERVAL_TABLES, "labels/north")


def read_gold(store, table):
    return pl.read_parquet(store / "gold" / table / "*.parquet")


@pytest.fixture
def store(tmp_path):
    ingest(
        write_file(tmp_path / "a.log", make_log(make_traffic(steps=120, step_s=30))),
        tmp_path / "store",
    )
    return tmp_path / "store"


def test_gold_equals_command_output_for_each_month(store):
    names = refresh_gold(store, [STATION], csv=True)
    assert set(names) == {f"gold/{t}/2024-{month}" for t in TABLES for month in ("05", "06")}
    gold = {table: pl.read_parquet(store / "gold" / table / "2024-06.parquet") for table in TABLES}
    assert gold["positions"].height == 4 * 30
    assert_frame_equal(read_gold(store, "episodes"), compute_event_tables(store).episodes)
    assert_frame_equal(gold["labels/north"], label_reception(store, STATION, start="2024-06-01"))
    assert pl.read_csv(store / "gold/positions/2024-06.csv").height == 4 * 30


def test_only_changed_months_are_rebuilt(tmp_path, store):
    refresh_gold(store, [STATION])
    ingest(
        write_file(tmp_path / "known.log", make_log(make_traffic(steps=120, step_s=30))[90:]), store
    )
    compact_store(store)
    assert refresh_gold(store) == []
    ingest(
        write_file(tmp_path / "b.log", make_log(make_traffic(start=START + timedelta(days=15)))),
        store,
    )
    assert refresh_gold(store) == [f"gold/{table}/2024-06" for table in TABLES]
    (store / "gold/episodes/2024-05.parquet").unlink()
    assert refresh_gold(store) == [f"gold/{table}/2024-05" for table in INTERVAL_TABLES]


def test_month_without_receptions_has_no_labels(tmp_path, store):
    july = make_traffic(start=START + timedelta(days=40), stations=("south", "west"))
    ingest(write_file(tmp_path / "b.log", make_log(july)), store)
    refresh_gold(store, [STATION])
    assert [p.stem for p in sorted(store.glob("gold/labels/north/*"))] == ["2024-05", "2024-06"]
    assert refresh_gold(store) == []


@pytest.mark.parametrize("stay_h", [8, 24 * 45])
def test_stay_across_months_is_one_named_row_whether_refreshed_or_rebuilt(tmp_path, stay_h):
    step_s, store = max(120, stay_h * 10), tmp_path / "store"
    stay = make_traffic(1, stay_h * 3600 // step_s, step_s, stations=[None])
    stay = stay.with_columns(lon=11.0, sog=0.0, status=5)
    vessel = stay.select("mmsi", "time").tail(1).with_columns(name=pl.lit("ANNA"))
    for (month,), rows in stay.group_by(pl.col("time").dt.month(), maintain_order=True):
        log = encode_log(rows, vessel.filter(pl.col("time").dt.month() == month))
        ingest(write_file(tmp_path / f"{month}.log", log), store)
        refresh_gold(store)
    refreshed = read_gold(store, "episodes")
    assert refreshed.select("name", "start", "end").rows() == [("ANNA", START, stay["time"].max())]
    assert refresh_gold(store) == []
    rebuild_store(store)
    assert_frame_equal(read_gold(store, "episodes"), refreshed)


@pytest.mark.parametrize("stay_h", [8, 24 * 25])
def test_events_through_gold_equal_those_computed_at_once(tmp_path, stay_h):
    """Two tankers lie alongside at sea, and a third at a berth in Rotterdam, over a month's end."""
    step_s, store = max(120, stay_h * 2), tmp_path / "store"
    index = pl.col("mmsi") - 219_000_001
    reports = make_traffic(3, stay_h * 3600 // step_s, step_s, START - timedelta(hours=3), [None])
    reports = reports.with_columns(
        lat=index.replace_strict({0: 56.0, 1: 56.0004, 2: 51.9495}),
        lon=index.replace_strict({0: 4.0, 1: 4.0, 2: 4.1455}),
        sog=0.0,
        status=index.replace_strict({0: 1, 1: 1, 2: 5}),
        ship_type=80,
        length_m=240.0,
        draught_m=pl.col("time").dt.month() + 5.0,
    )
    for _, rows in reports.group_by(pl.col("time").dt.month(), maintain_order=True):
        ingest(rows, store)
        refresh_gold(store)
    expected = compute_event_tables(store)
    assert [table.height for table in expected] == [3, 1, 1]
    for name, table in expected._asdict().items():
        assert_frame_equal(read_gold(store, name), table, check_row_order=False)
