import io
import json
import re

import polars as pl
import pytest

from seaken.behavior.model import CLASSES
from seaken.errors import SeakenError
from seaken.learning.model_file import read_model_file
from seaken.pipelines.behavior.labels import read_truth
from tests.behavior.fleet import make_fleet

REPORT_COLUMNS = ["mmsi", "time", "lat", "lon", "sog", "cog", "heading"]
SMALL = ["--set", "batch_size=16", "--epochs", "2"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """A port with statuses, and another whose labels are in a truth table."""
    monkeypatch.chdir(tmp_path)
    make_fleet(5, count=150).select(*REPORT_COLUMNS, "status").write_csv("port.csv")
    other = make_fleet(2, 300_000_000, position=(-20.0, 100.0))
    other.select(REPORT_COLUMNS).write_csv("other.csv")
    behavior = pl.col("label").replace_strict(dict(enumerate(CLASSES))).str.to_titlecase()
    other.select(MMSI="mmsi", Time="time", Behavior=behavior).write_csv("truth.csv", separator=";")


def parse_output_table(run):
    assert run.code == 0, run.err
    return pl.read_csv(io.StringIO(run.out))


def test_trained_model_classifies_and_records_training_data(cli, tmp_path):
    run = cli("behavior", "train", tmp_path / "port.csv", "--recipe", "paper", "-o", "m", *SMALL)
    assert run.code == 0, run.err
    assert {path.name for path in tmp_path.iterdir()} == {"m", "other.csv", "port.csv", "truth.csv"}
    file = read_model_file("m", "behavior")
    assert (file.model, file.settings["dropout"], len(file.scaling["mean"])) == ("gcn-gat", 0.6, 6)
    assert (file.note["data"], file.note["first_day"]) == ("port.csv", "2024-05-01")
    assert file.note["classes"]["anchored"] == {"reports": 750, "vessels": 5}
    assert len(parse_output_table(cli("behavior", "classify", "other.csv", "--model", "m"))) == 600


def test_shipped_model_is_fine_tuned_with_one_command(cli):
    short_run = ["--epochs", "1", "--set", "steps_an_epoch=2", "--set", "simulated_voyages=5"]
    run = cli("behavior", "train", "port.csv", "--fine-tune", "shipped", "-o", "m", *short_run)
    assert run.code == 0, run.err
    assert "fine_tuned_from" in read_model_file("m", "behavior").note
    scores = parse_output_table(
        cli("behavior", "evaluate", "other.csv", "--truth", "truth.csv", "--model", "m")
    )
    assert scores["balanced_accuracy"].min() > 0.95


@pytest.mark.parametrize(
    ("options", "split", "windows"),
    [
        ([], "vessel", 45),
        (["--split", "random"], "random", 9),
        (["--test", "other.csv", "--truth", "truth.csv"], "test", 12),
    ],
)
def test_each_split_scores_its_windows(cli, options, split, windows):
    scores = parse_output_table(
        cli("behavior", "evaluate", "port.csv", "--model", "rule", *options)
    )
    first = scores.select("split", "unit", "scored", "balanced_accuracy").row(0)
    assert first == (split, "windows", windows, 1.0)


def test_json_contains_confusion_matrices_and_learning_curves(cli, tmp_path):
    options = ["--model", "gcn", "--recipe", "paper", "--split", "random", "--seeds", "2", *SMALL]
    assert cli("behavior", "evaluate", "port.csv", *options, "-o", "scores.json").code == 0
    (result,) = json.loads((tmp_path / "scores.json").read_text())["results"]
    assert [sum(row) for row in result["confusion"]] == [6, 6, 6]
    assert [[row["epoch"] for row in run["curves"]] for run in result["runs"]] == [[1, 2]] * 2
    assert result["runs"][0]["curves"] != result["runs"][1]["curves"]


def test_search_includes_adjacency_and_resumes(cli):
    command = ["behavior", "tune", "port.csv", "--model", "amo-gcn", "--recipe", "paper", "-o", "m"]
    first = parse_output_table(cli(*command, *SMALL, "--trials", "2"))
    run = cli(*command, *SMALL, "--trials", "3")
    trials = parse_output_table(run)
    assert "resuming after trial 2" in run.err
    assert trials.head(2).equals(first)
    best = trials.sort("loss").row(0, named=True)
    saved = read_model_file("m", "behavior").settings
    assert saved["two_step_weight"] == pytest.approx(best["two_step_weight"] or 1)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train other.csv -o m", "Provide labels with --truth"),
        ("train port.csv -o m --truth truth.csv", "truth.csv: it labels none of the reports"),
        ("train port.csv -o m --truth port.csv", "no behavior column"),
        ("train port.csv -o m --model gnc", "unknown behavior model 'gnc'"),
        ("train port.csv -o m --model gcn --set depth=3", "setting depth: no such setting"),
        ("train port.csv -o m --model gcn --set dropout=2", "setting dropout: .*less than 1"),
        ("train port.csv -o m --model gcn --fine-tune shipped", "fine-tuning keeps both"),
        ("train port.csv -o m --model gcn --end 2024-05-01T00:30", "no ship has 50"),
        ("train port.csv -o m --epochs 0", "epochs must be above 0"),
        ("train port.csv -o m --model rule --set speed_kn=2", "rule has no settings"),
        ("train port.csv -o .", "this is a directory"),
        ("evaluate port.csv --model rule --test port.csv", "the test data is the training data"),
        ("evaluate port.csv --model absent.safetensors", "no such model file"),
        ("evaluate port.csv -o scores.ods", "unknown table format"),
        ("tune port.csv -o m --model rule", "no settings to search"),
    ],
)
def test_invalid_arguments_report_cause(cli, command, cause, tmp_path):
    run = cli("behavior", *command.split())
    assert run.code == 1
    assert re.search(cause, run.err), run.err
    assert len(list(tmp_path.iterdir())) == 3


def test_all_models_can_be_scored_with_shipped_model(cli, monkeypatch):
    monkeypatch.setattr("seaken.pipelines.behavior.training.MODULES", {"rule": ""})
    models = "--model", "all", "--model", "shipped", "--model", "rule"
    scores = parse_output_table(cli("behavior", "evaluate", "port.csv", "--folds", 2, *models))
    assert scores.filter(unit="reports")["model"].to_list() == ["shipped", "rule"]


def test_steps_option_limits_run(cli):
    assert (
        cli("behavior", "train", "port.csv", "--model", "lstm", "--steps", 3, "-o", "m").code == 0
    )
    assert read_model_file("m", "behavior").note["steps"] == 3


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("219000001.5,2024-05-01T00:00", "truth.csv: .* is not an MMSI"),
        ("219000001,soon", "truth.csv: column time: 'soon' is not a time"),
    ],
)
def test_invalid_truth_table_error_names_file(tmp_path, row, cause):
    (tmp_path / "truth.csv").write_text(f"mmsi,time,behavior\n{row},moored\n")
    with pytest.raises(SeakenError, match=cause):
        read_truth("truth.csv")
