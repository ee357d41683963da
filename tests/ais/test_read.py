import datetime as dt
import gzip
import json

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from seaken.ais.read import read_source
from seaken.ais.schema import REPORTS, VESSELS, Batch, conform_to_schema, merge_vessels
from seaken.errors import SeakenError
from seaken.tabular import chunks, records
from seaken.tabular.write import write_table

HEADER = "mmsi,time,name,lat,lon,sog\n"
ROWS = [f"21900000{n},2024-05-13T06:0{n}:00,SHIP {n},55.{n},-12.5,{n}.5\n" for n in range(1, 5)]
PLAIN = HEADER + "".join(ROWS)
TIME = dt.datetime(2024, 5, 13, 6, tzinfo=dt.UTC)


def read_batch(source, **options):
    batch = Batch.join(list(read_source(source, **options)))
    assert batch.counts.read == batch.counts.kept.total() + batch.counts.rejected.total()
    return batch


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "trips.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_batch(tmp_path / "trips.csv", **options)

    return read_text


def to_json(**options):
    return pl.read_csv(PLAIN.encode()).to_pandas().to_json(**options)


FILE_VARIANTS = {
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "decimal commas": "sep=;\n" + PLAIN.replace(",", ";").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "padded": PLAIN.replace(",", " , "),
    "title": "Trips, by time\n\n" + PLAIN.upper() + "\n,,,,,\nTotal,4\n",
    "joined": HEADER + "".join(ROWS[:2]) + HEADER + "".join(ROWS[2:]),
    "trailing commas": HEADER + "".join(ROWS).replace("\n", ",,\n"),
    "unbalanced quotes": PLAIN.replace("SHIP 1", '"SHIP 1').replace("SHIP 3", 'SHIP 3"'),
    "line break": PLAIN.replace("SHIP 2", '"SHIP\n2"'),
    "latin-1": PLAIN.replace("SHIP 2", "SØ").encode("latin-1"),
    "invalid row with zlib magic": HEADER + "x^\n" + "".join(ROWS),
    "units": PLAIN.replace(".5\n", ".5 kn\n"),
    "full-width digits": PLAIN.replace("55.", "\uff15\uff15\uff0e"),
    "spaces": "Trips\n" + PLAIN.replace("SHIP ", "").replace(",", " "),
    "a thousand columns": PLAIN.replace("sog", "sog" + ",x" * 1000),
    "no last newline": PLAIN.rstrip(),
    "json": to_json(orient="records", indent=2),
    "json lines": to_json(orient="records", lines=True) + "\nnot json\n",
    "json columns": to_json(),
    "json split": to_json(orient="split"),
    "json envelope": '{"time": 1, "data": ' + to_json(orient="records") + "}",
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_format_variants(variant, read):
    assert read(FILE_VARIANTS[variant]).reports.equals(read(PLAIN).reports)


def test_output_is_independent_of_chunk_size(read, monkeypatch):
    text = PLAIN + "junk\n" + "".join(ROWS)
    expected = read(text, keep_rejected=True)
    for size in (40, 130):
        monkeypatch.setattr(chunks, "CHUNK_BYTES", size)
        batch = read(text, keep_rejected=True)
        assert batch.reports.equals(expected.reports)
        assert batch.rejected.rows() == [(6, "no MMSI", "junk")]


def test_rejection_reasons(read):
    rows = {
        "2.19E+08,2024-05-13,A,55,12,1": "no MMSI",
        "219000001,2024-05-13,A,91,181,1": "no position",
        "219000001,noon,A,55,12,1": "unreadable time",
        "219000001,2024-05-13,A,5,55,12,1": "more cells than the header",
        "": "empty row",
        HEADER.strip(): "repeated header",
        "219000001,2024-05-13,A,55,1": "line cut short",
    }
    batch = read(PLAIN + "\n".join(rows), keep_rejected=True)
    assert batch.reports.height == 4
    assert batch.rejected.rows() == [
        (n, reason, row) for n, (row, reason) in enumerate(rows.items(), 6)
    ]


def test_long_row_is_detected_despite_short_row(read):
    batch = read(PLAIN.replace("SHIP 1", "SHIP,1").replace(",2.5", ""))
    assert batch.counts.rejected == {"more cells than the header": 1}


@pytest.mark.parametrize(("mmsi", "kept"), [("2.19001e+08", 3), ("2.19e+08", 4)])
def test_rounded_mmsi_is_rejected(read, mmsi, kept):
    assert read(PLAIN.replace("219000001", mmsi)).reports.height == kept


def test_spreadsheet_formatted_static_data(read):
    header = "mmsi;time;lat;lon;name;imo;ship_type;length\n"
    row = "219.000.001;2024-05-13;55;12;A\xa0B;9.000.001;1.004;120,5 m\n"
    assert read(header + row).vessels.row(0)[:6] == (219000001, "A B", 9000001, None, 70, 120.5)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(1, 202.1), (2, 359.9), (3, 10), (4, 181), (5, 203)], [-157.9, -0.1, 10, -157]),
        (
            [(1, 179)] * 4 + [(1, 180.1), (1, 180.2), (1, 180.3)],
            [179] * 4 + [-179.9, -179.8, -179.7],
        ),
        ([(1, 12), (1, 200), (1, 12.1), (2, 190), (2, 13)], [12, 12.1, 13]),
        ([(1, -12), (2, 200), (3, 201)], [-12]),
    ],
    ids=["most rows", "one track", "corrupt messages", "negative longitude"],
)
def test_0_to_360_longitude_detection(read, rows, expected):
    text = "".join(f"21900000{ship},2024-05-13,55,{lon}\n" for ship, lon in rows)
    assert read("mmsi,time,lat,lon\n" + text).reports["lon"].to_list() == expected


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (PLAIN.replace("55.1,", "55100000,"), "lat 55100000, lon -12.5 is out of range"),
        (PLAIN.replace("time", "time_local"), "zone"),
        ("mmsi,date,clock,lat,lon\n219000001,2024-05-13,6:00,55,12\n", "no time of day"),
    ],
    ids=["position", "zone", "date"],
)
def test_warnings(read, caplog, text, warning):
    read(text)
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("header", "zone", "hour"),
    [
        ("Time (UTC+2)", "UTC", 4),
        ("Time [GMT-03:00]", "Europe/Paris", 9),
        ("Time (CET)", "UTC", 5),
        ("Time (CET)", "Europe/Paris", 4),
    ],
)
def test_timezone_in_header(read, header, zone, hour):
    assert read(PLAIN.replace("time", header), timezone=zone).reports["time"][0].hour == hour


