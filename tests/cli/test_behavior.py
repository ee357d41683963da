import io
import subprocess
import sys

import polars as pl
import pytest

from seaken.ais.schema import REPORTS
from seaken.behavior.registry import find_model_file
from seaken.errors import SeakenError
from seaken.pipelines.recipes import behavior_model
from tests.behavior.sketches import make_port_call


@pytest.fixture
def ais(tmp_path):
    ships = [make_port_call(mmsi=227000001 + n, lat=48.0 + n, interval_s=180) for n in range(2)]
    table = pl.concat(ships).select("time", "mmsi", "lat", "lon", "sog", "heading")
    table.with_columns(name=pl.lit("MARIE"), ship_type=70).write_csv(tmp_path / "ais.csv")
    return tmp_path / "ais.csv"


def test_classify_writes_every_report_and_page(cli, ais, tmp_path):
    table, page = tmp_path / "out.parquet", tmp_path / "out.html"
    run = cli("behavior", "classify", ais, "-o", table, "--report", page)
    assert (run.code, run.out) == (0, "")
    classified = pl.read_parquet(table)
    assert len(classified) == len(pl.read_csv(ais))
    assert {*REPORTS, "track", "behavior", "confidence"} <= set(classified.columns)
    assert "MARIE" in page.read_text()
    assert "ais.csv" in page.read_text()
    assert tmp_path.name not in page.read_text()
    assert "anchored" in run.err


def test_model_is_selected_by_name(cli, ais):
    run = cli("behavior", "classify", ais, "--model", "rule")
    assert set(pl.read_csv(io.StringIO(run.out))["confidence"]) == {1}


def test_episodes_are_written_to_stdout(cli, ais):
    run = cli("behavior", "episodes", ais, "--mmsi", 227000002)
    episodes = pl.read_csv(io.StringIO(run.out))
    assert episodes.columns[:3] == ["mmsi", "name", "imo"]
    assert {"flag", "place", "start_observed", "end_observed", "gap_h"} < set(episodes.columns)
    assert episodes["behavior"].to_list()[1:4] == ["anchored", "underway", "moored"]
    assert episodes.select("mmsi", "name", "ship_type").unique().rows() == [
        (227000002, "MARIE", 70)
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "ais.csv"], "not a seaken model file"),
        (["--model", "gcn"], "no pretrained weights"),
        (["--report", "page.txt"], "must end in .html"),
        (["--report", "ais.csv/page.html"], "ais.csv"),
        (["--mmsi", "1"], "no usable"),
    ],
)
def test_failed_run_reports_cause_and_writes_no_files(cli, ais, monkeypatch, arguments, cause):
    monkeypatch.chdir(ais.parent)
    run = cli("behavior", "classify", ais, "-o", "out.csv", *arguments)
    assert run.code == 1
    assert cause in run.err
    assert list(ais.parent.iterdir()) == [ais]


def test_classifying_does_not_import_torch(ais):
    code = (
        "import sys; from seaken.pipelines.behavior.classification import behavior_episodes; "
        "behavior_episodes(sys.argv[1]); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, ais]).returncode == 0


def test_remake_excludes_entire_vessels(cli, ais, tmp_path, monkeypatch):
    monkeypatch.setattr(behavior_model, "SETTINGS", {"simulated_voyages": 3, "width": 4})
    arguments = "behavior", "remake", ais, "-o", tmp_path / "model", "--steps", 2
    assert cli(*arguments, "--leave-out=-5.1,48.5,-4.99,50").code == 0
    (source,) = find_model_file(tmp_path / "model").note["sources"]
    assert source["ships"] == {"underway": 1, "anchored": 1, "moored": 1}
    assert "no labelled reports" in cli(*arguments, "--leave-out=-6,40,0,50").err


def test_remake_accepts_single_path_and_validates_output_first(ais):
    with pytest.raises(SeakenError, match="this is a directory"):
        behavior_model.remake_behavior_model(ais, ais.parent)
    with pytest.raises(SeakenError, match=r"ais\.csv: no labelled reports"):
        behavior_model.remake_behavior_model(str(ais), ais.parent / "model", (-6, 40, 0, 50))
