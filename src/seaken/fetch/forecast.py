"""ECMWF's open forecast, which needs no key. Only the fields that the cube uses are fetched."""

import json
import logging
from datetime import UTC, datetime, timedelta
from pathlib import Path

from seaken.environment.variables import LEVELS_HPA, SINGLE_LEVEL, get_short_name
from seaken.errors import SeakenError
from seaken.fetch.transfer import Downloader, redact_url
from seaken.files import write_atomically

log = logging.getLogger(__name__)

FORECAST_URL = "https://data.ecmwf.int/forecasts"
DEFAULT_DURATION = timedelta(hours=48)

_HOUR = timedelta(hours=1)
_RUN_INTERVAL = timedelta(hours=12)
_MAX_RUNS = 4
_STEP_H, _LAST_STEP_H = 3, 144
_ON_LEVELS = ("t", "r", "q", "gh")


def download_forecast_steps(
    start: datetime, end: datetime, directory: Path, downloader: Downloader, url: str | None
) -> list[Path]:
    """Download an atmosphere and a wave GRIB file for each step of the latest available run."""
    url = url or FORECAST_URL
    run, steps = _find_latest_run(start, end, directory, downloader, url)
    log.info("run of %s UTC, steps %d to %d h", f"{run:%Y-%m-%d %H:%M}", steps[0], steps[-1])
    files, missing_wave_steps = [], []
    for step in steps:
        for stream in ("oper", "wave"):
            file_url = _build_url(url, run, stream, step)
            if _fetch_step(file_url, target := _get_target_path(file_url, directory), downloader):
                files.append(target)
            elif stream == "wave":
                missing_wave_steps.append(str(step))
            else:
                raise SeakenError(f"{redact_url(file_url)}: HTTP 404. Try again later")
    if missing_wave_steps:
        log.warning("the server has no waves for steps %s h", ", ".join(missing_wave_steps))
    return files


def _find_latest_run(
    start: datetime, end: datetime, directory: Path, downloader: Downloader, url: str
) -> tuple[datetime, range]:
    """Return the latest published run and its steps. Publication lags by about 8 hours."""
    latest = min(start, datetime.now(UTC))
    latest -= (latest - datetime(2000, 1, 1, tzinfo=UTC)) % _RUN_INTERVAL
    for run in (latest - age * _RUN_INTERVAL for age in range(_MAX_RUNS)):
        first = (start - run) // _HOUR // _STEP_H * _STEP_H
        steps = range(first, -((run - end) // _HOUR), _STEP_H)
        if steps[-1] > _LAST_STEP_H:
            limit = f"{run + _LAST_STEP_H * _HOUR:%Y-%m-%dT%H:%M}"
            raise SeakenError(f"the forecast ends at {limit}. Give an earlier --end")
        last = _build_url(url, run, "oper", steps[-1])
        if _get_target_path(last, directory).exists() or downloader.has_file(last):
            return run, steps
    raise SeakenError(
        f"{redact_url(url)}: no forecast for {start:%Y-%m-%dT%H:%M}. Only recent runs are kept: "
        "for the past, use seaken fetch era5"
    )


def _build_url(url: str, run: datetime, stream: str, step: int) -> str:
    name = f"{run:%Y%m%d%H}0000-{step}h-{stream}-fc.grib2"
    return f"{url}/{run:%Y%m%d/%H}z/ifs/0p25/{stream}/{name}"


def _get_target_path(file_url: str, directory: Path) -> Path:
    return directory / file_url.rpartition("/")[2]


def _fetch_step(file_url: str, target: Path, downloader: Downloader) -> bool:
    """Download the required fields by byte range, or the whole file without index or ranges."""
    if target.exists():
        return True
    messages = []
    for byte_range in _parse_index(downloader.read_bytes(file_url.removesuffix("grib2") + "index")):
        message = downloader.read_bytes(file_url, byte_range)
        if not (message and message.startswith(b"GRIB") and message.endswith(b"7777")):
            return downloader.download_file(file_url, target)
        messages.append(message)
    if not messages:
        return downloader.download_file(file_url, target)
    with write_atomically(target) as partial:
        partial.write_bytes(b"".join(messages))
    log.info("fetched %s (%.1f MB)", target, target.stat().st_size / 1e6)
    return True


def _parse_index(index: bytes | None) -> list[range]:
    try:
        entries = filter(_is_required, map(json.loads, (index or b"").splitlines()))
        return [range(e["_offset"], e["_offset"] + e["_length"]) for e in entries]
    except ValueError, KeyError, TypeError:
        return []


def _is_required(entry: dict[str, str]) -> bool:
    if entry["levtype"] == "pl":
        return entry["param"] in _ON_LEVELS and int(entry["levelist"]) in LEVELS_HPA
    return get_short_name(entry["param"]) in SINGLE_LEVEL
