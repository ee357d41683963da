"""Provider layouts, tested on real files where available and on synthetic rows."""

import datetime as dt
import json
import struct

import polars as pl
import pytest

from seaken.ais.read import read_source
from seaken.ais.schema import Batch, merge_vessels

TIME = dt.datetime(2024, 5, 1, 6, tzinfo=dt.UTC)
REPORT = (TIME, 219000001, 55.5, -12.25, 10.5, 300.0)
HUB = "MMSI,TSTAMP,LATITUDE,LONGITUDE,COG,SOG,HEADING,NAVSTAT,IMO,NAME,CALLSIGN,TYPE,A,B,C,D,DRAUGHT,DEST,ETA"  # noqa: E501
HUB_ROW = "219000001,2024-05-01 06:00:00 GMT,55.5,-12.25,300,10.5,511,0,0,ALFA,OX1,70,80,20,5,6,4.5,OSLO,05-02 07:30"  # noqa: E501
HUB_RAW = [219000001, "1714543200", 33300000, -7350000, 3000, 105, 511, 0, 0, "ALFA", "OX1", 70]
SYNTHETIC = {
    "noaa": "mmsi,base_date_time,longitude,latitude,sog,cog,heading,vessel_name,transceiver\n"
    "219000001,2024-05-01 06:00:00,-12.25,55.5,10.5,300,,ALFA,A\n",
    "noaa overflow": "MMSI,BaseDateTime,LAT,LON,SOG,COG\n"
    "219000001,2024-05-01T06:00:00,55.5,-12.25,10.5,-109.6\n",
    "denmark": "# Timestamp,Type of mobile,MMSI,Latitude,Longitude,SOG,COG\n"
    "01/05/2024 06:00:00,Class A,219000001,55.5,-12.25,10.5,300\n",
    "aishub": f"{HUB}\n{HUB_ROW}\n",
    "aishub raw units": json.dumps(
        [{"ERROR": False}, [dict(zip(HUB.split(","), HUB_RAW, strict=False), DEST="")]]
    ),
    "marinetraffic": "MMSI,IMO,SHIP_ID,LAT,LON,SPEED,HEADING,COURSE,STATUS,TIMESTAMP\n"
    "219000001,0,7,55.5,-12.25,105,511,300,0,2024-05-01T06:00:00\n",
    "tenths": "MMSI,SPEED (KNOTSx10),LON,LAT,COURSE,TIMESTAMP (UTC)\n"
    "219000001,105,-12.25,55.5,300,2024-05-01 06:00\n",
    "km/h": "mmsi,lat,lon,Speed (km/h),course,Date,Time\n"
    "219000001,55°30'N,12.25 W,19.446,300,2024-05-01,6:00\n",
    "spire": "created_at,timestamp,msg_type,mmsi,nmea,position,speed,course\n"
    '2025-01-01,2024-05-01 06:00:00 UTC,1,219000001,"!AIVDM,1,1,,A,0,0*00",POINT(-12.25 55.5),'
    "10.5,300\n",
    "exactearth": "MMSI,Message_ID,Repeat_indicator,Time,SOG,Longitude,Latitude,COG\n"
    "219000001,1,0,20240501_060000,10.5,-12.25,55.5,300\n",
    "exactearth vessels": "mmsi,vessel_class,longitude,latitude,sog,cog,ts_pos_utc,dt_pos_utc\n"
    "219000001,B,-12.25,55.5,10.5,300,20240501060000,2024-05-01 06:00:00\n",
    "libais": '{"id":1,"mmsi":219000001,"sog":10.5,"x":-12.25,"y":55.5,"cog":300,"timestamp":0,'
    '"tagblock_timestamp":1714543200}\n',
    "fishing watch": "ssvid,timestamp,lat,lon,speed_knots,course\n"
    "219000001.0,1714543200.0,55.5,-12.25,10.5,300\n",
    "gpsd": '{"class":"AIS","type":1,"repeat":0,"mmsi":219000001,"scaled":true,"speed":10.5,'
    '"lon":-12.25,"lat":55.5,"course":300.0,"time":1714543200}\n',
}


def read_batch(source):
    return Batch.join(list(read_source(source)))


@pytest.mark.parametrize("provider", SYNTHETIC)
def test_synthetic_rows(provider, tmp_path):
    (tmp_path / "a").write_text(SYNTHETIC[provider], encoding="utf-8")
    assert [row[:6] for row in read_batch(tmp_path / "a").reports.rows()] == [REPORT]


def test_aishub_static_data(tmp_path):
    (tmp_path / "a").write_text(SYNTHETIC["aishub"])
    assert read_batch(tmp_path / "a").vessels.rows() == [
        (219000001, "ALFA", None, "OX1", 70, 100.0, 11.0, 4.5, "OSLO", "05-02 07:30", TIME, None)
    ]


def test_exactearth_vessel_class_maps_to_transceiver(tmp_path):
    (tmp_path / "a").write_text(SYNTHETIC["exactearth vessels"])
    assert read_batch(tmp_path / "a").reports["transceiver"].to_list() == ["B"]


def test_geoparquet(tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pl.DataFrame(
        {"mmsi": 219000001, "base_date_time": TIME.replace(tzinfo=None), "sog": 10.3}
    ).cast({"sog": pl.Float32, "mmsi": pl.Int32})
    field = pa.field("geometry", pa.binary(), metadata={"ARROW:extension:name": "geoarrow.wkb"})
    points = pa.array([struct.pack("<BIdd", 1, 1, -12.25, 55.5)])
    pq.write_table(table.to_arrow().append_column(field, points), tmp_path / "a")
    assert read_batch(tmp_path / "a").reports.row(0)[:5] == (*REPORT[:4], 10.3)


@pytest.mark.parametrize(
    ("name", "rows", "reports", "first_day"),
    [
        ("noaa-2016.csv", 2190, 2190, "2016-01-01"),
        ("noaa-2017.csv", 10224, 10224, "2017-01-04"),
        ("noaa-2023.csv", 1000, 1000, "2023-01-11"),
        ("noaa-saved-by-r.csv", 4903, 4903, "2023-05-29"),
        ("noaa-saved-by-pandas.csv", 7653, 7653, "2023-01-01"),
        ("denmark-2018.csv", 138, 116, "2018-06-01"),
        ("denmark-2024-ferry.csv", 18396, 18396, "2024-02-11"),
        ("denmark-2026.csv", 19999, 17812, "2026-04-26"),
        ("kystverket.csv", 3789, 3789, "2020-01-01"),
        ("digitraffic.json", 1138, 1133, "2024-05-13"),
        ("aisstream.jsonl", 17, 9, "2026-04-28"),
    ],
)
def test_real_files(name, rows, reports, first_day, shared):
    batch = read_batch(shared / "layouts" / f"{name}.gz")
    counts, table = batch.counts, batch.reports
    assert counts.read == counts.kept.total() + counts.rejected.total() == rows
    assert (table.height, str(table["time"][0].date())) == (reports, first_day)
    assert table["sog"].is_between(0, 102.2).all()
    assert table["cog"].is_between(0, 359.9).all()
    assert table["heading"].is_between(0, 359).all()


def test_unbalanced_quote_does_not_shift_cells(shared):
    vessels = merge_vessels([read_batch(shared / "layouts" / "noaa-2016.csv.gz").vessels])
    assert vessels.filter(pl.col("name").str.contains('"'))["ship_type"].to_list() == [52]
