import json

import geopandas
import polars as pl
import pytest

from seaken.pipelines.events.calls import list_port_calls
from seaken.pipelines.events.encounters import list_encounters
from seaken.pipelines.events.tables import compute_event_tables
from tests.events.scenes import ANCHORAGE, BERTH, FREEPORT, make_box, make_call, make_track

COMMANDS = [
    *(("events", name) for name in ("port-calls", "voyages", "encounters", "fishing", "tracks")),
    ("events", "crossings", "--zones", "zones.geojson"),
    ("places",),
    ("density", "--by", "ship_type"),
]


@pytest.fixture
def reports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    voyage = make_track(3, BERTH, (2, "moored"), (1, ANCHORAGE), (4, FREEPORT), (2, "moored"))
    table = pl.concat([make_call(1), voyage]).drop("behavior")
    table = table.with_columns(pl.col("mmsi") + 636_000_000, ship_type=80, name=pl.lit("=1+1"))
    table.write_csv("day.csv")
    table.head(1).write_csv("one.csv")
    (tmp_path / "zones.geojson").write_text(json.dumps(make_box("Pier", BERTH)))
    return table


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_command_writes_geoparquet_and_accepts_a_single_report(cli, reports, command):
    assert cli(*command, "day.csv", "-o", "out.parquet").code == 0
    table = geopandas.read_parquet("out.parquet")
    assert table.empty == (command[-1] in ("encounters", "fishing"))
    assert table.geometry.is_valid.all()
    single = cli(*command, "one.csv")
    assert single.code == 0, single.err
    assert single.out.split(",")[0] == table.columns[0]


def test_gold_tables_equal_those_of_the_commands(reports):
    pair = reports.filter(mmsi=636_000_001).with_columns(pl.col("mmsi") + 1, pl.col("lat") + 5e-4)
    ais = pl.concat([reports, pair])
    tables = compute_event_tables(ais)
    assert len(tables.encounters)
    assert tables.encounters.equals(list_encounters(ais))
    assert tables.port_calls.equals(list_port_calls(ais))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("density", "--cell-deg", "0"), "give a size"),
        (("density", "-o", "map.png"), "ends in .tif"),
        (("places", "--queue", "day.csv"), "is an input"),
        (("events", "crossings", "--zones", "none.geojson"), "cannot read zones"),
        (("events", "crossings", "--zones", "zones.geojson", "--buffer-m", "-1"), "--buffer-m"),
    ],
)
def test_bad_argument_is_refused(cli, reports, arguments, message):
    run = cli(*arguments, "day.csv")
    assert run.code
    assert message in run.err
