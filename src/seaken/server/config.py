"""The service's settings, from a TOML file, options and the environment."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError

from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.pipelines.live.alerts import Webhook
from seaken.pipelines.live.feed_health import FEED_TIMEOUT_S
from seaken.store.silver.tables import DEFAULT_FEED

TOKEN_VARIABLE, WEBHOOK_VARIABLE = "SEAKEN_TOKEN", "SEAKEN_WEBHOOK"
MIN_TOKEN_LENGTH = 16
MAX_FILE_BYTES = 1 << 20

_PATH_KEYS = ("station", "zones", "weather", "terrain")
_AS_LIST = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
_URL_AS_TABLE = BeforeValidator(lambda value: {"url": value} if isinstance(value, str) else value)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class FeedConfig(_Table):
    url: str
    timezone: str | None = None
    thin: int | None = None
    bbox: str | None = None


class WebhookConfig(_Table):
    url: SecretStr
    kinds: Annotated[list[str], _AS_LIST] | None = None
    min_score: float | None = None


class ServiceConfig(_Table):
    """The keys of the configuration file, which docs/server.md describes."""

    listen: dict[str, Annotated[FeedConfig, _URL_AS_TABLE]] = {}
    station: Annotated[list[Path], _AS_LIST] = []
    zones: Path | None = None
    weather: Path | None = None
    terrain: Path | None = None
    webhook: Annotated[list[Annotated[WebhookConfig, _URL_AS_TABLE]], _AS_LIST] = []
    alert_kinds: Annotated[list[str], _AS_LIST] = []
    alert_min_score: float = 0.0
    feed_timeout_s: float = Field(default=FEED_TIMEOUT_S, gt=0)
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8000, ge=0, le=65535)
    token: SecretStr | None = None
    allowed_hosts: Annotated[list[str], _AS_LIST] = []
    silver: SecretStr | None = None

    def build_webhooks(self) -> list[Webhook]:
        webhooks = [
            Webhook(
                webhook.url.get_secret_value(),
                self.alert_kinds if webhook.kinds is None else webhook.kinds,
                self.alert_min_score if webhook.min_score is None else webhook.min_score,
            )
            for webhook in self.webhook
        ]
        if len({webhook.key for webhook in webhooks}) < len(webhooks):
            raise SeakenError("one webhook URL is given twice. Give it once, with all its kinds")
        return webhooks


def load_config(
    path: PathLike | None = None, listen: Sequence[str] = (), **options: Any
) -> ServiceConfig:
    """Combine the settings. An option replaces the file's key; `listen` adds to its feeds.

    Args:
        path: A TOML file. Its relative paths are relative to its directory.
        listen: Feeds as `FEED=URL`, or as a URL for the default feed.
        options: Other keys of `ServiceConfig`. None and empty lists are ignored.
    """
    values = {} if path is None else _read_file(Path(path))
    _validate_values(values, f"{path}: ")
    for key, variable in (("token", TOKEN_VARIABLE), ("webhook", WEBHOOK_VARIABLE)):
        if os.environ.get(variable):
            values[key] = os.environ[variable]
    values |= {key: value for key, value in options.items() if value not in (None, [], ())}
    values["listen"] = {**values.get("listen", {}), **_parse_feeds(listen)}
    config = _validate_values(values, "")
    if config.token is not None and len(config.token.get_secret_value()) < MIN_TOKEN_LENGTH:
        raise SeakenError(
            f"the token is shorter than {MIN_TOKEN_LENGTH} characters. "
            "Make one with: python -c 'import secrets; print(secrets.token_urlsafe())'"
        )
    config.build_webhooks()
    urls = [feed.url for feed in config.listen.values()]
    if len(set(urls)) < len(urls):
        raise SeakenError("two feeds have the same URL. Give each its own")
    return config


def _parse_feeds(specifications: Sequence[str]) -> dict[str, str]:
    feeds: dict[str, str] = {}
    for specification in specifications:
        name, separator, url = specification.partition("=")
        if not separator or "://" in name:
            name, url = DEFAULT_FEED, specification
        if name in feeds:
            raise SeakenError(f"feed {name} is given twice. Name each, as in --listen FEED=URL")
        feeds[name] = url
    return feeds


def _read_file(path: Path) -> dict[str, Any]:
    """Parse the file. Errors never quote it, since it may contain secrets."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise SeakenError(f"{path}: the file is over 1 MB, the limit for a configuration")
        values = tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise SeakenError(f"{path}: {error.strerror}. Give --config a TOML file") from None
    except UnicodeDecodeError:
        raise SeakenError(f"{path}: this is not UTF-8 text. Save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise SeakenError(f"{path}: invalid TOML: {error}") from None

    def resolve_path(value: object) -> object:
        if isinstance(value, list):
            return list(map(resolve_path, value))
        return path.parent / os.path.expanduser(value) if isinstance(value, str) else value  # noqa: PTH111

    return values | {key: resolve_path(values[key]) for key in _PATH_KEYS if key in values}


def _validate_values(values: dict[str, Any], prefix: str) -> ServiceConfig:
    try:
        return ServiceConfig.model_validate(values)
    except ValidationError as error:
        detail = error.errors()[0]
        key, cause = ".".join(map(str, detail["loc"])), detail["msg"].removeprefix("Input ")
        if detail["type"] == "extra_forbidden":
            tables: dict[str, type[BaseModel]] = {"listen": FeedConfig, "webhook": WebhookConfig}
            table = tables.get(str(detail["loc"][0]), ServiceConfig)
            cause = f"not a known key. The keys here are {', '.join(table.model_fields)}"
        raise SeakenError(f"{prefix}{key}: {cause}") from None
