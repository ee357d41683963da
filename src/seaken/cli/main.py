"""The `seaken` command. Commands import their pipelines lazily, so that `--help` is fast."""

import atexit
import gc
import logging
import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from seaken.cli import (
    audit,
    behavior,
    behavior_training,
    demo,
    events,
    fetch,
    reading,
    reception,
    reception_training,
    serve,
    simulate,
    store,
)
from seaken.cli.options import protect_inputs
from seaken.errors import SeakenError


def _build_group(summary: str, *members: typer.Typer) -> typer.Typer:
    group = typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for member in members:
        for command in member.registered_commands:
            command.callback = command.callback and protect_inputs(command.callback)
        group.add_typer(member)
    return group


app = _build_group(
    "Vessel behavior, reception coverage and audits from AIS data.",
    demo.app,
    reading.app,
    audit.app,
    events.app,
    store.app,
    serve.app,
    simulate.app,
)
app.add_typer(
    _build_group("Underway, anchored or moored.", behavior.app, behavior_training.app),
    name="behavior",
)
app.add_typer(
    _build_group("A station's reception coverage.", reception.app, reception_training.app),
    name="reception",
)
app.add_typer(
    _build_group("Port calls, voyages, encounters, fishing and crossings.", events.events_app),
    name="events",
)
app.add_typer(_build_group("Download AIS, weather or terrain.", fetch.app), name="fetch")


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"seaken {version('seaken')}")
        raise typer.Exit


@app.callback()
def _declare_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _exit_on_signal(signal_number: int, _: object) -> NoReturn:
    """Raise `SystemExit`, so that temporary files are removed. A second signal kills."""
    signal.signal(signal_number, signal.SIG_DFL)
    sys.exit(128 + signal_number)


def main() -> None:
    """Run a command, logging to standard error and reporting a `SeakenError` as one message."""
    # Start-up makes many objects and little garbage, and our matrices are too small for threads.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # skips the garbage collections of interpreter shutdown
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, _exit_on_signal)
    log = logging.getLogger("seaken")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="seaken")
    except SeakenError as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: out of memory. Narrow the input with --start, --end or --bbox")
    except OSError as error:
        sys.exit(
            f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
        )
