import gzip
import json

import pytest

from seaken.pipelines.io.ais_reader import read_ais
from tests.ais.nmea.builders import decode_lines

GPSD_LOGS = {
    "sample.aivdm": "sample.aivdm.ju.chk",
    **{
        f"{name}.log": f"{name}.log.chk"
        for name in ("ais-18-27", "ais-nmea", "ais-nmea-type6-fid55", "ais-raw-messages")
    },
}


def mask_sentinel(value, limit):
    return value if value is not None and value < limit else None


def get_position(record):
    per_degree = 600 if record["type"] == 27 else 600_000
    return record["mmsi"], record["type"], record["lat"] / per_degree, record["lon"] / per_degree


def get_motion(record):
    per_unit, no_speed = (1, 63) if record["type"] == 27 else (10, 102.3)
    return (
        mask_sentinel(record["speed"] / per_unit, no_speed),
        mask_sentinel(record["course"] / per_unit, 360),
        mask_sentinel(record.get("heading"), 360),
        record.get("status"),
        record["repeat"] > 0,
    )


def get_static_data(record):
    """Return separate (MMSI, field, value) tuples, since gpsd merges message 24's A and B."""
    eta = record.get("eta", "00-00")
    if "00" in (eta[:2], eta[3:5]):
        eta = None
    elif eta[6:8] == "24" or eta[9:11] == "60":
        eta = eta[:5]
    fields = {
        "name": record.get("shipname"),
        "imo": record.get("imo"),
        "call_sign": record.get("callsign"),
        "ship_type": record.get("shiptype"),
        "length_m": record.get("to_bow", 0) + record.get("to_stern", 0),
        "width_m": record.get("to_port", 0) + record.get("to_starboard", 0),
        "draught_m": record.get("draught", 0) / 10,
        "destination": record.get("destination"),
        "eta": eta and eta.replace("T", " ").removesuffix("Z"),
    }
    return {(record["mmsi"], name, value) for name, value in fields.items() if value}


@pytest.mark.parametrize(("log", "expected"), GPSD_LOGS.items())
def test_gpsd_conformance(shared, log, expected):
    directory = shared / "nmea" / "gpsd"
    batch = decode_lines((directory / log).read_bytes())
    lines = (directory / expected).read_text(errors="replace").splitlines()
    records = [json.loads(line) for line in lines if line.startswith('{"class":"AIS"')]

    def select_records(*types):
        matches = (record for record in records if record["type"] in types)
        return [
            r for r in matches if abs(get_position(r)[2]) <= 90 and abs(get_position(r)[3]) <= 180
        ]

    columns = ["mmsi", "message_type", "lat", "lon"]
    reports = batch.reports.select(*columns, "sog", "cog", "heading", "status", "repeated")
    assert set(reports.rows()) == {
        get_position(r) + get_motion(r) for r in select_records(1, 2, 3, 18, 19, 27)
    }
    others = {(*get_position(r), r.get("name") or None) for r in select_records(4, 9, 11, 21)}
    assert set(batch.others.select(*columns, "name").rows()) == others

    decoded = {(row["mmsi"], *field) for row in batch.vessels.to_dicts() for field in row.items()}
    for record in records:
        if record["type"] in (5, 19, 24):
            assert get_static_data(record) <= decoded


def test_every_line_of_real_logs_is_counted(shared):
    logs = [path for path in (shared / "nmea").rglob("*.*") if path.suffix != ".chk"]
    assert len(logs) > 20
    for log in logs:
        text = gzip.decompress(log.read_bytes()) if log.suffix == ".gz" else log.read_bytes()
        counts = read_ais(log).counts
        assert counts.read == text.count(b"\n") + (not text.endswith(b"\n")), log.name
        assert counts.read == counts.kept.total() + counts.rejected.total()
        assert counts.rejected["bad tag block"] == counts.rejected["impossible time"] == 0


def test_the_danish_network_has_its_documented_contents(shared):
    reports = read_ais(shared / "nmea" / "denmark-network.txt.gz").reports
    assert reports["time"].null_count() == 0
    assert reports["station"].drop_nulls().n_unique() == 31
    assert (reports["transceiver"] == "A").sum() == 24_195
