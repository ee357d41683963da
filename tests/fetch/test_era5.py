"""ECMWF's real client, against a mock of the Climate Data Store."""

import io
import json
import logging
import math
import sys
import zipfile
from datetime import date, timedelta

import numpy as np
import pytest

from seaken.environment.cube import open_cube
from seaken.environment.variables import DUCT, SINGLE_LEVEL, WAVES, get_short_name
from seaken.errors import SeakenError
from seaken.fetch.era5_requests import plan_requests
from seaken.pipelines.fetch import fetch_era5
from tests.environment.made_up import STATION, make_era5, make_standard_atmosphere, make_station

pytest.importorskip("ecmwf.datastores")

KEY = "made-up-0123-token"
ROOT = "/api/retrieve/v1"


def count_fields(request):
    return math.prod(
        len(request.get(key, "1")) for key in ("variable", "pressure_level", "day", "time")
    )


class DataStore:
    def __init__(self, server):
        self.server, self.url = server, f"{server.url}/api"
        self.jobs, self.states = [], []
        self.limit = self.stated_limit = 7500
        self.submit_error, self.outcome, self.real_files = None, "successful", False

    def __call__(self, path, headers, body):
        status, reply = self.route_request(path.removeprefix(ROOT).split("/")[1:], headers, body)
        return status, json.dumps(reply).encode()

    def route_request(self, segments, headers, body):
        if "catalogue" in segments:
            return 200, {"messages": []}
        if (token := headers.get("PRIVATE-TOKEN")) != KEY:
            return 401, {"title": "authentication required", "detail": f"{token} is unknown"}
        request = json.loads(body or "{}").get("inputs")
        match segments:
            case ["processes", name]:
                return 200, {"id": name}
            case ["processes", _, "costing"]:
                return 200, {
                    "id": "size",
                    "cost": count_fields(request),
                    "limit": self.stated_limit,
                }
            case ["processes", _, "execution"]:
                return self.submit_job(request)
            case ["jobs", job_index, *_] if int(job_index) >= len(self.jobs):
                return 404, {"title": "job not found"}
            case ["jobs", job_index]:
                states = self.states[int(job_index)]
                state = states.pop(0) if len(states) > 1 else states[0]
                return 200, {"status": state, "links": [self.make_link("self", job_index)]}
            case ["jobs", job_index, "results"]:
                return self.get_results(int(job_index))

    def make_link(self, relation, job_index):
        return {"rel": relation, "href": f"{self.server.url}{ROOT}/jobs/{job_index}"}

    def submit_job(self, request):
        if self.submit_error:
            return self.submit_error
        if count_fields(request) > self.limit:
            return 403, {"title": "cost limits exceeded", "detail": "Your request is too large"}
        self.jobs.append(request)
        self.states.append(["accepted", "running", self.outcome])
        return 201, {"links": [self.make_link("monitor", len(self.jobs) - 1)]}

    def get_results(self, job_index):
        if self.states[job_index] != ["successful"]:
            return 400, {"title": "The job has failed", "traceback": f"no data for {KEY}"}
        data = encode_netcdf(self.jobs[job_index]) if self.real_files else b"\x89HDF" + bytes(99)
        self.server.files[f"/cache/{job_index}"] = data
        kind = "application/zip" if data.startswith(b"PK") else "application/netcdf"
        return 200, {
            "asset": {
                "value": {"href": f"/cache/{job_index}", "file:size": len(data), "type": kind}
            }
        }


def encode_netcdf(request):
    """Return one pressure-level file, or a zip with the waves in a separate file and grid."""
    north, west, south, east = request["area"]
    first = date(*(int(request[key][0]) for key in ("year", "month", "day"))) - date(2024, 5, 1)

    def make_coordinates(step):
        return {
            "times": first.days * 24 + np.arange(24 * len(request["day"])),
            "lat": np.arange(north, south - 0.1, -step),
            "lon": np.arange(west, east + 0.1, step),
        }

    if levels := request.get("pressure_level"):
        return bytes(
            make_standard_atmosphere([*map(float, levels)], **make_coordinates(0.25)).to_netcdf(
                engine="netcdf4"
            )
        )
    values = {get_short_name(name): 280 for name in request["variable"]} | dict.fromkeys(DUCT, -1)
    waves = {name: values.pop(name) for name in WAVES}
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, dataset in (
            ("oper", make_era5(**make_coordinates(0.25), **values)),
            ("wave", make_era5(**make_coordinates(0.5), **waves)),
        ):
            archive.writestr(f"data_stream-{name}.nc", bytes(dataset.to_netcdf(engine="netcdf4")))
    return data.getvalue()


@pytest.fixture
def store(server, monkeypatch):
    monkeypatch.setenv("CDSAPI_KEY", KEY)
    server.api = DataStore(server)
    return server.api


@pytest.fixture
def fetch(store, out):
    def fetch_days(start="2024-05-01", end=None, station=STATION, tries=2):
        return fetch_era5(out, start, end, station=station, url=store.url, tries=tries)

    return fetch_days


