import datetime as dt
import json
import subprocess
import sys
import zipfile

import geopandas
import polars as pl
import pytest
import shapely

from seaken.errors import SeakenError
from seaken.tabular.read import read_table
from seaken.tabular.write import check_table_path, write_table

NAMES = ["=1+1", "+1", "-A", "@SUM(A1)", "'=quoted", "'; --", "<script>", 'A "B", C']


def test_formulas_are_escaped_and_round_trip(tmp_path):
    table = pl.DataFrame({"name": NAMES, "lon": -1.5})
    write_table(table, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines()[1:3] == ["'=1+1,-1.5", "'+1,-1.5"]
    assert read_table(tmp_path / "a.csv", ["name"]).equals(table)


def test_times_are_iso_in_utc(capsys):
    time = pl.Series("time", [dt.datetime(2024, 5, 1, 8)]).dt.replace_time_zone("Europe/Paris")
    write_table([time.to_frame().clear(), time.to_frame(), time.to_frame().clear()])
    assert capsys.readouterr().out == "time\n2024-05-01T06:00:00Z\n"


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "geojson", "parquet"])
def test_batches_are_concatenated(suffix, tmp_path):
    table = pl.DataFrame({"lat": [1.5, None, 3.5], "lon": [4.5, 5.5, 6.5], "name": NAMES[:3]})
    write_table(iter([table[:0], table[:1], table[:0], table[1:]]), tmp_path / f"a.{suffix}")
    assert read_table(tmp_path / f"a.{suffix}", table.columns).select(table.columns).equals(table)


def test_geojson_points_have_longitude_first(tmp_path):
    write_table(pl.DataFrame({"lat": [55.0, None], "lon": [12.0, 1.0]}), tmp_path / "a.geojson")
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert [f["geometry"] for f in features] == [{"type": "Point", "coordinates": [12, 55]}, None]


def test_failed_write_preserves_existing_file(tmp_path):
    def iter_batches():
        yield from [pl.DataFrame({"a": [1]})] * 3
        raise SeakenError("bad input")

    (tmp_path / "a.parquet").write_text("old")
    with pytest.raises(SeakenError, match="bad input"):
        write_table(iter_batches(), tmp_path / "a.parquet")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_unknown_suffix_raises():
    with pytest.raises(SeakenError, match=r"End the name in \.parquet, \.csv"):
        check_table_path("out.docx")


def test_broken_pipe_exits_without_error():
    script = (
        "import polars as pl; from seaken.tabular.write import write_table;"
        "write_table(pl.select(a=pl.int_range(500_000)))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("suffix", ["geoparquet", "gpkg", "geojson"])
def test_spatial_formats_get_points_and_keep_text(suffix, tmp_path):
    table = pl.DataFrame({"lat": [1.5, None], "lon": [4.5, 5.5], "name": ["007", "=1"], "fid": 3})
    path = tmp_path / f"a.{suffix}"
    write_table(iter([table[:1], table[1:]]), path)
    frame = (geopandas.read_parquet if suffix == "geoparquet" else geopandas.read_file)(path)
    assert frame.geometry.tolist() == [shapely.Point(4.5, 1.5), None]
    assert (frame["name"].tolist(), frame.crs.is_geographic) == (["007", "=1"], True)


def test_geopandas_frame_is_written_in_degrees(tmp_path):
    line = shapely.LineString([(10, 50), (11, 51)])
    frame = geopandas.GeoDataFrame({"name": ["a"]}, geometry=[line], crs=4326).to_crs(3857)
    write_table(frame, tmp_path / "a.parquet")
    write_table(frame, tmp_path / "a.csv")
    assert geopandas.read_parquet(tmp_path / "a.parquet").geometry[0].equals_exact(line, 1e-9)
    assert "LINESTRING" in (tmp_path / "a.csv").read_text()


def test_pandas_frame_is_written(capsys):
    write_table(pl.DataFrame({"mmsi": [1], "name": ["A"]}).to_pandas())
    assert capsys.readouterr().out == "mmsi,name\n1,A\n"


def test_xlsx_text_stays_text(tmp_path):
    names = [*NAMES, "{=1+1}", "007", "http://example.org", "<r><t>x</t></r>"]
    time = dt.datetime(2024, 5, 1, 8)
    table = pl.DataFrame({"name": names, "time": time, "sog": float("nan"), "track": 2**60})
    write_table(table, tmp_path / "a.xlsx")
    written = pl.read_excel(tmp_path / "a.xlsx")
    assert written["name"].to_list() == names
    assert written.row(0)[1:] == (time, None, str(2**60))
    with zipfile.ZipFile(tmp_path / "a.xlsx") as archive:
        assert b"</f>" not in archive.read("xl/worksheets/sheet1.xml")


def test_xlsx_row_limit_is_refused(tmp_path):
    with pytest.raises(SeakenError, match="1,048,575 rows"):
        write_table(pl.select(a=pl.int_range(1_048_576)), tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())
