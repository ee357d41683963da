"""Resumable downloads with retries. A file gets its final name only when it is complete."""

import json
import logging
import re
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Self

import requests
from filelock import FileLock
from rich.console import Console
from rich.progress import DownloadColumn, Progress, TransferSpeedColumn

from seaken.errors import SeakenError
from seaken.tabular.decompression import open_members

log = logging.getLogger(__name__)

DEFAULT_TRIES = 5
INITIAL_BACKOFF_S = 1.0
MAX_BACKOFF_S = 120.0
TIMEOUT_S = 60.0

_CHUNK_BYTES = 1 << 16
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_MAGIC_BYTES = {
    ".zst": (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"),
    ".zip": (b"PK",),
    ".tif": (b"II", b"MM"),
    ".grib2": (b"GRIB",),
    ".nc": (b"CDF", b"\x89HDF", b"PK"),
}


class _RetryableError(Exception):
    def __init__(self, cause: str, retry_after_s: float = 0.0) -> None:
        super().__init__(cause)
        self.retry_after_s = retry_after_s


class Downloader:
    """An HTTP session that tries each request at most `tries` times, with exponential backoff."""

    def __init__(self, tries: int = DEFAULT_TRIES) -> None:
        if tries < 1:
            raise SeakenError(f"tries is {tries}, and must be at least 1")
        self.tries = tries
        self._session = requests.Session()
        self._session.headers.update({"User-Agent": "seaken", "Accept-Encoding": "identity"})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def download_file(self, url: str, target: Path, size: int | None = None) -> bool:
        """Download `url` unless `target` exists. Return False on HTTP 404.

        Received bytes are kept in a hidden file, from which a later call resumes.
        """
        if target.exists():
            return True
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = target.with_name(f".{target.name}.lock")
        try:
            with FileLock(lock):
                return target.exists() or self._retry_request(
                    url, lambda: self._resume_download(url, target, size)
                )
        finally:
            lock.unlink(missing_ok=True)

    def read_bytes(self, url: str, byte_range: range | None = None) -> bytes | None:
        """Return a small file or a byte range, or None if the server does not provide it."""
        headers = {} if byte_range is None else {"Range": f"bytes={byte_range[0]}-{byte_range[-1]}"}

        def send_request() -> bytes | None:
            with self._send_get(url, headers) as response:
                if response.status_code != (200 if byte_range is None else 206):
                    return None
                if byte_range is not None and len(response.content) != len(byte_range):
                    raise _RetryableError("the response was truncated")
                return response.content

        return self._retry_request(url, send_request)

    def has_file(self, url: str) -> bool:
        def send_request() -> bool:
            with self._send_get(url, {"Range": "bytes=0-0"}) as response:
                return response.ok

        return self._retry_request(url, send_request)

    def _retry_request[T](self, url: str, send_request: Callable[[], T]) -> T:
        for attempt in range(1, self.tries + 1):
            try:
                return send_request()
            except _RetryableError as error:
                cause, retry_after_s = str(error), error.retry_after_s
            except requests.RequestException as error:
                cause, retry_after_s = describe_failure(url, error), 0.0
            if attempt < self.tries:
                backoff_s = INITIAL_BACKOFF_S * 2 ** min(attempt - 1, 9)
                backoff_s = min(max(backoff_s, retry_after_s), MAX_BACKOFF_S)
                log.warning("%s: %s. Retrying in %g s", redact_url(url), cause, backoff_s)
                time.sleep(backoff_s)
        raise SeakenError(
            f"{redact_url(url)}: {cause}, after {self.tries} tries. Run the command again to resume"
        )

    def _send_get(self, url: str, headers: dict[str, str]) -> requests.Response:
        response = self._session.get(url, headers=headers, stream=True, timeout=TIMEOUT_S)
        if response.ok or response.status_code in (404, 416):
            return response
        response.close()
        cause = f"the server returned {response.status_code} {response.reason}"
        if response.status_code not in _TRANSIENT_STATUSES:
            raise SeakenError(f"{redact_url(url)}: {cause}")
        retry_after = response.headers.get("Retry-After", "")
        raise _RetryableError(cause, float(retry_after) if retry_after.isdecimal() else 0.0)

    def _resume_download(self, url: str, target: Path, size: int | None) -> bool:
        partial = _PartialDownload(target)
        with self._send_get(url, partial.build_range_headers()) as response:
            if response.status_code == 404:
                return False
            if response.status_code == 200:
                partial.restart_download(response)
            elif not partial.can_resume(response):
                partial.delete_files()
                raise _RetryableError("the file on the server has changed")
            total = size or partial.total
            with partial.path.open("ab") as file, _create_progress_bar() as progress:
                bar = progress.add_task(target.name, total=total, completed=file.tell())
                for chunk in response.iter_content(_CHUNK_BYTES):
                    progress.advance(bar, file.write(chunk))
        partial.commit_file(url, total)
        log.info("fetched %s (%.1f MB)", target, target.stat().st_size / 1e6)
        return True


class _PartialDownload:
    """The received bytes, with the version and total size of the remote file."""

    def __init__(self, target: Path) -> None:
        self.target = target
        self.path = target.with_name(f".{target.name}.part")
        self._metadata_path = target.with_name(f".{target.name}.version")
        try:
            self.version, self.total = json.loads(self._metadata_path.read_text())
            self.offset = self.path.stat().st_size
        except OSError, ValueError:
            self.version, self.total, self.offset = "", None, 0
        if self.total is None or self.offset >= self.total:
            self.offset = 0

    def build_range_headers(self) -> dict[str, str]:
        condition = {"If-Range": self.version} if self.version else {}
        return {"Range": f"bytes={self.offset}-", **condition} if self.offset else {}

    def restart_download(self, response: requests.Response) -> None:
        length = response.headers.get("Content-Length", "")
        is_known = length.isdecimal() and "Content-Encoding" not in response.headers
        self.version, self.total = _get_version(response), int(length) if is_known else None
        self.path.write_bytes(b"")
        self._metadata_path.write_text(json.dumps([self.version, self.total]))

    def can_resume(self, response: requests.Response) -> bool:
        content_range = response.headers.get("Content-Range", "")
        range_matches = re.fullmatch(rf"bytes {self.offset}-\d+/{self.total}", content_range)
        return bool(range_matches) and _get_version(response) in (self.version, "")

    def commit_file(self, url: str, total: int | None) -> None:
        size = self.path.stat().st_size
        if total is not None and size != total:
            raise _RetryableError(f"received {size:,} of {total:,} bytes")
        with self.path.open("rb") as file:
            has_magic = file.read(8).startswith(_MAGIC_BYTES[self.target.suffix])
        if not has_magic:
            self.delete_files()
            raise SeakenError(
                f"{redact_url(url)}: the response is not a {self.target.suffix} file. "
                "A proxy or a login page may have intercepted the request"
            )
        if not self._is_complete(length_known=total is not None):
            self.delete_files()
            raise _RetryableError("the downloaded file is truncated or corrupt")
        self.path.replace(self.target)
        self._metadata_path.unlink()

    def delete_files(self) -> None:
        self.path.unlink(missing_ok=True)
        self._metadata_path.unlink(missing_ok=True)

    def _is_complete(self, length_known: bool) -> bool:
        """Check for truncation. Without a Content-Length this decompresses the whole file."""
        if self.target.suffix == ".zip":
            return zipfile.is_zipfile(self.path)
        try:
            for _, stream in () if length_known else open_members(self.path):
                while stream.read(_CHUNK_BYTES):
                    pass
        except SeakenError:
            return False
        return True


def redact_url(url: str) -> str:
    """Remove the credentials, query and fragment from a URL."""
    return re.sub(r"[^/]*@|[?#].*", "", url)


def describe_failure(url: str, error: requests.RequestException) -> str:
    """Describe a transient error. The message from `requests` would include the full URL."""
    if isinstance(error, ValueError):
        raise SeakenError(f"{redact_url(url)}: not an http:// or https:// URL") from None
    if isinstance(error, requests.exceptions.SSLError):
        return "the TLS connection failed"
    if isinstance(error, requests.Timeout):
        return "the request timed out"
    if isinstance(error, requests.ConnectionError):
        return "the connection failed"
    return "the response was truncated"


def _get_version(response: requests.Response) -> str:
    etag = response.headers.get("ETag", "")
    return etag if etag and not etag.startswith("W/") else response.headers.get("Last-Modified", "")


def _create_progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(
        *Progress.get_default_columns(),
        DownloadColumn(),
        TransferSpeedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