def test_download_across_180_opens_as_a_complete_cube(store, out, cli, caplog):
    caplog.set_level(logging.DEBUG)
    store.real_files = True
    area = "179.25,-17.25,-179.25,-16.75"
    run = cli(
        "fetch", "era5", "--bbox", area, "--start", "2024-05-01", "--url", store.url, "--out", out
    )
    assert run.code == 0
    assert KEY not in run.err + caplog.text
    assert {tuple(job["area"]) for job in store.jobs} == {
        (-16.5, 179, -17.5, 180),
        (-16.5, -180, -17.5, -179),
    }
    cube = open_cube(make_station(179.25, -17.25, -179.25, -16.75), out)
    assert cube["refractivity"].shape == (24, 16, 3, 7)
    assert cube[[*SINGLE_LEVEL, "refractivity"]].notnull().all().to_dataarray().all()
    assert not any(file.name.startswith(".") for file in out.iterdir())


def test_year_is_split_into_bounded_requests_within_months(out):
    days = [date(2023, 12, 30) + timedelta(day) for day in range(366)]
    _, requests = plan_requests(STATION.grid, days, out)
    assert max(count_fields(request.parameters) for request in requests) <= 5000
    assert all(request.days[0].month == request.days[-1].month for request in requests)
    assert sorted(day for request in requests for day in request.days) == sorted(2 * days)


@pytest.mark.parametrize("limit", ["limit", "stated_limit"])
def test_a_request_that_is_too_large_is_halved(fetch, store, limit):
    setattr(store, limit, 2400)
    fetch(end="2024-05-05")
    days = [job["day"] for job in store.jobs if "pressure_level" in job]
    assert days == [["01", "02"], ["03", "04"]]


def test_one_day_that_is_too_large_is_an_error(fetch, store):
    store.limit = 10
    with pytest.raises(SeakenError, match="cost limits exceeded"):
        fetch()


def test_only_missing_days_are_requested(fetch, store):
    fetch("2024-05-02")
    assert len(fetch("2024-05-01", "2024-05-04")) == 6
    assert sorted(job["day"] for job in store.jobs) == [["01"]] * 2 + [["02"]] * 2 + [["03"]] * 2


def test_new_run_resumes_submitted_jobs(fetch, store, server):
    server.faults["/cache/0"] += ["truncate", 503]
    with pytest.raises(SeakenError, match="to resume"):
        fetch()
    assert len(fetch()) == len(store.jobs) == 2
    assert not any(headers["PRIVATE-TOKEN"] for path, headers in server.requests if "cache" in path)


def test_expired_jobs_are_resubmitted(fetch, store, server):
    server.faults["/cache/0"] += [403]
    with pytest.raises(SeakenError):
        fetch()
    store.jobs, store.states = [], []
    assert len(fetch()) == 2


@pytest.mark.parametrize("outcome", ["failed", "rejected", "dismissed"])
def test_failed_job_is_reported_and_resubmitted_on_the_next_run(fetch, store, outcome):
    store.outcome = outcome
    with pytest.raises(SeakenError, match="reanalysis-era5-single-levels") as error:
        fetch()
    assert KEY not in str(error.value)
    store.outcome = store.states[1][-1] = "successful"
    assert len(fetch()) == 2


def test_unaccepted_licence_is_reported(fetch, store):
    store.submit_error = 403, {"title": "required licences not accepted"}
    with pytest.raises(SeakenError, match="accept the licence"):
        fetch()


def test_http_503_retries_are_bounded(fetch, server):
    path = f"{ROOT}/processes/reanalysis-era5-single-levels"
    server.faults[path] += [503] * 9
    with pytest.raises(SeakenError, match="503"):
        fetch(tries=3)
    assert server.list_requests().count(path) == 3


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("wrong-one", "rejected your key"),
        ("12:old-style", "not a personal"),
        ("", "needs a free key"),
    ],
)
def test_invalid_key_is_reported_and_redacted(fetch, monkeypatch, key, cause):
    monkeypatch.setenv("CDSAPI_KEY", key)
    with pytest.raises(SeakenError, match=cause) as error:
        fetch()
    assert not key or key not in str(error.value)


@pytest.mark.parametrize("name", [".cdsapirc", ".ecmwfdatastoresrc"])
def test_either_config_file_provides_key_and_url(store, monkeypatch, tmp_path, out, name):
    monkeypatch.delenv("CDSAPI_KEY")
    (tmp_path / name).write_text(f"url: {store.url}\nkey: {KEY}\n")
    assert len(fetch_era5(out, "2024-05-01", station=STATION)) == 2


def test_today_is_not_in_era5(fetch):
    with pytest.raises(SeakenError, match="fetch forecast"):
        fetch(date.today().isoformat())


def test_error_names_the_missing_extra(fetch, monkeypatch):
    monkeypatch.setitem(sys.modules, "ecmwf.datastores", None)
    with pytest.raises(SeakenError, match=r"pip install .*\[cds\]"):
        fetch()
