"""HTML, formula and SQL syntax in names is escaped from the input log to every output."""

import csv
import io

import polars as pl
import pytest

from seaken.ais.nmea.encode import encode_log
from seaken.pipelines.io.ais_reader import read_ais
from tests.store.samples import get_postgres_url, make_traffic, write_file

NAMES = ["<SCRIPT>X()</SCRIPT>", "=1+1", "'; --", '"><IMG SRC=X>']
FEED = "'); DROP TABLE reports; --"


def read_column_values(text, name):
    return {row[name] for row in csv.DictReader(io.StringIO(text))}


@pytest.mark.parametrize("backend", ["delta", "postgres"])
def test_names_are_escaped_in_all_outputs(backend, cli, tmp_path, monkeypatch):
    silver = ["--silver", get_postgres_url(monkeypatch)] if backend == "postgres" else []
    vessels = pl.DataFrame({"mmsi": range(219_000_001, 219_000_005), "name": NAMES})
    log = write_file(
        tmp_path / "a.log", encode_log(make_traffic(stations=["=2+2"]), vessels) + b"=3+3\n"
    )
    store, page = tmp_path / "store", tmp_path / "page.html"

    assert cli("ingest", log, "--store", store, "--feed", FEED, *silver).code == 0
    assert read_ais(store).vessels["name"].to_list() == NAMES
    assert read_column_values(cli("convert", store).out, "station") == {"'=2+2"}
    assert read_column_values(cli("store", "rejected", store, "--feed", FEED).out, "text") == {
        "'=3+3"
    }
    episodes = cli("behavior", "episodes", store, "--report", page)
    assert read_column_values(episodes.out, "name") == {*NAMES, "'=1+1"} - {"=1+1"}
    html = page.read_text(encoding="utf-8")
    assert "IMG SRC=X" in html
    assert not any(markup in html for markup in ("<SCRIPT", "</SCRIPT", "<IMG"))
