"""The README and the manual stay true: their examples run, and their links and names exist."""

import json
import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
import typer

import seaken
from seaken.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
PARSED_ONLY = re.compile(
    r"fetch |listen |serve |postgresql:|--scheduler|remake |demo|noaa"
    r"|simulate --out (world|pacific)"
)
"""Examples that need a network or a server, or minutes of work that another test covers."""
SHORT_RUN_OPTIONS = {
    "train": ["--epochs", "1"],
    "evaluate": ["--epochs", "1"],
    "tune": ["--epochs", "1", "--trials", "2"],
}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def iter_commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from iter_commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


COMMANDS = dict(iter_commands(typer.main.get_command(app)))


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A directory with every file that the examples name, cut from a small simulated world."""
    directory = tmp_path_factory.mktemp("scene")
    world = seaken.simulate_world(
        directory / "world", days=3, seed=4, bbox="6,42.5,9,44.5", ships=40
    )
    reports = seaken.read_ais(world.log, end="2024-06-02")
    day = reports.reports.join(reports.vessels.select("mmsi", "name", "ship_type"), "mmsi", "left")
    copies = {
        world.station: "station.toml",
        world.log: "station.log log.nmea logs/station.log",
        world.reference: "provider.csv network/provider.csv aishub/provider.csv",
        directory / "day.csv": "day.csv.gz today.csv port.csv other.csv year/day.csv",
        directory / "today.csv": "ais-2024-05-01.csv.zst",
    }
    seaken.write_table(day, directory / "day.csv")
    for original, names in copies.items():
        for name in names.split():
            (directory / name).parent.mkdir(exist_ok=True)
            shutil.copy(original, directory / name)
    for name in ("era5", "weather", "forecast"):
        shutil.copytree(world.weather, directory / name)
    seaken.write_table(day.rename({"time": "seen"}), directory / "trips.csv")
    seaken.write_table(
        seaken.classify_behavior(day)
        .select("mmsi", "time", "behavior")
        .filter(pl.col("behavior") != "unknown"),
        directory / "labels.csv",
    )
    others = seaken.read_ais(world.reference).reports.with_columns(station=pl.lit("other"))
    station_reports = reports.reports.with_columns(
        station=pl.lit(seaken.load_station(world.station).id)
    )
    seaken.write_table(pl.concat([station_reports, others]), directory / "network.csv")
    (directory / "terrain").mkdir()
    (directory / "terrain" / "N43E007.hgt").write_bytes(bytes(2 * 1201**2))
    square = [[[7, 43], [8, 43], [8, 44], [7, 44], [7, 43]]]
    (directory / "cables.geojson").write_text(
        json.dumps({"type": "Polygon", "coordinates": square})
    )
    return directory


@every_page
def test_examples(page, scene, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(scene, tmp_path / "scene"))
    names = {}
    for language, block in re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page.read_text()):
        if language == "python":
            exec(block, names)
            continue
        for line in re.findall(r"(?m)^(?:\.venv/bin/)?seaken (.*)", block.replace("\\\n", " ")):
            words = shlex.split(line, comments=True)
            (name,) = (name for name in COMMANDS if line.startswith(name))
            COMMANDS[name].make_context(name, words[len(name.split()) :])
            if not PARSED_ONLY.search(line):
                run = cli(*words, *SHORT_RUN_OPTIONS.get(name.split()[-1], []))
                assert run.code == 0, f"seaken {line}\n{run.err}"


@every_page
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_reference_names_every_command_and_function():
    text = (ROOT / "docs/reference.md").read_text()
    assert [name for name in (*COMMANDS, *seaken.__all__) if f"`{name}`" not in text] == []
    assert all(getattr(seaken, name).__doc__ for name in seaken.__all__)


def test_the_files_of_the_papers_exist():
    paths = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/papers.md").read_text())[1:]
    assert [path for path in paths if not (ROOT / "src/seaken" / path).exists()] == []
