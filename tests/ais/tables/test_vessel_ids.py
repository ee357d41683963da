import polars as pl
import pytest

from seaken.ais.identifiers import add_vessel_ids
from seaken.errors import SeakenError
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.io.convert import convert
from seaken.pipelines.io.vessel_tracks import open_vessel_tracks
from tests.ais.tables.voyages import make_voyage, read_csv

FLEET = pl.concat([make_voyage(), make_voyage(219000002, lat=56.0)]).sort("time", "mmsi")


def rename_vessels(column, identifiers):
    replaced = pl.col("mmsi").replace_strict([219000001, 219000002], identifiers)
    return FLEET.select(replaced.alias(column), pl.exclude("mmsi"))


@pytest.mark.parametrize(
    ("column", "identifiers"),
    [
        ("mmsi", ["c0ffee", "decaf"]),
        ("mmsi", ["-1234567890", "-5"]),
        ("mmsi", ["7000000000001", "123456789012345678901234567890"]),
        ("CRAFT_ID", ["970000001", "-1234567890"]),
        ("id", ["1", "2"]),
        ("name", ["ALFA", "BRAVO"]),
    ],
)
def test_own_identifiers_are_carried_and_never_an_mmsi(tmp_path, column, identifiers):
    batch = read_csv(tmp_path, rename_vessels(column, identifiers))
    assert batch.reports["vessel_id"].to_list() == identifiers * 15
    assert (batch.reports["mmsi"].n_unique(), batch.reports["mmsi"].max() < 0) == (2, True)
    assert set(batch.vessels["vessel_id"]) == set(identifiers)


def test_tracks_carry_the_identifier(tmp_path):
    rename_vessels("vessel_id", ["a", "b"]).write_csv(tmp_path / "a.csv")
    with open_vessel_tracks(tmp_path / "a.csv") as vessels:
        reports = pl.concat(tracks.reports for tracks in vessels)
    counts = reports.group_by("vessel_id", "track").len()
    assert sorted(counts.select("vessel_id", "len").rows()) == [("a", 15), ("b", 15)]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_stand_ins_round_trip_beside_real_mmsis(tmp_path, suffix):
    expected = read_csv(tmp_path, FLEET.drop("mmsi").gather_every(2), name="one.csv").reports
    convert([tmp_path / "one.csv", FLEET], tmp_path / f"out.{suffix}")
    reports = read_ais(tmp_path / f"out.{suffix}").reports
    assert reports.head(15).equals(expected)
    assert reports["mmsi"].tail(30).to_list() == FLEET["mmsi"].to_list()


def test_each_file_without_identifiers_is_one_vessel(tmp_path):
    for name, lat in (("a.csv", 55.0), ("b.csv", 56.0)):
        make_voyage(lat=lat).drop("mmsi").write_csv(tmp_path / name)
    assert read_ais(tmp_path).reports["vessel_id"].to_list() == ["a.csv"] * 15 + ["b.csv"] * 15


def test_several_vessels_without_identifiers_are_not_one_track(tmp_path):
    with pytest.raises(SeakenError, match=r"no mmsi column .* vessel_id=file"):
        read_csv(tmp_path, FLEET.drop("mmsi"))
    batch = read_csv(tmp_path, FLEET.drop("mmsi"), columns={"vessel_id": "file"})
    assert set(batch.reports["vessel_id"]) == {"trips.csv"}


def test_a_few_invalid_mmsis_are_rejected_not_identifiers(tmp_path):
    batch = read_csv(tmp_path, FLEET.write_csv().replace("219000001", "-1", 1))
    assert batch.counts.rejected == {"no MMSI": 1}
    assert "vessel_id" not in batch.reports.columns


def test_add_vessel_ids_follows_each_mmsi_column():
    vessels = pl.DataFrame({"mmsi": [-1, -2, 3], "vessel_id": ["a", "b", None]})
    table = pl.DataFrame({"mmsi": [-1, 3], "other_mmsi": [-2, -1]})
    assert add_vessel_ids(table, vessels).rows() == [(-1, "a", -2, "b"), (3, None, -1, "a")]
    assert add_vessel_ids(table, vessels.tail(1)).equals(table)


def test_beacons_and_net_buoys_are_not_ships(tmp_path):
    mmsis = [970010001, 972010001, 974010001, 994010630, 219000001, 992190001]
    table = pl.concat(make_voyage(mmsi, row_count=1) for mmsi in mmsis).with_columns(
        message_type=pl.Series([1, 1, 1, 19, 1, 28]), status=14, name=pl.lit("NET 96%")
    )
    batch = read_csv(tmp_path, table)
    assert batch.reports["mmsi"].to_list() == [219000001]
    assert batch.others["kind"].to_list() == ["distress_beacon"] * 3 + ["aid_to_navigation"] * 2
    assert batch.others.select("status", "name").unique().rows() == [(14, "NET 96%")]


@pytest.mark.parametrize("identifiers", [["a", "b"], ["-5", "-6"]])
def test_the_mmsi_column_takes_precedence_over_a_trip_id(tmp_path, identifiers):
    table = rename_vessels("mmsi", identifiers).with_columns(trip_id=7)
    assert read_csv(tmp_path, table).reports["vessel_id"].to_list() == identifiers * 15
