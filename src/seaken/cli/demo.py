"""`seaken demo`."""

from pathlib import Path
from typing import Annotated

import typer

from seaken.cli.serve import Port
from seaken.cli.signals import stop_on_signals

app = typer.Typer()


@app.command("demo")
def run_demo_command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Output directory.")] = Path("demo"),
    serve: Annotated[
        bool, typer.Option("--serve", help="Replay the scene on a live map, and keep no files.")
    ] = False,
    port: Port = None,
) -> None:
    """Run everything on a small simulated scene, and write one page."""
    from seaken.pipelines.demo import SCENE, run_demo

    if serve:
        from seaken.server.replay import serve_demo

        with stop_on_signals() as stop:
            serve_demo(SCENE, port, stop)
    elif port is not None:
        raise typer.BadParameter("--port goes with --serve")
    else:
        print(f"\nOpen {run_demo(out)} in a browser. Everything on it is simulated.")