@pytest.mark.parametrize("indent", [None, 1])
def test_chunked_json_matches_csv(read, monkeypatch, indent):
    monkeypatch.setattr(records, "MAX_LINE_BYTES", 400)
    rows = pl.read_csv(PLAIN.encode()).to_dicts() * 20
    for number, row in enumerate(rows):
        row["name"] = 'Ø"},{\\'
        row["more"] = {"a": {"b": {"c": {"d": [{}]}}}} if number == 30 else {"a": [{}, {}]}
    batch = read(json.dumps({"data": rows, "n": {}}, indent=indent, ensure_ascii=False))
    assert batch.reports.equals(pl.concat([read(PLAIN).reports] * 20))
    assert set(batch.vessels["name"]) == {'Ø"},{\\'}


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("Lat (S),Lon (°W)", "33.5,70.5"),
        ("Lat (N/S),Lon (W)", "-33.5,-70.5"),
        ("lat,NS,lon,EW", "33.5,S,70.5,w"),
        ("lat,lon", "33\udcb030'S,70\udcb030'W"),
    ],
    ids=["in the header", "also signed", "in columns", "latin-1"],
)
def test_south_and_west(read, names, cells):
    text = f"mmsi,time,{names}\n219000001,2024-05-13,{cells}\n".encode(errors="surrogateescape")
    assert read(text).reports.select("lat", "lon").rows() == [(-33.5, -70.5)]


