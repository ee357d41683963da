"""Arguments that several commands share."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from seaken.pipelines.io.output_validation import check_distinct_paths

Command = Callable[..., None]

_RESULTS = ("output", "report", "vessels")
_SOURCES = (
    *("ais", "reference", "truth", "test", "labels", "recent"),
    *("station", "weather", "terrain", "zones", "reception"),
)

Ais = Annotated[
    list[str],
    Argument(metavar="AIS", help="NMEA logs, tables, directories, a store, or - for stdin."),
]
Output = Annotated[
    Path | None,
    Option(
        "-o",
        "--output",
        metavar="OUT",
        help="The result, in the format of its extension. Without it, CSV on standard output.",
    ),
]
Page = Annotated[Path | None, Option("--report", metavar="PAGE.html", help="Also write a page.")]
StationFile = Annotated[Path, Option(metavar="FILE", help="The station's TOML file.")]
Weather = Annotated[Path | None, Option(metavar="PATH", help="ERA5 or forecast file or directory.")]
Terrain = Annotated[Path | None, Option(metavar="PATH", help="SRTM or GeoTIFF file or directory.")]
Start = Annotated[str | None, Option(metavar="T", help="Inclusive start, as 2024-05-01T06:00.")]
End = Annotated[str | None, Option(metavar="T", help="Exclusive end time.")]
Bbox = Annotated[str | None, Option(metavar="WEST,SOUTH,EAST,NORTH", help="The area, in degrees.")]
Seed = Annotated[int, Option(metavar="N", help="The seed of every random choice.")]


def _parse_ais_options(
    *,
    start: Start = None,
    end: End = None,
    bbox: Bbox = None,
    mmsi: Annotated[
        list[str] | None, Option(metavar="N", help="Only these ships; repeat it or use commas.")
    ] = None,
    ship_type: Annotated[
        list[str] | None, Option(metavar="TYPE", help="Only these types: 70, cargo, tanker...")
    ] = None,
    timezone: Annotated[str, Option(metavar="ZONE", help="For timestamps without one.")] = "UTC",
    encoding: Annotated[str, Option(metavar="NAME", help="Of text files, as gbk.")] = "utf-8",
    column: Annotated[
        list[str] | None,
        Option(
            metavar="FIELD=COLUMN",
            help="The input's name or number for a column; or date_order=dmy|mdy.",
        ),
    ] = None,
) -> dict[str, Any]:
    if any("=" not in pair for pair in column or ()):
        raise BadParameter("write it as FIELD=COLUMN, such as time=seen", param_hint="--column")
    return {
        "start": start,
        "end": end,
        "bbox": bbox,
        "mmsi": mmsi and ",".join(mmsi).split(","),
        "ship_type": ship_type and ",".join(ship_type).split(","),
        "timezone": timezone,
        "encoding": encoding,
        "columns": dict(pair.split("=", 1) for pair in column or ()),
    }


def protect_inputs(command: Command) -> Command:
    """Make `command` reject an output that is one of its inputs, except a fine-tuned model."""

    @functools.wraps(command)
    def run_command(**arguments: Any) -> None:
        def get_paths(names: Iterable[str]) -> list[Any]:
            values = (arguments.get(name) or [] for name in names)
            return [p for value in values for p in (value if isinstance(value, list) else [value])]

        check_distinct_paths(get_paths(_RESULTS), get_paths(_SOURCES))
        command(**arguments)

    return run_command


def add_shared_options(
    parse_options: Callable[..., dict[str, Any]],
) -> Callable[[Command], Command]:
    """Add the keyword parameters of `parse_options` to a command, which receives its result."""
    shared_parameters = inspect.signature(parse_options).parameters

    def decorate_command(command: Command) -> Command:
        own_parameters = [
            p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD
        ]

        @functools.wraps(command)
        def run_command(**arguments: Any) -> None:
            options = parse_options(**{name: arguments.pop(name) for name in shared_parameters})
            command(**arguments, **options)

        parameters = [*own_parameters, *shared_parameters.values()]
        run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run_command.__annotations__ = {
            parameter.name: parameter.annotation for parameter in parameters
        }
        return run_command

    return decorate_command


add_ais_options = add_shared_options(_parse_ais_options)
"""Adds the AIS input options, which the command receives as `AisOptions`."""
