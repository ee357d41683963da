import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seaken.ais.nmea.encode import encode_log
from seaken.errors import SeakenError
from seaken.pipelines.behavior.classification import write_behavior
from seaken.pipelines.execution import mmsi_partitioning
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.io.convert import convert
from seaken.pipelines.io.vessel_tracks import open_vessel_tracks
from tests.tracks.test_clean import make_track

FLEET = pl.concat(
    make_track(range(0, 600, 60), lon=lon, mmsi=211000000 + number)
    for number, lon in enumerate([10, 179.99, -170], start=1)
)


@pytest.fixture
def log(tmp_path):
    """A log in which the static data follows the last position report."""
    types = pl.DataFrame({"mmsi": [211000001, 211000002], "ship_type": [70, 84], "name": "=1+1"})
    path = tmp_path / "fleet.nmea"
    path.write_bytes(encode_log(FLEET) + encode_log(FLEET.clear(), types))
    return path


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [
        ({"start": "2024-05-01T00:05"}, 15),
        ({"end": "2024-05-01T02:05", "timezone": "Europe/Paris"}, 15),
        ({"bbox": "179,50,-179,60"}, 10),
        ({"mmsi": 211000003}, 10),
        ({"ship_type": ["tanker"]}, 10),
        ({"ship_type": "74-70"}, 10),
    ],
)
def test_filtered_reports_are_counted(log, options, expected_count):
    batch = read_ais(log, **options)
    assert len(batch.reports) == batch.counts.kept["ship reports"] == expected_count
    assert (batch.counts.filtered.total(), batch.counts.rejected) == (30 - expected_count, {})
    assert set(batch.vessels["mmsi"]) <= set(batch.reports["mmsi"])


def test_empty_filter_result_raises_with_counts(log):
    with pytest.raises(SeakenError, match=r"(?s)no usable.*outside --bbox: 30"):
        read_ais(log, bbox=(0, 0, 1, 1))


def test_empty_mmsi_list_raises(log):
    with pytest.raises(SeakenError, match="mmsi is empty"):
        read_ais(log, mmsi=[])


def test_existing_output_in_input_directory_is_rejected(cli, log, tmp_path):
    first, second = (cli("convert", tmp_path, "-o", tmp_path / "r.csv") for _ in range(2))
    assert (first.code, second.code) == (0, 1)
    assert "would be read as input" in second.err


def test_empty_file_is_reported_as_empty(tmp_path):
    (tmp_path / "a").touch()
    with pytest.raises(SeakenError, match="it is empty"):
        read_ais(tmp_path / "a")


def test_unknown_option_raises(log):
    with pytest.raises(TypeError, match="bbx"):
        read_ais(log, bbx="0,0,1,1")


def test_tracks_require_timestamps(tmp_path):
    path = tmp_path / "bare.nmea"
    path.write_bytes(encode_log(FLEET.drop("time")))
    assert read_ais(path).reports["time"].null_count() == 30
    with pytest.raises(SeakenError, match="no times"), open_vessel_tracks(path) as vessels:
        list(vessels)


def test_spilling_to_disk_gives_the_same_tracks(monkeypatch):
    frames = list(FLEET.sort("time").iter_slices(4))

    def read_tracks():
        with open_vessel_tracks(frames) as vessels:
            return [tracks.reports for tracks in vessels]

    (in_memory,) = read_tracks()
    monkeypatch.setattr(mmsi_partitioning, "MEMORY_ROWS", 7)
    monkeypatch.setattr(mmsi_partitioning, "PARTITION_ROWS", 10)
    partitions = read_tracks()
    assert len(partitions) == 3
    assert_frame_equal(pl.concat(partitions), in_memory)


def test_convert_writes_both_tables_and_the_counts(cli, log, tmp_path):
    run = cli("convert", log, "-o", tmp_path / "r.parquet", "--vessels", tmp_path / "v.csv")
    assert (run.code, run.out) == (0, "")
    assert "read 34, kept 34, rejected 0" in run.err
    assert len(pl.read_parquet(tmp_path / "r.parquet")) == 30
    assert ",=1+1" not in (tmp_path / "v.csv").read_text()


