import bz2
import lzma
import zipfile

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seaken.errors import SeakenError
from seaken.pipelines.io.ais_reader import read_ais
from tests.ais.tables.voyages import make_voyage, read_csv

VOYAGE = make_voyage(row_count=3).with_columns(pl.col("time").dt.replace_time_zone(None))
EXPECTED = read_ais(VOYAGE).reports


def write_layer(path, crs="EPSG:4326", **options):
    import geopandas

    table = VOYAGE.rename({"time": "BaseDateTime", "sog": "speed_over_ground"}).to_pandas()
    points = geopandas.points_from_xy(table.pop("lon"), table.pop("lat"), z=[0] * 3)
    layer = geopandas.GeoDataFrame(table, geometry=points, crs=4326).to_crs(crs)
    layer.to_file(path, **options)
    return layer


@pytest.mark.parametrize(
    "compress", [bz2.compress, lzma.compress, lambda data: bytes(200_000) + data]
)
def test_bzip2_xz_and_leading_nul_bytes(tmp_path, compress):
    (tmp_path / "a").write_bytes(compress(VOYAGE.write_csv().encode()))
    assert read_ais(tmp_path / "a").reports.equals(EXPECTED)


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress])
def test_truncated_bzip2_and_xz_raise(tmp_path, compress):
    (tmp_path / "a").write_bytes(compress(VOYAGE.write_csv().encode())[:-20])
    with pytest.raises(SeakenError, match="truncated or corrupt"):
        read_ais(tmp_path / "a")


def test_log_after_copytruncate(tmp_path):
    from seaken.ais.nmea.encode import encode_log

    (tmp_path / "a").write_bytes(bytes(200_000) + encode_log(EXPECTED))
    assert read_ais(tmp_path / "a").reports["time"].equals(EXPECTED["time"])


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["a.gpkg", "a.shp"])
@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:25833"])
def test_point_layers_alone_in_a_directory_and_zipped(tmp_path, name, crs):
    (directory := tmp_path / "layers").mkdir()
    layer = write_layer(directory / name, crs)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for path in directory.iterdir():
            archive.write(path, f"data/{path.name}")
    for source in (directory / name, directory, tmp_path / "a.zip", layer):
        batch = read_ais(source)
        assert_frame_equal(batch.reports, EXPECTED, abs_tol=1e-7)
        assert not batch.counts.rejected


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_damaged_layers_raise(tmp_path):
    write_layer(tmp_path / "a.gpkg")
    write_layer(tmp_path / "a.shp")
    (tmp_path / "a.gpkg").write_bytes((tmp_path / "a.gpkg").read_bytes()[:5000])
    (tmp_path / "a.dbf").write_bytes((tmp_path / "a.dbf").read_bytes()[:-100])
    for name in ("a.gpkg", "a.shp"):
        with pytest.raises(SeakenError, match="truncated or corrupt"):
            read_ais(tmp_path / name)
    (tmp_path / "a.dbf").unlink()
    with pytest.raises(SeakenError, match=r"\.dbf file is missing"):
        read_ais(tmp_path / "a.shp")


def test_workbook_with_titles_notes_and_two_sheets(tmp_path, caplog):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet("notes").write("A1", "Exported in May")
        VOYAGE.head(1).write_excel(workbook, "first", position="B3")
        split = VOYAGE.tail(2).with_columns(pl.col("time").dt.time(), date=pl.col("time").dt.date())
        split.write_excel(workbook, "second")
    assert read_ais(tmp_path / "a.xlsx").reports.equals(EXPECTED)
    assert "a.xlsx/notes" in caplog.text


def test_sheet_with_a_distant_cell_is_refused(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, "mmsi")
        sheet.write(1_000_000, 1000, "x")
    with pytest.raises(SeakenError, match="a sheet has over"):
        read_ais(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("document", "record"),
    [
        ("{}", '<v MMSI="{mmsi}" TIME="{time}" LAT="{lat}" LON="{lon}" SOG="{sog}" COG="{cog}"/>'),
        (
            '<?xml version="1.0"?>\n<all xmlns="urn:a"><info><time>1</time></info>{}</all>',
            "<v><mmsi>{mmsi}</mmsi><at><lat>{lat}</lat><lon>{lon}</lon></at><time>{time}</time>"
            "<sog>{sog}</sog><cog>{cog}</cog></v>",
        ),
        (
            '<track mmsi="219000001">{}</track>',
            '<p time="{time}" lat="{lat}" lon="{lon}" sog="{sog}" cog="{cog}"/>',
        ),
    ],
    ids=["no root", "child elements", "inherited attribute"],
)
def test_xml_records(tmp_path, document, record):
    text = document.format("".join(record.format(**row) for row in VOYAGE.to_dicts()))
    assert read_csv(tmp_path, text).reports.equals(EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<all><v mmsi="1" lat="1" lon="1" time="1"/><v', "XML is truncated or malformed"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "XML is truncated or malformed"),
        ("<a>" * 100 + "</a>" * 100, "nested over"),
        ('<v mmsi="1" lat="1" lon="1" seen="2024-05-01"/>', "--column time=seen"),
        ("<a/>", "this is XML"),
    ],
)
def test_xml_errors(tmp_path, text, message):
    with pytest.raises(SeakenError, match=message):
        read_csv(tmp_path, text)
