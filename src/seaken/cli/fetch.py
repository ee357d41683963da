"""The `seaken fetch` commands."""

import logging
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from seaken.cli.options import Bbox, End, Start

log = logging.getLogger(__name__)
app = typer.Typer()

Out = Annotated[Path, Option(metavar="DIR", help="Output directory. Existing files are kept.")]
FirstDay = Annotated[str, Option(metavar="T", help="The first day, as 2024-05-01.")]
Area = Annotated[Path | None, Option(metavar="FILE", help="Take the area from a station's file.")]
_IGNORED_HELP = "Ignored: the provider does not subset these files by area."
IgnoredStation = Annotated[Path | None, Option(metavar="FILE", help=_IGNORED_HELP)]
IgnoredBbox = Annotated[str | None, Option(metavar="BOX", help=_IGNORED_HELP)]
Url = Annotated[str | None, Option(metavar="BASE", help="A mirror, in place of the provider.")]
Tries = Annotated[int, Option(metavar="N", min=1, help="Maximum attempts per request.")]


def _log_ignored_area(station: Path | None, bbox: str | None) -> None:
    if station or bbox:
        log.info("these files are not subset by area. Pass the area to the command that reads them")


@app.command("noaa")
def download_noaa(
    out: Out,
    start: FirstDay,
    end: End = None,
    station: IgnoredStation = None,
    bbox: IgnoredBbox = None,
    url: Url = None,
    tries: Tries = 5,
) -> None:
    """Daily AIS for US waters, from NOAA (100 to 300 MB a day)."""
    from seaken.pipelines.fetch import fetch_noaa

    _log_ignored_area(station, bbox)
    fetch_noaa(out, start, end, url=url, tries=tries)


@app.command("denmark")
def download_denmark(
    out: Out,
    start: FirstDay,
    end: End = None,
    station: IgnoredStation = None,
    bbox: IgnoredBbox = None,
    url: Url = None,
    tries: Tries = 5,
) -> None:
    """Daily AIS for Danish waters (up to 1 GB a day)."""
    from seaken.pipelines.fetch import fetch_denmark

    _log_ignored_area(station, bbox)
    fetch_denmark(out, start, end, url=url, tries=tries)


@app.command("era5")
def download_era5(
    out: Out,
    start: FirstDay,
    end: End = None,
    station: Area = None,
    bbox: Bbox = None,
    url: Url = None,
    tries: Tries = 5,
) -> None:
    """Past weather for an area. It needs a free key in CDSAPI_KEY or ~/.cdsapirc."""
    from seaken.pipelines.fetch import fetch_era5

    fetch_era5(out, start, end, station=station, bbox=bbox, url=url, tries=tries)


@app.command("forecast")
def download_forecast(
    out: Out,
    start: Start = None,
    end: End = None,
    station: IgnoredStation = None,
    bbox: IgnoredBbox = None,
    url: Url = None,
    tries: Tries = 5,
) -> None:
    """ECMWF's open forecast, with no key. By default, the next 48 hours."""
    from seaken.pipelines.fetch import fetch_forecast

    _log_ignored_area(station, bbox)
    fetch_forecast(out, start, end, url=url, tries=tries)


@app.command("terrain")
def download_terrain(
    out: Out, station: Area = None, bbox: Bbox = None, url: Url = None, tries: Tries = 5
) -> None:
    """Copernicus 90 m elevation tiles for an area, with no key."""
    from seaken.pipelines.fetch import fetch_terrain

    fetch_terrain(out, station=station, bbox=bbox, url=url, tries=tries)
