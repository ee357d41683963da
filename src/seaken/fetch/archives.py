"""Daily AIS files from NOAA's MarineCadastre and from the Danish Maritime Authority."""

import functools
import re
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path

from seaken.errors import SeakenError
from seaken.fetch.transfer import Downloader

NOAA_URL = "https://noaaocm.blob.core.windows.net/ais/csv2"
NOAA_LEGACY_URL = "https://coast.noaa.gov/htdata/CMSP/AISDataHandler"
DENMARK_URL = "http://aisdata.ais.dk.s3.eu-central-1.amazonaws.com"

_NOAA_LEGACY_YEARS = range(2015, 2025)
_DENMARK_FIRST_DAILY_FILE = date(2024, 3, 1)
_DENMARK_ALL_SOURCES_MONTHS = {(2017, month) for month in range(2, 7)}
_MAX_LISTED_DAYS = 10


def download_noaa_days(
    days: Sequence[date], directory: Path, downloader: Downloader, url: str | None
) -> list[Path]:
    """Download each day's zstd file, or else its legacy zip. `url` replaces both hosts."""

    def build_urls(day: date) -> list[str]:
        current = f"{url or NOAA_URL}/csv{day.year}/ais-{day}.csv.zst"
        legacy = f"{url or NOAA_LEGACY_URL}/{day.year}/AIS_{day:%Y_%m_%d}.zip"
        return [current, legacy] if day.year in _NOAA_LEGACY_YEARS else [current]

    availability = "NOAA publishes from 2015, with a delay of some months"
    return _download_days(days, [build_urls], directory, downloader, availability)


def download_danish_days(
    days: Sequence[date], directory: Path, downloader: Downloader, url: str | None
) -> list[Path]:
    """Download each day's zip, or else its month's, by its known name or the bucket's listing."""
    root = url or DENMARK_URL

    def build_urls(day: date) -> list[str]:
        names = [f"aisdk-{day}"]
        if day < _DENMARK_FIRST_DAILY_FILE:
            names.append(f"aisdk-{day:%Y-%m}")
        if (day.year, day.month) in _DENMARK_ALL_SOURCES_MONTHS:
            names.append(f"all_sources_{day:%Y-%m}")
        return [f"{root}/{prefix}{name}.zip" for name in names for prefix in ("", f"{day.year}/")]

    @functools.cache
    def list_keys(year: int) -> list[str]:
        """One page of a listing has 1,000 keys, more than a year's files."""
        listing = downloader.read_bytes(f"{root}/?list-type=2&prefix={year}/") or b""
        return [key.decode() for key in re.findall(rb"<Key>(\d+/[\w.-]+)</Key>", listing)]

    def list_urls(day: date) -> list[str]:
        pattern = rf"{day:%Y}[-_]?{day:%m}([-_]?{day:%d})?\.zip$"
        return [f"{root}/{key}" for key in list_keys(day.year) if re.search(pattern, key)]

    availability = "Denmark publishes with a delay of about 3 days"
    return _download_days(days, [build_urls, list_urls], directory, downloader, availability)


def _download_days(
    days: Sequence[date],
    url_sources: Sequence[Callable[[date], list[str]]],
    directory: Path,
    downloader: Downloader,
    availability: str,
) -> list[Path]:
    """Download every available day, then raise an error that lists any missing days."""
    files, missing = [], []
    for day in days:
        results = (
            _download_first(get_urls(day), directory, downloader) for get_urls in url_sources
        )
        if file := next(filter(None, results), None):
            files.append(file)
        else:
            missing.append(str(day))
    if missing:
        listed, unlisted = missing[:_MAX_LISTED_DAYS], missing[_MAX_LISTED_DAYS:]
        more = f" and {len(unlisted)} more days" * bool(unlisted)
        rest = f". The other {len(files)} day(s) are in {directory}" * bool(files)
        raise SeakenError(f"no file for {', '.join(listed)}{more}: {availability}{rest}")
    return list(dict.fromkeys(files))


def _download_first(urls: list[str], directory: Path, downloader: Downloader) -> Path | None:
    """Return the first of `urls` that is already in `directory`, or else that can be fetched."""
    targets = {url: directory / url.rpartition("/")[2] for url in urls}
    existing = [target for target in targets.values() if target.exists()]
    fetched = (path for url, path in targets.items() if downloader.download_file(url, path))
    return existing[0] if existing else next(fetched, None)
