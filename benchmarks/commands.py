"""Every command and public function, at three input sizes and on extreme shapes and locations.

    python -m benchmarks.commands [GROUP...]

A command runs in a new process. Its Python equivalent runs in another, after an untimed warm-up
for imports and compilation. Each cell is CPU seconds and peak memory.
"""

import os
import re
import resource
import shlex
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import typer

import seaken
from benchmarks.measure import WORK_DIRECTORY, Cost, measure_call, measure_command
from seaken.cli.main import app

type Variables = dict[str, Any]

STATION = "--station {station}"
TRAIN_OPTIONS = f"{{labels}} {STATION} --weather {{weather}} --steps 20"
SHORT_TRAINING = "--steps 20 --set simulated_voyages=50"
PRELUDE = """
fit = seaken.FitOptions(steps=20)
brief = {"fit": fit, "settings": {"simulated_voyages": 50}}
"""

# (command, Python equivalent) pairs. The rows of a group run in one initially empty directory.
BY_SIZE = {
    "reading": [
        ("info {real}", "info(real)"),
        ("convert {real} -o r.parquet", "convert(real, 'r.parquet')"),
        (None, "write_table(read_ais(real).reports, 'r.csv')"),
        (None, "[len(batch.reports) for batch in AisReader(real)]"),
    ],
    "behavior": [
        ("behavior classify {log} -o c.parquet", "write_behavior(log, 'c.parquet')"),
        (None, "classify_behavior(log)"),
        ("behavior episodes {log} --report e.html", "behavior_episodes(log, report='e.html')"),
        (
            f"audit {{log}} {STATION} --report a.html",
            "audit_ais(log, station, report='a.html')",
        ),
    ],
    "events": [
        ("events port-calls {log} -o c.csv", "list_port_calls(log)"),
        ("events voyages {log} -o v.geojson", "list_voyages(log)"),
        ("events encounters {log} -o e.csv", "list_encounters(log)"),
        ("events fishing {log} -o f.csv", "list_fishing_events(log)"),
        ("events crossings {log} --zones {zones} -o x.csv", "list_crossings(log, zones)"),
        ("events tracks {log} -o t.gpkg", "list_tracks(log)"),
        ("places {log} -o p.geojson", "list_places(log)"),
        ("density {log} -o d.tif", "compute_density(log, output='d.tif')"),
    ],
    "calibration": [
        (f"reception calibrate {{log}} {STATION} -o c.model", "calibrate_reception(log, station)"),
        (f"reception network {{log}} {STATION} -o n.csv", "reception_network(log, [station])"),
    ],
    "behavior-training": [
        (f"behavior train {{log}} {SHORT_TRAINING} -o m", "train_behavior(log, 'm', **brief)"),
        ("behavior evaluate {log} --model shipped", "evaluate_behavior(log, 'shipped')"),
        (
            f"behavior tune {{log}} {SHORT_TRAINING} --trials 1 -o t",
            "tune_behavior(log, 't', trials=1, **brief)",
        ),
        (
            "behavior remake {log} --steps 20 -o r",
            "remake_behavior_model(log, 'r', options=FitOptions(steps=20))",
        ),
    ],
    "reception": [
        (
            f"simulate {STATION} --days {{days}} --out w",
            "simulate_world('w', days, station=station)",
        ),
        (
            f"reception range {{log}} {STATION} -o r.html",
            "reception_range(log, load_station(station))",
        ),
        (
            f"reception label {{log}} {STATION} --reference {{reference}} -o l.parquet",
            "label_reception(log, station, reference)",
        ),
        (
            f"reception predict {STATION} --weather {{weather}} -o m.nc",
            "write_maps(open_maps(station, weather=weather), 'm.nc')",
        ),
        (None, "predict_reception(Station(**site))"),
        (None, "open_cube(station, weather)['refractivity'].values"),
    ],
    "reception-training": [
        (
            f"reception train {TRAIN_OPTIONS} -o m",
            "train_reception(labels, station, output='m', weather=weather, fit=fit)",
        ),
        (
            f"reception predict {STATION} --model m --weather {{weather}} -o m.html",
            "predict_reception(station, 'm', weather)",
        ),
        (
            f"reception evaluate {TRAIN_OPTIONS} --model march --recipe paper",
            "evaluate_reception(labels, station, 'march', weather=weather, "
            "recipe='paper', fit=fit)",
        ),
        (
            f"reception tune {TRAIN_OPTIONS} --trials 1 -o t",
            "tune_reception(labels, station, 't', weather=weather, fit=fit, trials=1)",
        ),
    ],
    "store": [
        ("ingest {real} --store s", "ingest(real, 's')"),
        ("store status s", "store_status('s'), read_downtime('s')"),
        ("store rejected s", "list(read_rejected('s'))"),
        ("store verify s", "verify_store('s')"),
        ("store gold s", "refresh_gold('s')"),
        ("store rebuild s --no-gold", "rebuild_store('s', gold=False)"),
        ("store compact s", "compact_store('s')"),
        ("listen - --store l < {feed}", "listen(piped(feed), 'l')"),
        (
            "listen - --store a --audit < {feed}",
            "listen(piped(feed), 'a', on_batch=(live := LiveAudit())), live.finish()",
        ),
    ],
    "fetch": [
        *(
            (
                f"fetch {name} --start {{start}} --end {{end}} --url {{url}} --out {name}",
                f"fetch_{name}('{name}', start, end, url=url)",
            )
            for name in ("noaa", "denmark")
        ),
        (
            "fetch forecast --start {start} --end {forecast_end} --url {url} --out forecast",
            "fetch_forecast('forecast', start, forecast_end, url=url)",
        ),
        (
            f"fetch era5 {STATION} --start {{start}} --end {{end}} --url {{url}}/api --out era5",
            "fetch_era5('era5', start, end, station=station, url=url + '/api')",
        ),
        (
            "fetch terrain --bbox {land} --url {url} --out terrain",
            "fetch_terrain('terrain', bbox=land, url=url)",
        ),
    ],
}
ONCE = [("--help", None), ("demo", "run_demo(days=4, steps=20)")]
TIMED_BY_SERVER_LOAD = ("serve", "run_service(store, ServiceConfig(), stop)")
"""The service never returns, so `benchmarks.server_load` measures it."""
BY_SHAPE = [
    "behavior classify {ais} -o c.parquet",
    "behavior episodes {ais} -o e.parquet --report e.html",
    f"reception range {{ais}} {STATION} -o r.html",
    f"reception label {{ais}} {STATION} --reference {{reference}} -o l.parquet",
    f"audit {{ais}} {STATION} -o a.csv --report a.html",
]
BY_LOCATION = [
    f"simulate {STATION} --days 3 --seed 31 --out .",
    f"reception label station.nmea {STATION} --reference reference.csv -o l.parquet",
    f"reception train l.parquet {STATION} --weather weather --steps 20 -o m",
    f"reception predict {STATION} --model m --weather weather --labels l.parquet -o m.png",
    f"audit station.nmea {STATION} --weather weather -o a.csv --report a.html",
]
GROUPS = {
    **{name: ("make_size_inputs", rows) for name, rows in BY_SIZE.items()},
    "once": ("make_empty_inputs", ONCE),
    "shapes": ("make_shape_inputs", [(line, None) for line in BY_SHAPE]),
    "locations": ("make_location_inputs", [(line, None) for line in BY_LOCATION]),
}
"""Maps each group to its column factory in `command_inputs`, and to its rows."""


