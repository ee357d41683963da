import datetime as dt
import random

import polars as pl
import pytest

from seaken.ais.nmea.encode import encode_log
from seaken.ais.repeated_hour import find_folds
from seaken.pipelines.io.ais_reader import read_ais
from tests.ais.tables.voyages import make_voyage

ZONE = "Europe/Paris"
FIRST_HOUR = dt.datetime(2024, 10, 26, 23, tzinfo=dt.UTC)
"""01:00 local time. The next two hours are both 02:00."""
LOCAL = pl.col("time").dt.convert_time_zone(ZONE).dt.strftime("%F %T")


def make_night(sog=10.0):
    return make_voyage(sog=sog, cog=0.0, row_count=240, start=FIRST_HOUR)


def write_files(directory, slices, names):
    for rows, name in zip(slices, names, strict=True):
        rows.with_columns(LOCAL).write_csv(directory / f"{name}.csv")
    return sorted(directory.iterdir())


def read_sorted(sources):
    return read_ais(sources, timezone=ZONE).reports.select("time", "lat").sort("time")


@pytest.mark.parametrize("minutes_per_file", [20, 60, 70])
def test_motion_resolves_tables_whatever_their_names(tmp_path, minutes_per_file):
    night = make_night()
    slices = list(night.iter_slices(minutes_per_file))
    write_files(tmp_path, slices, random.Random(1).sample(range(100), len(slices)))
    assert read_sorted(tmp_path).equals(night.select("time", "lat"))


@pytest.mark.parametrize("hours", [(0, 1), (2, 3), (0, 2), (1, 3), (1, 2)], ids=str)
def test_motion_resolves_a_file_when_others_are_missing(tmp_path, hours):
    slices = [make_night().slice(60 * hour, 60) for hour in hours]
    write_files(tmp_path, slices, "ba")
    assert read_sorted(tmp_path).equals(pl.concat(slices).select("time", "lat"))


@pytest.mark.parametrize("hours", [(0, 1, 2, 3), (0, 1), (2, 3)], ids=str)
def test_names_resolve_files_in_which_nothing_moves(tmp_path, hours):
    slices = [make_night(sog=0.0).slice(60 * hour, 60) for hour in hours]
    paths = write_files(tmp_path, slices, hours)
    assert read_sorted(paths[::-1])["time"].equals(pl.concat(slices)["time"])


@pytest.mark.parametrize("start_minute", [90, 150])
@pytest.mark.parametrize("is_descending", [False, True])
def test_one_file_that_starts_in_the_hour(tmp_path, start_minute, is_descending):
    rows = make_night().slice(start_minute)
    write_files(tmp_path, [rows.sort("time", descending=is_descending)], "a")
    assert read_sorted(tmp_path).equals(rows.select("time", "lat"))


def test_logs_newest_first(tmp_path):
    night, paths = make_night(), [tmp_path / f"{hour}.log" for hour in range(4)]
    for rows, path in zip(night.iter_slices(60), paths, strict=True):
        sentences = encode_log(read_ais(rows).reports.drop("time")).decode().splitlines()
        lines = zip(rows.select(LOCAL)["time"], sentences, strict=True)
        path.write_text("".join(f"{time}, {sentence}\n" for time, sentence in lines))
    reports = read_sorted(paths[::-1])
    assert reports["time"].equals(night["time"])
    assert reports["lat"].is_sorted()


def test_anchors_resolve_a_file_that_is_read_alone(tmp_path):
    night = make_night()
    (path,) = write_files(tmp_path, [night.slice(120, 60)], "a")
    stored = read_ais(night.head(120)).reports
    assert find_folds([path], ZONE) == {str(path): 0}
    assert find_folds([path], ZONE, anchors=lambda start, end: stored) == {str(path): 1}


@pytest.mark.parametrize(
    "time_format", ["%d/%m/%Y %T", "%m/%d/%y %I:%M %p", "%Y%m%d%H%M%S", "%d %b %Y %T"]
)
def test_any_time_format_is_recognized(tmp_path, time_format):
    local = pl.col("time").dt.convert_time_zone(ZONE).dt.strftime(time_format)
    make_night().slice(120).with_columns(local).write_csv(tmp_path / "a.csv")
    assert find_folds([tmp_path], ZONE) == {str(tmp_path / "a.csv"): 1}
