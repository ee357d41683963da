import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seaken.errors import SeakenError
from seaken.pipelines.io.ais_reader import read_ais
from seaken.tabular import chunks
from tests.ais.tables.voyages import make_voyage, read_csv

VOYAGE = make_voyage()
SLOW_VOYAGE = make_voyage(sog=2.5)
SNAPSHOT = pl.concat(
    make_voyage(219000001 + n, sog=s, row_count=1) for n, s in enumerate([0, 3, 68])
)


def assert_reads_as(batch, expected):
    assert_frame_equal(
        batch.reports.select(expected.columns), expected, check_dtypes=False, abs_tol=1e-4
    )


def scale_columns(table, **factors):
    return table.with_columns((pl.col(n) * f).round().cast(pl.Int64) for n, f in factors.items())


def test_motion_shows_tenths_of_a_knot_even_at_plausible_values(tmp_path):
    assert_reads_as(read_csv(tmp_path, scale_columns(SLOW_VOYAGE, sog=10)), SLOW_VOYAGE)


@pytest.mark.parametrize("factor", [1.852, 1852 / 3600], ids=["km/h", "m/s"])
def test_motion_shows_metric_speeds(tmp_path, factor):
    assert_reads_as(read_csv(tmp_path, VOYAGE.with_columns(pl.col("sog") * factor)), VOYAGE)


def test_motion_confirms_high_speeds_in_knots(tmp_path):
    hydrofoil = make_voyage(sog=55)
    assert_reads_as(read_csv(tmp_path, hydrofoil), hydrofoil)


def test_motion_overrides_a_providers_usual_unit(tmp_path):
    voyage = make_voyage(sog=12)
    table = voyage.rename({"sog": "speed", "cog": "course", "time": "timestamp"})
    assert_reads_as(read_csv(tmp_path, table.with_columns(ship_id=7, heading=0, status=0)), voyage)


def test_declared_unit_is_not_inferred(tmp_path):
    table = scale_columns(SLOW_VOYAGE, sog=10)
    assert read_csv(tmp_path, table, columns={"sog_kn": "sog"}).reports["sog"][0] == 25


def test_implausible_speeds_without_motion_name_the_option(tmp_path):
    with pytest.raises(SeakenError, match="--column sog_x10=sog"):
        read_csv(tmp_path, SNAPSHOT)
    speeds = read_csv(tmp_path, SNAPSHOT, columns={"sog_x10": "sog"}).reports["sog"]
    assert speeds.to_list() == [0, 0.3, 6.8]


def test_one_wild_speed_or_an_aircraft_does_not_stop_the_run(tmp_path):
    moored = make_voyage(sog=0).with_columns(sog=pl.Series([0] * 14 + [90]))
    aircraft = make_voyage(111219001, sog=95, row_count=1)
    batch = read_csv(tmp_path, pl.concat([moored, aircraft], how="vertical_relaxed"))
    assert batch.reports["sog"].max() == 90


def test_unit_holds_for_later_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 900)
    table = pl.concat(
        [SLOW_VOYAGE, *(make_voyage(219000002 + n, sog=0.3, row_count=1) for n in range(30))]
    )
    assert_reads_as(read_csv(tmp_path, scale_columns(table, sog=10)), table)


@pytest.mark.parametrize("factor", [600_000, 10**5, 10**6, 10**7])
def test_motion_shows_the_unit_of_integer_positions(tmp_path, factor):
    voyage = make_voyage(lat=1.2, lon=3.9, cog=270.0)
    table = scale_columns(voyage, lat=factor, lon=factor, sog=10, cog=10)
    assert_reads_as(read_csv(tmp_path, table), voyage)


def test_integer_positions_without_motion_name_the_options(tmp_path):
    table = scale_columns(VOYAGE.head(1), lat=600_000, lon=600_000)
    with pytest.raises(
        SeakenError, match=r"--column lat_raw=lat --column lon_raw=lon, or .*lat_e6"
    ):
        read_csv(tmp_path, table)
    batch = read_csv(tmp_path, table, columns={"lat_raw": "lat", "lon_raw": "lon"})
    assert_reads_as(batch, VOYAGE.head(1))