def find_untimed() -> list[str]:
    """Return the commands and public names that are missing from the benchmark tables."""
    rows = [*ONCE, *(row for rows in BY_SIZE.values() for row in rows)]
    rows.append(TIMED_BY_SERVER_LOAD)
    lines = [f"{line} " for line, _ in rows if line]
    used = set(re.findall(r"(\w+)\(", " ".join(code or "" for _, code in rows)))
    commands = _list_commands(typer.main.get_command(app))
    return [name for name in commands if not any(line.startswith(name) for line in lines)] + [
        name for name in seaken.__all__ if name not in {*used, "SeakenError"}
    ]


def _list_commands(group: Any, path: str = "") -> Iterator[str]:
    for name, command in group.commands.items():
        is_group = hasattr(command, "commands")
        yield from _list_commands(command, f"{path}{name} ") if is_group else [f"{path}{name} "]


def _enter_directory(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    os.chdir(directory)


def _measure_in_shell(line: str, columns: dict[Path, Variables]) -> Iterator[Cost]:
    for directory, variables in columns.items():
        _enter_directory(directory / "shell")
        command, _, stdin_path = line.partition(" < ")
        words = [word.format(**variables) for word in shlex.split(command)]
        with Path(stdin_path.format(**variables) or os.devnull).open("rb") as stdin:
            yield measure_command(*words, stdin=stdin)


def _redirect_stdin(path: str) -> str:
    with Path(path).open("rb") as file:
        os.dup2(file.fileno(), 0)
    sys.stdin = Path(path).open()  # noqa: SIM115
    return "-"


def _measure_in_python(code: str, columns: dict[Path, Variables]) -> list[Cost]:
    public = {name: getattr(seaken, name) for name in seaken.__all__ if f"{name}(" in code}
    runs = [(directory / "python", variables) for directory, variables in columns.items()]
    warm_up = [(runs[0][0].with_name("warm-up"), runs[0][1])] * (len(runs) > 1)
    costs = []
    for directory, variables in warm_up + runs:
        _enter_directory(directory)
        exec(PRELUDE, scope := {"seaken": seaken, "piped": _redirect_stdin, **public, **variables})
        with Path(os.devnull).open("w") as null, redirect_stdout(null):
            cost = measure_call(lambda scope=scope: exec(code, scope), repeats=1)
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        costs.append(cost._replace(peak_mb=peak_mb))
    return costs[len(warm_up) :]


def _make_inputs(factory_name: str) -> dict[str, Variables]:
    from benchmarks import command_inputs

    return getattr(command_inputs, factory_name)()


def _create_executor() -> ProcessPoolExecutor:
    """Isolate work from this process, whose memory would count toward a command's peak."""
    return ProcessPoolExecutor(1, get_context("spawn"))


def _print_row(*cells: object) -> None:
    texts = (f"{c.cpu_s:.2f} s, {c.peak_mb:,.0f} MB" if isinstance(c, Cost) else c for c in cells)
    print(f"| {' | '.join(map(str, texts))} |", flush=True)


def run_group(group: str) -> None:
    """Print one group's table. Its outputs remain in the group's directory for inspection."""
    (factory_name, rows), output_directory, original_directory = (
        GROUPS[group],
        WORK_DIRECTORY.absolute() / "commands" / group,
        Path.cwd(),
    )
    shutil.rmtree(output_directory, ignore_errors=True)
    with _create_executor() as input_executor:  # kept alive to run the mock download server
        inputs = input_executor.submit(_make_inputs, factory_name).result()
        columns = {
            output_directory / re.sub(r"\W+", "-", title): variables
            for title, variables in inputs.items()
        }
        _print_row(group, *inputs)
        for line, code in rows:
            if code:
                with _create_executor() as python:
                    _print_row(
                        f"`{code}`", *python.submit(_measure_in_python, code, columns).result()
                    )
            if line:
                _print_row(f"`{line}`", *_measure_in_shell(line, columns))
                os.chdir(original_directory)


if __name__ == "__main__":
    if missing := find_untimed():
        sys.exit(f"not in the tables: {', '.join(missing)}")
    if unknown := set(sys.argv[1:]) - set(GROUPS):
        sys.exit(f"no group {', '.join(unknown)}. Choose from: {', '.join(GROUPS)}")
    os.environ |= {"ECMWF_DATASTORES_KEY": "made-up-0123-token", "no_proxy": "127.0.0.1"}
    for name in sys.argv[1:] or GROUPS:
        run_group(name)
