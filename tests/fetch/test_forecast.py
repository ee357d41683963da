import json
from datetime import datetime

import numpy as np
import pytest

from seaken.environment.cube import open_cube
from seaken.errors import SeakenError
from seaken.pipelines.fetch import fetch_forecast
from tests.environment.made_up import STATION, encode_grib_message, make_hours

pytest.importorskip("eccodes")

RUN = datetime(2024, 5, 1)
FIELDS = {
    "oper": {
        ("t", 1000): 290,
        ("t", 200): 220,
        ("r", 1000): 80,
        ("u", 1000): 5,
        ("gh", 1000): 100,
        ("2t", None): 291,
    },
    "wave": {("swh", None): 2},
}
START, END = "2024-05-01T13:00", "2024-05-01T16:00"


@pytest.fixture(scope="module")
def published():
    """Steps 12 and 15 of the midnight run, each with its index. The noon run is unpublished."""
    files = {}
    for step in (12, 15):
        for stream, fields in FIELDS.items():
            data, index = b"", []
            for (name, level), value in fields.items():
                message = encode_grib_message(np.full((5, 5), value), name, RUN, step, level)
                level_keys = (
                    {"levtype": "pl", "levelist": str(level)} if level else {"levtype": "sfc"}
                )
                index.append(
                    {"param": name, **level_keys, "_offset": len(data), "_length": len(message)}
                )
                data += message
            stem = f"/20240501/00z/ifs/0p25/{stream}/20240501000000-{step}h-{stream}-fc"
            files[f"{stem}.grib2"] = data
            files[f"{stem}.index"] = "\n".join(map(json.dumps, index)).encode()
    return files


def test_required_fields_of_the_latest_run_open_as_a_cube(server, out, published, cli):
    server.files = published
    server.faults[next(iter(published))] += ["truncate", 503]
    run = cli(
        "fetch", "forecast", "--start", START, "--end", END, "--url", server.url, "--out", out
    )
    assert run.code == 0
    cube = open_cube(STATION, out)
    assert (cube["hour"] == make_hours([12, 15])).all()
    assert [cube[n].mean() for n in ("t", "t2m", "swh", "height_m")] == pytest.approx(
        [290, 291, 2, 100]
    )
    assert "u" not in cube


def test_existing_steps_are_not_downloaded_again(server, out, published):
    server.files = published
    files = fetch_forecast(out, START, END, url=server.url)
    server.requests.clear()
    assert fetch_forecast(out, START, END, url=server.url) == files
    assert not any("/00z/" in path for path in server.list_requests())


@pytest.mark.parametrize("lacking", ["index", "ranges"])
def test_full_files_are_downloaded_without_index_or_ranges(server, out, published, lacking):
    server.files = {path: data for path, data in published.items() if not path.endswith(lacking)}
    server.ranges = lacking != "ranges"
    fetch_forecast(out, START, END, url=server.url)
    assert "u" in open_cube(STATION, out)


def test_missing_wave_steps_are_logged(server, out, published, caplog):
    server.files = {path: data for path, data in published.items() if "wave" not in path}
    assert len(fetch_forecast(out, START, END, url=server.url)) == 2
    assert "no waves for steps 12, 15" in caplog.text


@pytest.mark.parametrize(("end", "cause"), [(END, "fetch era5"), ("2024-05-09", "earlier --end")])
def test_period_outside_all_runs_is_rejected(server, out, end, cause):
    with pytest.raises(SeakenError, match=cause):
        fetch_forecast(out, START, end, url=server.url)
