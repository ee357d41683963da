import datetime as dt
import re
import shlex

import polars as pl
import pytest

from seaken.errors import SeakenError
from seaken.pipelines.io.ais_reader import read_ais
from tests.ais.tables.voyages import START, make_voyage, read_csv

VOYAGE = make_voyage(row_count=3)


def parse_hint(error):
    """Return the `--column` options at the end of the message of `error`."""
    words = shlex.split(re.search(r"(?:with|\d:) (--column .*)$", str(error.value))[1])
    return dict(pair.split("=", 1) for pair in words[1::2])


@pytest.mark.parametrize(
    ("header", "status", "ship_type", "encoding"),
    [
        ("九位码,时间,纬度,经度,航速(节),航向,航行状态,船舶类型,船长", "锚泊", "油轮", "gbk"),
        ("MMSI,일시,위도,경도,속력,침로,항해상태,선종,길이", "묘박", "유조선", "cp949"),
        ("mmsi,time,lat,lon,sog,cog,status,ship_type,length", "1", "80", "utf-16"),
    ],
    ids=["Chinese", "Korean", "UTF-16"],
)
def test_headings_and_labels_in_another_encoding(tmp_path, header, status, ship_type, encoding):
    row = f"219000001,2024-05-01 06:00,55.5,12.5,0.1,90,{status},{ship_type},120"
    (tmp_path / "a").write_text(f"{header}\n{row}\n", encoding=encoding)
    with pytest.raises(SeakenError, match="--encoding"):
        read_ais(tmp_path / "a")
    batch = read_ais(tmp_path / "a", encoding=encoding)
    assert batch.reports.row(0)[:8] == (START, 219000001, 55.5, 12.5, 0.1, 90, None, 1)
    assert batch.vessels.select("ship_type", "length_m").rows() == [(80, 120)]


def test_undecodable_bytes_are_counted(tmp_path, caplog):
    text = VOYAGE.with_columns(name=pl.lit("SØ")).write_csv()
    (tmp_path / "a").write_text(text, encoding="cp1252")
    assert read_ais(tmp_path / "a").reports.height == 3
    assert re.search(r"3 bytes are not utf-8 text.* --encoding", caplog.text)
    assert read_ais(tmp_path / "a", encoding="cp1252").vessels["name"][0] == "SØ"


@pytest.mark.parametrize("encoding", ["klingon", "base64", "rot13"])
def test_unknown_encoding_raises(encoding):
    with pytest.raises(SeakenError, match="unknown encoding"):
        read_ais(VOYAGE, encoding=encoding)


@pytest.mark.parametrize("prefix", ["position_", "fix_"])
def test_names_with_a_common_prefix(tmp_path, prefix):
    table = VOYAGE.rename({"sog": "speed", "lat": "latitude"}).select(
        "mmsi", pl.exclude("mmsi").name.prefix(prefix)
    )
    assert read_csv(tmp_path, table).reports.equals(read_ais(VOYAGE).reports)


@pytest.mark.parametrize(
    ("values", "message_types", "ship_types"),
    [([1, 18, 27], [1, 18, 27], []), ([1, 70, 70], [None] * 3, [70])],
)
def test_values_show_what_type_means(tmp_path, values, message_types, ship_types):
    batch = read_csv(tmp_path, VOYAGE.with_columns(type=pl.Series(values)))
    assert batch.reports["message_type"].to_list() == message_types
    assert batch.vessels["ship_type"].to_list() == ship_types


def test_a_column_that_yields_nothing_is_named(tmp_path, caplog):
    read_csv(tmp_path, VOYAGE.with_columns(NavStatus=pl.lit("ok"), ETA=pl.lit("soon")))
    assert "no usable value in these columns: ETA, NavStatus" in caplog.text


@pytest.mark.parametrize(
    ("renamed", "expected"),
    [
        ({"time": "seen (by us)"}, {"time": "seen (by us)"}),
        ({"mmsi": "Fartøy"}, {"mmsi": "Fartøy"}),
        ({"mmsi": "Fartøy", "time": "Tid"}, {"mmsi": "Fartøy", "time": "Tid"}),
    ],
)
def test_hint_names_the_column_whose_values_fit(tmp_path, renamed, expected):
    table = VOYAGE.rename(renamed).with_columns(Bredde=20)
    with pytest.raises(SeakenError) as error:
        read_csv(tmp_path, table)
    assert parse_hint(error) == expected
    assert read_csv(tmp_path, table, columns=expected).reports.equals(read_ais(VOYAGE).reports)


def test_hint_names_an_identifier_that_separates_tracks(tmp_path):
    fleet = pl.concat([make_voyage(1), make_voyage(2, lat=56.0)]).rename({"mmsi": "Fartøy"})
    with pytest.raises(SeakenError) as error:
        read_csv(tmp_path, fleet)
    assert set(read_csv(tmp_path, fleet, columns=parse_hint(error)).reports["vessel_id"]) == {
        "1",
        "2",
    }


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_table_without_a_header_is_read_by_position(tmp_path, separator):
    text = VOYAGE.write_csv(include_header=False, separator=separator)
    with pytest.raises(SeakenError, match="no header") as error:
        read_csv(tmp_path, text)
    columns = parse_hint(error) | {"lat": "3", "lon": "4", "sog": "5", "cog": "6"}
    assert read_csv(tmp_path, text, columns=columns).reports.equals(read_ais(VOYAGE).reports)


