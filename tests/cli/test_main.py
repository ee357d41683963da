import signal
import subprocess
import sys
import time
from importlib.metadata import version

import pytest


def test_the_version_is_the_package_s(cli):
    assert cli("--version") == (0, f"seaken {version('seaken')}\n", "")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("convert day.csv -o ./day.csv", "is an input"),
        ("convert day.csv -o out.csv --vessels out.csv", "named for two results"),
        ("audit other.csv day.csv -o day.csv", "is an input"),
        ("behavior episodes day.csv -o link.csv", "is an input"),
        ("behavior train other.csv --truth day.csv -o day.csv", "is an input"),
        ("reception label log --station s --reference day.csv -o day.csv", "is an input"),
        ("reception train day.csv --station s -o day.csv", "is an input"),
    ],
)
def test_no_result_replaces_an_input(cli, tmp_path, monkeypatch, command, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "day.csv").write_text("mine")
    (tmp_path / "link.csv").symlink_to("day.csv")
    run = cli(*command.split())
    assert run.code == 1
    assert cause in run.err
    assert (tmp_path / "day.csv").read_text() == "mine"


def test_a_terminated_command_leaves_no_partial_file(tmp_path):
    command = [sys.executable, "-m", "seaken", "convert", "-", "-o", tmp_path / "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        while process.poll() is None and not list(tmp_path.iterdir()):
            time.sleep(0.02)
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_help_imports_no_numerical_library():
    code = "import sys, seaken.cli.main; sys.exit(bool({'numpy', 'polars'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_lack_of_memory_is_one_message(cli, monkeypatch):
    monkeypatch.setattr("seaken.pipelines.io.summary.info", lambda *_, **__: bytes(2**62))
    assert cli("info", "day.csv").err.startswith("error: out of memory")
