"""Downloads of AIS, weather and terrain."""

import logging
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from seaken.errors import SeakenError
from seaken.fetch.archives import download_danish_days, download_noaa_days
from seaken.fetch.era5 import download_era5_days
from seaken.fetch.forecast import DEFAULT_DURATION, download_forecast_steps
from seaken.fetch.tiles import download_terrain_tiles
from seaken.fetch.transfer import DEFAULT_TRIES, Downloader
from seaken.files import PathLike
from seaken.geo.box import Box
from seaken.geo.grid import Grid
from seaken.geo.station import Station, load_station
from seaken.tabular.times import parse_timestamp

log = logging.getLogger(__name__)

MAX_DAYS = 3_660

type Timestamp = str | datetime
type Bounds = str | Sequence[float]


def fetch_noaa(
    out: PathLike,
    start: Timestamp,
    end: Timestamp | None = None,
    *,
    url: str | None = None,
    tries: int = DEFAULT_TRIES,
) -> list[Path]:
    """Download NOAA's daily AIS files for US waters.

    Args:
        out: The output directory. Existing files are not downloaded again.
        start: A time in the first day, UTC.
        end: The exclusive end. Defaults to the end of the first day.
        url: A mirror's base URL, replacing the provider's.
        tries: The maximum number of attempts per request.

    Returns:
        The paths of the files that cover the period.
    """
    return _run_download(download_noaa_days, out, url, tries, _list_days(start, end))


def fetch_denmark(
    out: PathLike,
    start: Timestamp,
    end: Timestamp | None = None,
    *,
    url: str | None = None,
    tries: int = DEFAULT_TRIES,
) -> list[Path]:
    """Download the Danish Maritime Authority's daily AIS files.

    Args:
        out, start, end, url, tries: As in `fetch_noaa`.

    Returns:
        The paths of the files that cover the period.
    """
    return _run_download(download_danish_days, out, url, tries, _list_days(start, end))


def fetch_era5(
    out: PathLike,
    start: Timestamp,
    end: Timestamp | None = None,
    *,
    station: Station | PathLike | None = None,
    bbox: Bounds | None = None,
    url: str | None = None,
    tries: int = DEFAULT_TRIES,
) -> list[Path]:
    """Download ERA5 in whole days. This requires a Climate Data Store key.

    Args:
        out, start, end, url, tries: As in `fetch_noaa`.
        station, bbox: The area, as in `fetch_terrain`.

    Returns:
        The paths of the files that cover the period and area.
    """
    grid = _resolve_grid(station, bbox)
    return _run_download(download_era5_days, out, url, tries, grid, _list_days(start, end))


def fetch_forecast(
    out: PathLike,
    start: Timestamp | None = None,
    end: Timestamp | None = None,
    *,
    url: str | None = None,
    tries: int = DEFAULT_TRIES,
) -> list[Path]:
    """Download ECMWF's global open forecast, in steps of 3 hours.

    Args:
        out, url, tries: As in `fetch_noaa`.
        start: The start of the period, UTC. Defaults to now.
        end: The exclusive end. Defaults to 48 hours after `start`.

    Returns:
        The paths of the GRIB files.
    """
    period = _parse_time_range(start or datetime.now(UTC), end, DEFAULT_DURATION)
    return _run_download(download_forecast_steps, out, url, tries, *period)


def fetch_terrain(
    out: PathLike,
    *,
    station: Station | PathLike | None = None,
    bbox: Bounds | None = None,
    url: str | None = None,
    tries: int = DEFAULT_TRIES,
) -> list[Path]:
    """Download Copernicus GLO-90 elevation tiles. Pass exactly one of `station` and `bbox`.

    Args:
        out, url, tries: As in `fetch_noaa`.
        station: A station, or the path of a station file, that defines the area.
        bbox: West, south, east and north in degrees, as numbers or a comma-separated string.

    Returns:
        The paths of the GeoTIFF tiles.
    """
    return _run_download(download_terrain_tiles, out, url, tries, _resolve_grid(station, bbox))


def _run_download(
    download: Callable[..., list[Path]], out: PathLike, url: str | None, tries: int, *args: object
) -> list[Path]:
    with Downloader(tries) as downloader:
        files = download(*args, Path(out), downloader, url and url.rstrip("/"))
    log.info("%d file(s) are in %s", len(files), out)
    return files


def _parse_time_range(
    start: Timestamp, end: Timestamp | None, default_duration: timedelta
) -> tuple[datetime, datetime]:
    first = parse_timestamp(start)
    stop = first + default_duration if end is None else parse_timestamp(end)
    if stop <= first:
        raise SeakenError(f"end ({end}) is not after start ({start}). The end is exclusive")
    return first, stop


def _list_days(start: Timestamp, end: Timestamp | None) -> list[date]:
    first, stop = _parse_time_range(start, end, timedelta.resolution)
    day_count = ((stop - timedelta.resolution).date() - first.date()).days + 1
    if day_count > MAX_DAYS:
        raise SeakenError(f"{day_count:,} days exceed the limit of {MAX_DAYS:,}. Request fewer")
    return [first.date() + timedelta(days=day) for day in range(day_count)]


def _resolve_grid(station: Station | PathLike | None, bbox: Bounds | None) -> Grid:
    if station is not None and bbox is None:
        return load_station(station).grid
    if bbox is not None and station is None:
        return Grid.from_box(Box.from_edges(bbox))
    raise SeakenError("give exactly one of --station FILE and --bbox WEST,SOUTH,EAST,NORTH")