def test_danish_table_without_a_header(tmp_path):
    row = "01/05/2024 06:00:00;Class A;219000001;55,5;12,5;Moored;0,0;0,1;90,0;66" + ";" * 12
    reports = read_csv(tmp_path, f"{row}\n{row}\n").reports
    assert [row[:8] for row in reports.rows()] == [
        (START, 219000001, 55.5, 12.5, 0.1, 90, 66, 5)
    ] * 2


@pytest.mark.parametrize(
    "eta",
    [
        {"eta": "5/16/2024 8:00"},
        {"eta": "16/05/2024 08:00:00"},
        {"eta": "5/16/24 8:00 AM"},
        {"eta": "2024-05-16T08:00:00Z"},
        {"eta": "05-16T08:00Z"},
        {"eta": "16/05 08:00"},
        {"eta": "16 May 2024 08:00"},
        {"eta": 1715846400},
        {"eta": "05160800"},
        {"eta": 5160800},
        {"eta": 5 << 16 | 16 << 11 | 8 << 6},
        {"ETA_month": 5, "ETA_day": 16, "ETA_hour": 8, "ETA_minute": 0},
    ],
    ids=str,
)
def test_eta_formats(eta):
    table = VOYAGE.with_columns(pl.lit(value).alias(name) for name, value in eta.items())
    assert read_ais(table).vessels["eta"].to_list() == ["05-16 08:00"]


def test_ambiguous_eta_takes_the_order_of_the_other_dates():
    table = VOYAGE.with_columns(time=pl.lit("5/31/2024 0:00"), eta=pl.lit("6/2/2024 8:00"))
    assert read_ais(table).vessels["eta"][0] == "06-02 08:00"


def test_milliseconds_column_is_added():
    times = read_ais(VOYAGE.with_columns(Millisecond=680)).reports["time"]
    assert times[0] == START + dt.timedelta(milliseconds=680)


def test_records_with_different_time_keys(tmp_path):
    text = (
        '{"mmsi":219000001,"timestamp":1714543200000,"name":"ALFA"}\n'
        '{"mmsi":219000001,"time":1714543200,"lon":20.3,"lat":60.0}\n'
    )
    batch = read_csv(tmp_path, text)
    assert batch.reports["time"].to_list() == [START]
    assert batch.vessels.select("name", "time").rows() == [("ALFA", START)]
    assert not batch.counts.rejected


def test_changes_of_draught_and_destination_are_kept():
    draughts = [5.0] * 4 + [9.0] * 4 + [5.0] * 4
    table = make_voyage(row_count=12).with_columns(draught=pl.Series(draughts))
    history = read_ais(table.sample(fraction=1, shuffle=True, seed=0)).voyage_history
    minutes = history.select(pl.col("time").dt.minute(), "draught_m").rows()
    assert minutes == [(0, 5), (3, 5), (4, 9), (7, 9), (8, 5), (11, 5)]


def write_dated_files(directory, dates):
    for index, date in enumerate(dates):
        VOYAGE.head(1).with_columns(time=pl.lit(f"{date} 06:00")).write_csv(
            directory / f"{index}.csv"
        )


def test_date_order_does_not_carry_over_to_an_unrelated_file(tmp_path):
    write_dated_files(tmp_path, ["13/05/2024", "01/02/2024"])
    with pytest.raises(SeakenError, match=r"1\.csv: 01/02/2024 06:00 could be"):
        read_ais(tmp_path)


@pytest.mark.parametrize(
    ("dates", "expected_days"),
    [
        (["13/05/2024", "05/14/2024"], [13, 14]),
        (["10/05/2024", "11/05/2024", "12/05/2024", "13/05/2024"], [10, 11, 12, 13]),
    ],
    ids=["own evidence", "consecutive days"],
)
def test_date_order_of_several_files(tmp_path, dates, expected_days):
    write_dated_files(tmp_path, dates)
    assert read_ais(tmp_path).reports["time"].to_list() == [
        START.replace(day=d) for d in expected_days
    ]


def test_abbreviation_in_brackets_names_the_field():
    table = VOYAGE.rename({"mmsi": "선박번호(MMSI)", "sog": "Fart [SOG]"})
    assert read_ais(table).reports.equals(read_ais(VOYAGE).reports)


def test_a_table_of_static_data_gives_the_ship_types(tmp_path):
    VOYAGE.write_csv(tmp_path / "positions.csv")
    (tmp_path / "ships.csv").write_text("MMSI,Flag,Type\n219000001,DK,Tanker\n")
    assert read_ais(tmp_path, ship_type=["tanker"]).reports.height == 3


def test_unrecognized_positions_do_not_make_a_static_table(tmp_path):
    with pytest.raises(SeakenError, match="no lat column"):
        read_csv(tmp_path, "MMSI,Name,Tid,Bredde,Lengde\n219000001,A,2024-05-01,55.1234,12.1234\n")


def test_cells_of_the_first_row_are_not_taken_for_positions(tmp_path):
    row = "2024-05-01 06:00:00,219000001,55.2,12.1,1,2,3,4\n"
    columns = {"time": "1", "mmsi": "2", "lat": "3", "lon": "4"}
    assert read_csv(tmp_path, row * 2, columns=columns).reports["lat"].to_list() == [55.2] * 2
    numbered = {name: str(int(position) - 1) for name, position in columns.items()}
    assert read_csv(tmp_path, "0,1,2,3,4,5,6,7\n" + row, columns=numbered).reports["lat"][0] == 55.2