def test_unscaled_message_27_has_its_own_units(tmp_path):
    common = {"class": "AIS", "repeat": 0, "scaled": False, "mmsi": 219000001, "time": 1714543200}
    records = [
        common | {"type": 27, "lat": 18300, "lon": -6000, "speed": 9, "course": 200},
        common | {"type": 1, "lat": 18300000, "lon": -6000000, "speed": 90, "course": 2000},
    ]
    reports = read_csv(tmp_path, "\n".join(map(json.dumps, records))).reports
    assert reports.select("lat", "lon", "sog", "cog").rows() == [(30.5, -10, 9, 200)] * 2


@pytest.mark.parametrize("axes", [("lat", "lon"), ("lon", "lat")])
def test_motion_shows_the_axis_order_of_points(tmp_path, axes):
    point = pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list(axes))
    table = VOYAGE.with_columns(position=point).drop("lat", "lon")
    assert_reads_as(read_csv(tmp_path, table.write_ndjson()), VOYAGE)


@pytest.mark.parametrize(
    "voyage",
    [VOYAGE, VOYAGE.drop("cog"), make_voyage(lat=35, lon=129, row_count=1)],
    ids=["motion", "speed alone", "range"],
)
def test_swapped_column_names_are_detected(tmp_path, voyage):
    assert_reads_as(read_csv(tmp_path, voyage.rename({"lat": "lon", "lon": "lat"})), voyage)


def test_a_wrong_course_alone_does_not_swap_named_columns(tmp_path):
    voyage = make_voyage(cog=90.0).with_columns(cog=0.0)
    assert_reads_as(read_csv(tmp_path, voyage), voyage)


@pytest.mark.parametrize(
    ("draughts", "expected_m"),
    [
        ([87, 64, 20], [8.7, 6.4, 2]),
        ([8, 6, 2], [8, 6, 2]),
        ([8.7, 6.4, 99.9], [8.7, 6.4, None]),
    ],
)
def test_draught_limit_shows_the_unit(tmp_path, draughts, expected_m):
    table = SNAPSHOT.with_columns(sog=0, draught=pl.Series(draughts), name=pl.lit("A"))
    assert read_csv(tmp_path, table).vessels["draught_m"].to_list() == expected_m


def test_draughts_in_an_unknown_unit_name_the_options(tmp_path):
    table = VOYAGE.with_columns(draft=32.8)
    with pytest.raises(SeakenError, match="--column draught_ft=draft"):
        read_csv(tmp_path, table)
    assert (
        read_csv(tmp_path, table, columns={"draught_ft": "draft"}).vessels["draught_m"][0] == 9.997
    )


def test_ships_that_lie_still_show_tenths_of_a_knot(tmp_path):
    moored = make_voyage(sog=0.0, step_s=180).with_columns(sog=pl.Series([0.1, 0.2, 0.4] * 5))
    assert_reads_as(read_csv(tmp_path, scale_columns(moored, sog=10)), moored)


def test_speeds_that_motion_contradicts_name_the_options(tmp_path):
    fleet = pl.concat(make_voyage(219000001 + n, sog=5.0 + n) for n in range(5))
    table = fleet.with_columns(pl.col("sog") * 1852 / 3.6)
    with pytest.raises(SeakenError, match=r"not in knots.* sog_mms"):
        read_csv(tmp_path, table)
    assert_reads_as(read_csv(tmp_path, table, columns={"sog_mms": "sog"}), fleet)


def test_thousandths_of_a_minute_are_not_mistaken_for_raw_units(tmp_path):
    voyage = make_voyage(lat=35.0, lon=129.0, cog=10.0)
    assert_reads_as(read_csv(tmp_path, scale_columns(voyage, lat=60_000, lon=60_000)), voyage)


def test_low_integer_speeds_in_marinetraffics_columns_name_the_option(tmp_path):
    header = "MMSI,LAT,LON,SPEED,HEADING,COURSE,STATUS,TIMESTAMP\n"
    with pytest.raises(SeakenError, match="--column sog_x10=SPEED"):
        read_csv(tmp_path, header + "219000001,55,12,21,511,10,0,2024-05-01T06:00:00\n")


def test_real_tracks_show_their_units_and_axis_order(shared):
    reports = read_ais(shared / "layouts" / "kystverket.csv.gz").reports.select(VOYAGE.columns)
    for table in (
        scale_columns(reports, sog=10),
        scale_columns(reports, lat=600_000, lon=600_000, sog=10, cog=10),
        reports.with_columns(pl.col("sog") * 1.852),
        reports.rename({"lat": "lon", "lon": "lat"}),
    ):
        assert_reads_as(read_ais(table), reports)