def test_failed_conversion_writes_no_file(cli, log, tmp_path):
    run = cli("convert", log, tmp_path / "absent.csv", "-o", tmp_path / "r.csv")
    assert run.code == 1
    assert "absent.csv: no such file" in run.err
    assert list(tmp_path.iterdir()) == [log]


def test_info_gives_the_smallest_box(cli, log):
    run = cli("info", log, "--mmsi", "211000002,211000003")
    assert "area       179.9900,54.0000,-169.9490,54.0000" in run.out
    assert "end        2024-05-01T00:09:00Z" in run.out


def test_a_small_table_is_converted_without_the_slow_imports(tmp_path):
    FLEET.write_csv(tmp_path / "a.csv")
    code = "import seaken, sys; seaken.convert('a.csv', 'a.parquet'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert not {"numpy", "numba", "pyarrow"} & set(loaded.split())


@pytest.mark.parametrize("write", [convert, write_behavior])
def test_api_does_not_overwrite_an_input(write, tmp_path):
    FLEET.with_columns(remark=pl.lit("mine")).write_csv(day := tmp_path / "day.csv")
    with pytest.raises(SeakenError, match="is an input"):
        write([FLEET, day], day)
    assert "mine" in day.read_text()


@pytest.mark.parametrize(
    ("column_name", "cells", "expected_m"),
    [
        ("Length (ft)", ["1,200", "100"], [365.76, 30.48]),
        ("Length (ft)", ["1,200.5", "98.5"], [365.912, 30.023]),
        ("Length", ["1,500", "183,000"], [1.5, 183]),
    ],
)
def test_comma_in_length_is_thousands_or_decimal_separator(column_name, cells, expected_m):
    vessels = (
        FLEET.unique("mmsi", maintain_order=True)
        .head(2)
        .with_columns(pl.Series(column_name, cells))
    )
    assert read_ais(vessels).vessels.sort("mmsi")["length_m"].to_list() == pytest.approx(expected_m)


def test_ship_type_filter_on_data_without_types_says_so():
    with pytest.raises(SeakenError, match="no vessel has a ship type"):
        read_ais(FLEET, ship_type=["cargo"])


def test_tug_filter_mentions_towing_vessels(caplog):
    types = pl.col("mmsi").replace_strict({211000001: 52}, default=31)
    fleet = FLEET.with_columns(ship_type=types)
    assert len(read_ais(fleet, ship_type=["tug"]).vessels) == 1
    assert "omits 2 vessels of the type towing" in caplog.text
    assert len(read_ais(fleet, ship_type=["tug", "towing"]).vessels) == 3


def test_a_frame_keeps_its_own_columns():
    frame = FLEET.with_columns(trip=pl.int_range(pl.len(), dtype=pl.Int16), tags=pl.lit(["a"]))
    reports = read_ais(frame.to_pandas().drop(columns="tags"), start="2024-05-01T00:05").reports
    assert reports["trip"].equals(frame.filter(pl.col("time").dt.minute() >= 5)["trip"])
    assert read_ais(frame).reports["tags"].equals(frame["tags"])


def test_tracks_keep_the_own_columns_of_differing_files(tmp_path, monkeypatch):
    monkeypatch.setattr(mmsi_partitioning, "MEMORY_ROWS", 7)
    monkeypatch.setattr(mmsi_partitioning, "PARTITION_ROWS", 10)
    extras = [{"code": pl.lit("007")}, {"trip_id": 2}, {"trip_id": 2.5}]
    for index, rows in enumerate(FLEET.iter_slices(10)):
        rows.with_columns(**extras[index]).write_csv(tmp_path / f"{index}.csv")
    with open_vessel_tracks(tmp_path, keep_columns=True) as vessels:
        reports = pl.concat(tracks.reports for tracks in vessels)
    own_values = reports.select("code", "trip_id").unique(maintain_order=True).rows()
    assert own_values == [("007", None), (None, 2), (None, 2.5)]