def test_undeclared_tenths_of_a_knot_raise(read):
    text = PLAIN.replace(".5\n", "05\n")
    with pytest.raises(SeakenError, match=r"too high for knots.* sog_x10=sog"):
        read(text)
    assert read(text, columns={"sog_x10": "sog"}).reports["sog"][0] == 10.5
    assert read(text, columns={"sog_kn": "sog"}).reports["sog"][0] is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("".join(f'"{line}"\n' for line in PLAIN.splitlines()), "quoted as one cell"),
        (PLAIN.replace(",", "   "), "lined up with spaces"),
        (bytes(range(2, 256)), "neither text nor Parquet"),
    ],
    ids=["quoted", "aligned", "binary"],
)
def test_unsplittable_file_error_names_cause(read, text, cause):
    with pytest.raises(SeakenError, match=cause):
        read(text)


def test_unsupported_dtype_raises():
    with pytest.raises(SeakenError, match="not text, numbers or times"):
        read_batch(pl.read_csv(PLAIN.encode()).with_columns(time=dt.timedelta(1)))


def test_store_in_directory_is_skipped(read, tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "seaken-store.json").write_text("{}")
    (tmp_path / "store" / "copy.csv").write_text(PLAIN)
    assert read(PLAIN).reports.equals(read_batch(tmp_path).reports)


def test_gps_time_resets_between_logs(tmp_path):
    from tests.ais.nmea.builders import append_checksum, build_sentence, encode_position

    (tmp_path / "a").write_text(
        f"${append_checksum('GPZDA,060000,13,05,2024,,')}\n{build_sentence(encode_position())}"
    )
    (tmp_path / "b").write_text(build_sentence(encode_position()) + "\n")
    decoded, _ = read_source(tmp_path)
    assert decoded.reports["time"].to_list() == [TIME, None]


def test_unparsable_cell_is_logged(read, caplog):
    assert read(PLAIN.replace(",1.5", ",fast")).reports["sog"].to_list() == [None, 2.5, 3.5, 4.5]
    assert "trips.csv: cannot read 'fast' as sog" in caplog.text


def test_truncated_archive_raises(read):
    with pytest.raises(SeakenError, match="truncated or corrupt"):
        read(gzip.compress((HEADER + "".join(ROWS) * 2000).encode())[:-20])


def test_conflicting_second_header_raises(read):
    with pytest.raises(SeakenError, match="line 6 is a second header"):
        read(PLAIN + PLAIN.replace("lat,lon", "lon,lat"))


def test_not_available_is_null(read):
    header = "mmsi,time,lat,lon,sog,cog,heading,status,msg_type\n"
    rows = "219000001,,1,1,102.3,360,511,99,1\n219000001,,1,1,63,511,,,27\n"
    values = read(header + rows).reports.select("time", "sog", "cog", "heading", "status")
    assert values.rows() == [(None,) * 5] * 2


def test_sender_classification(read):
    senders = [(219000001, 3), (219000002, 18), (219000003, 5), (219000004, 4), (219000005, 8)]
    senders += [(219000006, ""), (992190001, ""), (111219001, "")]
    rows = "".join(f"{mmsi},2024-05-13,55,12,{kind}\n" for mmsi, kind in senders)
    batch = read("mmsi,time,lat,lon,message_type\n" + rows)
    assert batch.reports["transceiver"].to_list() == ["A", "B", None]
    assert batch.others["kind"].to_list() == ["base_station", "aid_to_navigation", "aircraft"]
    assert (batch.counts.kept["vessel details"], batch.counts.rejected.total()) == (1, 1)


def test_static_data_in_single_row_is_kept(read):
    rows = ["219000001,2024-05-13,,55,12,1\n"] * 9
    rows[4] = rows[4].replace(",,", ",ALFA,")
    assert read(HEADER + "".join(rows)).vessels["name"].to_list() == ["ALFA"]


def test_columns_by_name(read):
    text = "mmsi,lat,lon,fart_kmh,seen\n219000001,55,12,18.52,01/02/2024\n"
    with pytest.raises(SeakenError, match=r"no time column among: .* --column time=seen$"):
        read(text)
    with pytest.raises(SeakenError, match="--column date_order=dmy"):
        read(text, columns={"time": "seen"})
    with pytest.raises(SeakenError, match="sog=speed: no such column"):
        read(text, columns={"time": "seen", "sog": "speed"})
    with pytest.raises(SeakenError, match="field name comes first"):
        read(text, columns={"seen": "time"})
    reports = read(text, columns={"time": "Seen", "sog": "fart_kmh", "date_order": "mdy"}).reports
    assert (reports["time"][0].month, reports["sog"][0]) == (1, 10)


