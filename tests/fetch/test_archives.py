import io
import zipfile

import pytest

from seaken.errors import SeakenError
from seaken.pipelines.fetch import fetch_denmark, fetch_noaa
from seaken.pipelines.io.ais_reader import read_ais
from seaken.tabular.decompression import zstd

NOAA = (
    "mmsi,base_date_time,longitude,latitude,sog,cog,heading,vessel_name,imo,call_sign,"
    "vessel_type,status,length,width,draft,cargo,transceiver\n"
    "367000001,2024-01-01 00:00:00,-94.5,29.25,10.0,90.0,90,ONE,,,70,0,100,20,5.0,70,A\n"
)
LEGACY = "MMSI,BaseDateTime,LAT,LON,SOG,COG\n367000002,2024-01-02T00:00:00,29.5,-94.25,1.0,9.0\n"
DANISH = (
    "# Timestamp,Type of mobile,MMSI,Latitude,Longitude,Navigational status,ROT,SOG,COG,Heading\n"
    "02/03/2023 00:00:00,Class A,219000001,55.5,11.0,Moored,0.0,0.0,10.0,10\n"
)


def make_zip(text):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("day.csv", text)
    return data.getvalue()


def test_noaa_falls_back_to_the_legacy_zip_and_both_can_be_read(server, out, cli):
    server.files["/csv2024/ais-2024-01-01.csv.zst"] = zstd.compress(NOAA.encode())
    server.files["/2024/AIS_2024_01_02.zip"] = make_zip(LEGACY)
    command = "fetch", "noaa", "--start", "2024-01-01", "--end", "2024-01-03", "--url", server.url
    run = cli(*command, "--out", out)
    assert (run.code, run.out) == (0, "")
    assert "fetched" in run.err
    reports = read_ais(out).reports.sort("time")
    assert reports.select("mmsi", "lat").rows() == [(367000001, 29.25), (367000002, 29.5)]
    server.requests.clear()
    assert cli(*command, "--out", out).code == 0
    assert not server.requests


def test_missing_days_are_reported_after_the_rest_are_fetched(server, out):
    server.files["/csv2025/ais-2025-01-02.csv.zst"] = zstd.compress(NOAA.encode())
    with pytest.raises(SeakenError, match="no file for 2025-01-01, 2025-01-03"):
        fetch_noaa(out, "2025-01-01", "2025-01-03T06:00", url=server.url)
    assert [file.name for file in out.iterdir()] == ["ais-2025-01-02.csv.zst"]


@pytest.mark.parametrize(
    "path", ["/aisdk-2023-03-02.zip", "/2023/aisdk-2023-03-02.zip", "/2023/aisdk-2023-03.zip"]
)
def test_danish_day_is_found_at_each_archive_path(server, out, path):
    server.files[path] = make_zip(DANISH)
    [file] = fetch_denmark(out, "2023-03-02", url=server.url + "/")
    assert f"{read_ais(file).reports['time'].item():%F}" == "2023-03-02"


@pytest.mark.parametrize(
    ("day", "path"),
    [("2024-02-10", "/2024/aisdk-2024-02.zip"), ("2017-04-10", "/2017/all_sources_2017-04.zip")],
)
def test_irregular_danish_months_are_found(server, out, day, path):
    server.files[path] = make_zip(DANISH)
    assert fetch_denmark(out, day, url=server.url) == [out / path[6:]]


def test_an_unknown_danish_name_is_found_in_the_listing(server, out):
    keys = "2012/dk_2012_04.zip", "2012/dk_2012_05.zip"
    server.files["/"] = "".join(f"<Contents><Key>{key}</Key></Contents>" for key in keys).encode()
    server.files |= {f"/{key}": make_zip(DANISH) for key in keys}
    assert fetch_denmark(out, "2012-05-04", url=server.url) == [out / "dk_2012_05.zip"]


def test_a_danish_month_is_fetched_once(server, out):
    server.files["/2023/aisdk-2023-03.zip"] = make_zip(DANISH)
    assert len(fetch_denmark(out, "2023-03-01", "2023-04-01", url=server.url)) == 1
    assert server.list_requests().count("/2023/aisdk-2023-03.zip") == 1


@pytest.mark.parametrize(("end", "cause"), [("2024-01-01", "not after"), ("2044-01-01", "limit")])
def test_empty_or_oversized_period_is_rejected(server, out, end, cause):
    with pytest.raises(SeakenError, match=cause):
        fetch_noaa(out, "2024-01-01", end, url=server.url)
