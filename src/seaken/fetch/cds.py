"""ECMWF's Climate Data Store client, with credential lookup and error translation."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests

from seaken.errors import SeakenError, build_extra_error
from seaken.fetch.transfer import INITIAL_BACKOFF_S, TIMEOUT_S, describe_failure, redact_url

CDS_URL = "https://cds.climate.copernicus.eu/api"

_RETRY_DELAY_S = 10 * INITIAL_BACKOFF_S


def open_client(url: str | None, tries: int) -> Any:
    """Create a client that stops after `tries` consecutive failures (its default is 500)."""
    try:
        from ecmwf.datastores import Client
    except ImportError:
        raise build_extra_error("cds", "Fetching ERA5") from None
    settings = _load_credentials()
    with warnings.catch_warnings(action="ignore"):  # it warns if service messages are unavailable
        return Client(
            url=url or settings.get("url") or CDS_URL,
            key=settings["key"],
            timeout=TIMEOUT_S,
            progress=False,
            retry_after=_RETRY_DELAY_S,
            maximum_tries=tries,
        )


@contextmanager
def translate_errors(client: Any, dataset: str) -> Iterator[None]:
    """Convert the client's errors to `SeakenError`, redacting the key if the server echoes it."""
    from ecmwf.datastores.processing import LinkError, ProcessingFailedError

    try:
        yield
    except requests.HTTPError as error:
        message = _format_http_error(error, dataset)
    except requests.JSONDecodeError, LinkError, KeyError:
        message = "the response is not from a Climate Data Store"
    except requests.RequestException as error:
        message = f"{describe_failure(client.url, error)}. Run the command again to resume"
    except ProcessingFailedError as error:
        message = f"the request for {dataset} failed: {error}"
    else:
        return
    message = " ".join(f"{redact_url(client.url)}: {message}".split())
    raise SeakenError(message.replace(client.key, "***")) from None


def get_status_code(error: requests.HTTPError) -> int:
    return 0 if error.response is None else error.response.status_code


def _format_http_error(error: requests.HTTPError, dataset: str) -> str:
    status, detail = get_status_code(error), str(error).partition("\n")[2]
    if status == 401:
        return (
            "the server rejected your key. Copy the personal access token from your profile there"
        )
    if status == 403 and "licen" in detail.lower():
        return f"accept the licence of {dataset} once, on that data set's page, and run this again"
    return f"HTTP {status} in response to the request for {dataset}. {detail}"


def _load_credentials() -> dict[str, str]:
    """Return the first `key` that either of ECMWF's clients would find, with its `url`."""
    from ecmwf.datastores.config import read_config

    env = os.environ
    for prefix, path_variable, default in (
        ("ECMWF_DATASTORES", "ECMWF_DATASTORES_RC_FILE", "~/.ecmwfdatastoresrc"),
        ("CDSAPI", "CDSAPI_RC", "~/.cdsapirc"),
    ):
        file = Path(env.get(path_variable, default)).expanduser()
        try:
            settings = read_config(str(file)) if file.exists() else {}
        except ValueError:
            raise SeakenError(f"{file}: expected two lines, url: ... and key: ...") from None
        for name in ("url", "key"):
            settings[name] = (env.get(f"{prefix}_{name.upper()}") or settings.get(name, "")).strip()
        if key := settings["key"]:
            if ":" in key or not (key.isascii() and key.isprintable()):
                raise SeakenError(
                    f"the key in {prefix}_KEY or {file} is not a personal access token. "
                    "Copy the one in your profile at cds.climate.copernicus.eu"
                )
            return settings
    raise SeakenError(
        "ERA5 needs a free key from cds.climate.copernicus.eu. Set CDSAPI_KEY to your personal "
        "access token, or put it in ~/.cdsapirc. For a forecast with no key: seaken fetch forecast"
    )
