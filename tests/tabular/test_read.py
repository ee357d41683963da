import pandas as pd
import polars as pl
import pytest

from seaken.errors import SeakenError
from seaken.tabular import decompression
from seaken.tabular.read import read_table


def test_spreadsheet_csv_export_is_parsed(tmp_path):
    text = "\ufeffMy antenna;;\r\n\r\nBearing (deg);GAIN_DBI;Used\r\n0;2,5;TRUE\r\n;;\r\n90;-1;\r\n"
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    table = read_table(tmp_path / "a.csv", ["bearing_deg", "gain_dbi"])
    assert table.columns == ["bearing_deg", "gain_dbi", "Used"]
    assert table.rows() == [(0, 2.5, True), (90, -1.0, None)]


def test_grouped_numbers_are_parsed_and_rounded_numbers_remain_text(tmp_path):
    (tmp_path / "a.csv").write_text("a;b\n219 000 001;2,19E+08\n")
    assert read_table(tmp_path / "a.csv").rows() == [(219000001, "2,19E+08")]


def test_decompression_limit_applies_to_parquet(tmp_path, monkeypatch):
    monkeypatch.setattr(decompression, "BASE_LIMIT_BYTES", 1000)
    pl.select(mmsi=pl.repeat(1, 600_000)).write_parquet(tmp_path / "a")
    with pytest.raises(SeakenError, match="decompresses to over 200 times"):
        read_table(tmp_path / "a")


def test_a_pandas_index_is_a_column():
    frame = pd.DataFrame({"MMSI": [1, 2], "behavior": ["moored", None]}).set_index("MMSI")
    assert read_table(frame, ["mmsi"]).rows() == [(1, "moored"), (2, None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"mmsi,seen\n1,2\n", "no time column among: mmsi, seen"),
        (b"mmsi,time\n1,2\n1,2,3\n", "line 3: more cells than the header"),
        ("mmsi,time\n".encode("utf-16"), "UTF-16 text. Save it as UTF-8"),
        (b"\xd0\xcf\x11\xe0", "not a spreadsheet, or is corrupt"),
        (b"<!DOCTYPE html>", "a web page"),
        (b'// export\n{"mmsi": 1}\n', "JSON below a comment"),
        (b"mmsi,time" + b",x" * 2000, "over 2,000 columns"),
        (b"".join(b'{"%d": 1}\n' % n for n in range(2001)), "over 2,000 columns"),
        (b"PAR1 and no more", "Parquet file is truncated or corrupt"),
        (b'[{"mmsi": 1, "time": 2}, {"mmsi": 1, "ti', "record 2 is truncated"),
        (b"mmsi,time\n" + b"1" * 1_100_000 + b"\n1,2\n", "a line is over 1 MB long"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_error_message_names_the_cause(content, message, tmp_path):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(SeakenError, match=message):
        read_table(tmp_path / "a.csv", ["mmsi", "time"])
