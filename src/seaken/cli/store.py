"""`ingest`, `listen` and `store`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from seaken.cli.audit import AnyStation, Reception, Zones
from seaken.cli.options import Ais, Bbox, Output, Weather, add_ais_options
from seaken.cli.serve import AlertKinds, AlertMinScore, Webhooks
from seaken.cli.signals import stop_on_signals
from seaken.errors import SeakenError

app = typer.Typer()
store_app = typer.Typer(help="Inspect and maintain a store.", no_args_is_help=True)
app.add_typer(store_app, name="store")

_STORE_HELP = "A directory, or s3://BUCKET/PREFIX."

Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
_Store = Annotated[str, Argument(metavar="DIR", help=_STORE_HELP)]
_TargetStore = Annotated[str, Option(metavar="DIR", help=f"{_STORE_HELP} Created if missing.")]
_Feed = Annotated[str, Option(metavar="NAME", help="The station or network of the input.")]
_Thin = Annotated[
    int | None,
    Option(metavar="SECONDS", help="Silver keeps one report per interval, ship and station."),
]
_Silver = Annotated[str | None, Option(metavar="URL", help="Keep silver at postgresql://...")]


@app.command("ingest")
@add_ais_options
def run_ingest(
    context: typer.Context,
    ais: Ais,
    store: _TargetStore,
    feed: _Feed = "default",
    thin: _Thin = None,
    silver: _Silver = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Add files to a store, exactly once."""
    from seaken.pipelines.store.ingest import ingest

    source = context.get_parameter_source("timezone")
    if source and source.name == "DEFAULT":  # the feed's saved zone applies
        options.pop("timezone", None)
    ingest(ais, store, feed, thin=thin, silver=silver, scheduler=scheduler, **options)


@app.command("listen")
def run_listen(
    address: Annotated[
        str,
        Argument(metavar="FEED", help="tcp://HOST:PORT, udp://HOST:PORT or - (standard input)."),
    ],
    store: _TargetStore,
    feed: _Feed = "default",
    thin: _Thin = None,
    bbox: Bbox = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="For timestamps without one. Saved for the feed.")
    ] = None,
    silver: _Silver = None,
    audit: Annotated[bool, Option("--audit", help="Print findings as JSON lines.")] = False,
    station: AnyStation = None,
    reception: Reception = None,
    weather: Weather = None,
    zones: Zones = None,
    webhook: Webhooks = None,
    alert_kinds: AlertKinds = None,
    alert_min_score: AlertMinScore = None,
) -> None:
    """Record a live feed into a store, until Ctrl-C or SIGTERM."""
    if not audit and (station or reception or weather or zones or webhook):
        raise typer.BadParameter(
            "--station, --reception, --weather, --zones and --webhook go with --audit"
        )
    options: Any = {"bbox": bbox, "timezone": timezone, "thin": thin, "silver": silver}
    if not audit:
        from seaken.pipelines.store.listen import listen

        with stop_on_signals() as stop:
            listen(address, store, feed, stop=stop, **options)
        return
    from seaken.pipelines.audit.setup import AuditSetup
    from seaken.pipelines.live.alerts import Webhook
    from seaken.pipelines.live.monitor import listen_and_audit

    kinds = alert_kinds.split(",") if alert_kinds else ()
    webhooks = [Webhook(url, kinds, alert_min_score or 0) for url in dict.fromkeys(webhook or ())]
    setup = AuditSetup.open(station, reception, weather, zones)
    with stop_on_signals() as stop:
        listen_and_audit(address, store, feed, setup, webhooks, stop, **options)


@store_app.command("status")
def print_status(store: _Store) -> None:
    """Show spans, counts, gaps and rejections."""
    from seaken.store.status import store_status

    print(store_status(store))


@store_app.command("verify")
def run_verify(
    store: _Store,
    quick: Annotated[
        bool, Option("--quick", help="Check the files only, without decoding bronze again.")
    ] = False,
    scheduler: Scheduler = None,
) -> None:
    """Check bronze, silver and gold for damage. Exit with status 1 if there is any."""
    from seaken.pipelines.store.verification import verify_store

    verification = verify_store(store, quick=quick, scheduler=scheduler)
    if verification.problems:
        raise SeakenError(f"{store}: the store is damaged\n{verification}")
    print(verification)


@store_app.command("rejected")
def write_rejected(
    store: _Store,
    feed: Annotated[str | None, Option(metavar="NAME", help="Only this feed.")] = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="As status prints it.")] = None,
    output: Output = None,
) -> None:
    """List the rejected lines, with their reasons."""
    from seaken.store.read import read_rejected
    from seaken.tabular.write import write_table

    write_table(read_rejected(store, feed, reason), output)


@store_app.command("gold")
def run_gold(
    store: _Store,
    station: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Also keep labels for this station.")
    ] = None,
    csv: Annotated[bool | None, Option("--csv/--no-csv", help="Also keep CSV copies.")] = None,
    scheduler: Scheduler = None,
) -> None:
    """Refresh the monthly positions, episodes and labels where silver has changed."""
    from seaken.pipelines.store.gold import refresh_gold

    refresh_gold(store, station or (), csv=csv, scheduler=scheduler)


@store_app.command("rebuild")
def run_rebuild(
    store: _Store,
    gold: Annotated[bool, Option(help="Whether to rebuild gold too.")] = True,
    feed: Annotated[
        str, Option(metavar="NAME", help="The feed that --timezone and --thin correct.")
    ] = "default",
    timezone: Annotated[str | None, Option(metavar="ZONE", help="The corrected time zone.")] = None,
    thin: _Thin = None,
    silver: _Silver = None,
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Accept the loss of rows whose bronze is missing.")
    ] = False,
    scheduler: Scheduler = None,
) -> None:
    """Rebuild silver and gold from bronze."""
    from seaken.pipelines.store.maintenance import rebuild_store

    rebuild_store(
        store,
        gold=gold,
        feed=feed,
        timezone=timezone,
        thin=thin,
        silver=silver,
        drop_missing=drop_missing,
        scheduler=scheduler,
    )


@store_app.command("compact")
def run_compact(store: _Store, scheduler: Scheduler = None) -> None:
    """Merge small files, free space, and refresh gold if there is any."""
    from seaken.pipelines.store.maintenance import compact_store

    compact_store(store, scheduler=scheduler)
