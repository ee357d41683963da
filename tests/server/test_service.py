import json
import socket

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from seaken.errors import SeakenError
from seaken.pipelines.store.ingest import ingest
from seaken.server import connections, stream
from seaken.server.access import AccessPolicy
from seaken.server.config import load_config
from tests.audit.scenes import make_track
from tests.pipelines.live.fixtures import WebhookServer, encode_tracks, wait_until
from tests.server.conftest import HOSTILE_NAME, JUMPING_MMSI, encode_scene, start_service

TOKEN = "0123456789abcdef"


def get_vessels(service, **parameters):
    features = service.get_json("vessels", **parameters)["features"]
    return {feature["properties"]["mmsi"]: feature["properties"] for feature in features}


def test_vessels_have_behaviors_and_particulars_now_and_in_the_past(service):
    vessels = get_vessels(service)
    ship = vessels[JUMPING_MMSI]
    assert (ship["name"], ship["behavior"], ship["flag"]) == (
        HOSTILE_NAME,
        "underway",
        "New Zealand",
    )
    assert vessels[512_000_003]["behavior"] == "anchored"
    assert 512_000_002 not in vessels
    earlier = get_vessels(service, time="2024-05-01T00:50:30Z")
    assert earlier[512_000_002]["time"] == "2024-05-01T00:50:02Z"
    assert get_vessels(service, time="2020-01-01T00:00Z") == {}


def test_findings_are_posted_under_their_ids_and_can_be_dismissed(service):
    findings = {finding["kind"]: finding for finding in service.get_json("findings")}
    assert {"jump", "silence"} <= findings.keys()
    wait_until(
        lambda: {f["id"] for f in findings.values()} <= {a["id"] for a in service.webhook.alerts}
    )
    url = f"{service.url}/api/findings/{findings['silence']['id']}"
    assert requests.post(url, json={"state": "dismissed"}).json()["state"] == "dismissed"
    assert [f["kind"] for f in service.get_json("findings", state="dismissed")] == ["silence"]
    requests.post(url, json={"state": "open"})


def test_stations_coverage_and_metrics(service):
    (station,) = service.get_json("stations")
    assert (station["id"], station["state"], station["ship_count"]) == ("rock", "up", 15)
    coverage = service.get_json("coverage", station="rock")
    assert 40 < max(coverage["observed_km"]) < 50
    assert len(coverage["usual_km"]) == len(coverage["current_km"]) == len(coverage["bearings_deg"])
    families = text_string_to_metric_families(requests.get(f"{service.url}/metrics").text)
    values = {sample.name: sample.value for family in families for sample in family.samples}
    assert values["seaken_lines_total"] == encode_scene().count(b"\n")
    assert requests.get(f"{service.url}/healthz").json() == {"status": "ok", "problems": []}


@pytest.mark.parametrize(
    ("path", "options", "status"),
    [
        ("api/findings", {"headers": {"Host": "example.invalid"}}, 400),
        ("api/findings", {"headers": {"Origin": "http://example.invalid"}}, 403),
        ("api/findings?limit=1000000", {}, 400),
        ("api/findings?min_score=nan", {}, 400),
        ("api/vessels?time=yesterday", {}, 400),
        ("api/vessels/99999999999999999999", {}, 400),
        ("api/vessels/1", {}, 404),
        ("api/land/1/2/0", {}, 404),
        ("assets/app/..%2Fapp.py", {}, 404),
        ("api/findings/0", {"json": {"state": "open"}}, 404),
        ("api/findings/0", {"json": {"state": "closed"}}, 400),
        ("api/findings/0", {"data": '{"state": "open"}'}, 415),
        ("api/findings/0", {"json": {"state": "x" * 5000}}, 413),
    ],
)
def test_invalid_requests_are_refused(service, path, options, status):
    method = "POST" if options.keys() & {"json", "data"} else "GET"
    assert requests.request(method, f"{service.url}/{path}", **options).status_code == status


def test_a_token_is_required_beyond_loopback_and_then_checked(tmp_path):
    with pytest.raises(SeakenError, match="needs a token"):
        AccessPolicy.from_config(load_config(host="0.0.0.0"), "0.0.0.0")
    with start_service(tmp_path, token=TOKEN) as service:
        attempts = {}, {"auth": ("", "wrong")}, {"auth": ("", TOKEN)}
        attempts += ({"headers": {"Authorization": f"Bearer {TOKEN}"}},)
        statuses = [requests.get(service.url, **options).status_code for options in attempts]
    assert statuses == [401, 401, 200, 200]


def test_a_report_is_streamed_and_a_dead_feed_is_an_alert(tmp_path):
    with (
        WebhookServer() as webhook,
        start_service(tmp_path, webhook=webhook.url, feed_timeout_s=1.5) as service,
        requests.get(f"{service.url}/api/stream", stream=True, timeout=60) as response,
    ):
        wait_until(lambda: webhook.alerts)
        assert requests.get(f"{service.url}/healthz").json()["status"] == "degraded"
        service.feed.sendall(encode_tracks(make_track(7, minutes=(0, 1))))
        line = next(line for line in response.iter_lines(None) if line.startswith(b"data: ["))
        assert json.loads(line[6:])[0]["mmsi"] == 512_000_007
        wait_until(lambda: len(webhook.alerts) >= 2)
    assert [alert["kind"] for alert in webhook.alerts[:2]] == ["feed_down", "feed_restored"]


def test_idle_and_stalled_clients_are_disconnected(service, monkeypatch):
    monkeypatch.setattr(connections, "CLIENT_TIMEOUT_S", 0.2)
    monkeypatch.setattr(stream, "MAX_QUEUED_BYTES", 1 << 20)
    address, events = ("127.0.0.1", int(service.url.rpartition(":")[2])), service.state.stream
    with (
        socket.create_connection(address, 60) as idle,
        socket.create_connection(address) as stalled,
    ):
        idle.sendall(b"GET / HTTP/1.1\r\n")
        stalled.sendall(b"GET /api/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
        wait_until(lambda: events.client_count)
        wait_until(lambda: events.publish_event("test", "0" * 900_000) or not events.client_count)
        assert idle.recv(1) == b""


def test_without_a_feed_the_history_is_served_and_audited(tmp_path):
    late = make_track(9, minutes=(800, 801))
    (tmp_path / "scene.nmea").write_bytes(encode_scene() + encode_tracks(late))
    ingest(tmp_path / "scene.nmea", tmp_path / "store")
    with start_service(tmp_path / "store", has_feed=False) as service:
        assert service.get_json("status")["end"].startswith("2024-05-01T03:59")
        assert get_vessels(service)[JUMPING_MMSI]["name"] == HOSTILE_NAME
        (jump,) = wait_until(lambda: service.get_json("findings", kind="jump"))
        vessel = service.get_json(f"vessels/{jump['mmsi']}")
        assert (len(vessel["track"]["time"]), len(vessel["outliers"]["time"])) == (239, 1)
