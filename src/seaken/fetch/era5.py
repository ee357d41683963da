"""ERA5 from the Climate Data Store. Job IDs are saved, so that a new run resumes queued jobs."""

import logging
from collections import deque
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

import requests

from seaken.errors import SeakenError
from seaken.fetch.cds import get_status_code, open_client, translate_errors
from seaken.fetch.era5_requests import Era5Request, plan_requests
from seaken.fetch.transfer import Downloader
from seaken.files import write_atomically
from seaken.geo.grid import Grid

log = logging.getLogger(__name__)

FIRST_DAY = date(1940, 1, 1)
DELAY = timedelta(days=6)
"""The age of the latest complete day, given ERA5's latency of five days."""
MAX_CONCURRENT_JOBS = 4


def download_era5_days(
    grid: Grid, days: Sequence[date], directory: Path, downloader: Downloader, url: str | None
) -> list[Path]:
    """Download NetCDF files of every variable that the cube uses."""
    newest = datetime.now(UTC).date() - DELAY
    if days[0] < FIRST_DAY or days[-1] > newest:
        raise SeakenError(
            f"ERA5 runs from {FIRST_DAY} to {newest}. For the present, use seaken fetch forecast"
        )
    files, missing_requests = plan_requests(grid, days, directory)
    if not missing_requests:
        return sorted(files)
    client = open_client(url, downloader.tries)
    pending = deque(missing_requests)
    queued: deque[tuple[Era5Request, Any]] = deque()
    while pending or queued:
        if pending and len(queued) < MAX_CONCURRENT_JOBS:
            request = pending.popleft()
            with translate_errors(client, request.dataset):
                job = _resume_job(client, _get_job_id_path(request, directory))
                job = job or _submit_job(client, request, directory)
            if job:
                queued.append((request, job))
            else:
                pending.extendleft(reversed(request.split_days()))
        else:
            request, job = queued.popleft()
            log.info("waiting for %s (%d remaining)", request.name, len(pending) + len(queued))
            with translate_errors(client, request.dataset):
                files.append(_download_result(request, job, directory, downloader))
    return sorted(files)


def _get_job_id_path(request: Era5Request, directory: Path) -> Path:
    return directory / f".{request.name}.job"


def _resume_job(client: Any, job_id_path: Path) -> Any:
    """Return the job that an earlier run submitted, unless it failed or expired."""
    if not job_id_path.exists():
        return None
    try:
        job = client.get_remote(job_id_path.read_text().strip())
        return job if job.status in ("accepted", "running", "successful") else None
    except requests.HTTPError as error:
        if get_status_code(error) not in (403, 404):
            raise
        return None


def _submit_job(client: Any, request: Era5Request, directory: Path) -> Any:
    """Submit a job. Return None if `request` exceeds the cost limit and can be split."""
    divisible = len(request.days) > 1
    try:
        estimate = client.estimate_costs(request.dataset, request.parameters)
        if divisible and estimate.get("cost", 0) > estimate.get("limit", float("inf")):
            return None
        job = client.submit(request.dataset, request.parameters)
    except requests.HTTPError as error:
        if divisible and "cost limits exceeded" in str(error).lower():
            return None
        raise
    with write_atomically(_get_job_id_path(request, directory)) as temporary_path:
        temporary_path.write_text(job.request_id)
    return job


def _download_result(
    request: Era5Request, job: Any, directory: Path, downloader: Downloader
) -> Path:
    """Wait for a job and download its result, which is a zip if it has several files."""
    try:
        result = job.get_results()
    except requests.HTTPError as error:
        if get_status_code(error) == 404:
            _get_job_id_path(request, directory).unlink(missing_ok=True)
        raise
    target = directory / f"{request.name}{'.zip' if 'zip' in result.content_type else '.nc'}"
    found = downloader.download_file(result.location, target, result.content_length)
    _get_job_id_path(request, directory).unlink(missing_ok=True)
    if not found:
        raise SeakenError(f"{request.name}: the result has expired. Run the command again")
    return target