def test_utc_column_name_overrides_timezone(read):
    assert read(PLAIN, timezone="Europe/Paris").reports["time"][0].hour == 4
    in_utc = read(PLAIN.replace("time", "time_utc"), timezone="Europe/Paris")
    assert in_utc.reports["time"][0].hour == 6


def test_frames(read):
    expected = read(PLAIN).reports
    frame = pl.read_csv(PLAIN.encode(), try_parse_dates=True)
    pandas = frame.to_pandas().astype({"mmsi": "category", "sog": object}).set_index("time")
    for source in (frame, frame.lazy(), pandas):
        assert read_batch(source).reports.equals(expected)


def test_directory_is_merged_and_unsupported_files_logged(tmp_path, caplog):
    for number in range(40):
        (tmp_path / f"{number:02}.csv").write_text(PLAIN.rstrip())
    (tmp_path / "README.md").write_text("Trips of May.\n")
    (tmp_path / "z.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    assert len(list(read_source(tmp_path))) == 2
    counts = read_batch(tmp_path).counts
    assert (counts.kept.total(), counts.rejected) == (160, {"files that hold no AIS": 2})
    assert "README.md: no mmsi column" in caplog.text


def test_directory_with_logs_and_tables(read, tmp_path):
    from seaken.ais.nmea.encode import encode_log

    reports = read(PLAIN).reports
    for number in range(3):
        (tmp_path / f"{number}.log").write_bytes(encode_log(reports).rstrip())
    assert read_batch(tmp_path).reports["time"].to_list() == reports["time"].to_list() * 4


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "geojson", "parquet"])
@pytest.mark.parametrize("times", [[None, None], [None, TIME.replace(microsecond=7)]])
def test_output_round_trips(suffix, times, tmp_path):
    common = {"time": times, "mmsi": [2190001, 219000001]}
    positions = {"lat": [-33.123456789, 78.0], "lon": [180.0, -1e-05], "sog": [102.2, None]}
    flags = {"repeated": [True, False], "own_ship": [False, True], "station": ["007", "=1"]}
    kinds = {"message_type": [None, 27], "status": [15, None], "heading": [0, None]}
    reports = conform_to_schema(pl.DataFrame(common | positions | flags | kinds), REPORTS)
    static_data = {"name": ["-A", "NONE"], "eta": ["05-01", "05-01 06:00"], "imo": [None, 9000001]}
    vessels = conform_to_schema(pl.DataFrame(common | static_data), VESSELS)
    write_table(reports, tmp_path / f"reports.{suffix}")
    write_table(vessels, tmp_path / f"vessels.{suffix}")
    batch = read_batch(tmp_path)
    assert batch.reports.equals(reports)
    assert merge_vessels([batch.vessels]).equals(vessels)


MUTATIONS = st.sampled_from([*"\",;\n\r\0 '{}[]:-.9é", "", "nan", "1e999", "mmsi", "null", "x^"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(
        [PLAIN, FILE_VARIANTS["json"], FILE_VARIANTS["json lines"], json.dumps({"a": [1]})]
    ),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 9), MUTATIONS), max_size=5),
)
def test_corrupt_input_is_counted_or_raises(read, text, edits):
    for pos, length, mutation in edits:
        text = text[:pos] + mutation + text[pos + length :]
    try:
        reports = read(text, keep_rejected=True).reports
    except SeakenError:
        return
    assert reports.schema == REPORTS
    assert reports.select("mmsi", "lat", "lon").null_count().row(0) == (0, 0, 0)


def test_date_order_carries_over_only_between_logs_of_consecutive_days(tmp_path):
    from tests.ais.nmea.builders import build_sentence, encode_position

    def write_log(name, date):
        (tmp_path / name).write_text(f"{date} 06:00:00 {build_sentence(encode_position())}\n")

    write_log("a", "12/05/2024")
    write_log("b", "13/05/2024")
    assert read_batch(tmp_path).reports["time"].to_list() == [TIME.replace(day=12), TIME]
    write_log("c", "01/02/2024")
    with pytest.raises(SeakenError, match=r"/c: .*could be day/month or month/day"):
        read_batch(tmp_path)
