"""The settings that a store keeps for each feed."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from typing import Any

from seaken.errors import SeakenError
from seaken.store.storage import Storage, make_damaged_error

MAX_THIN_S = 3600


@dataclass(frozen=True)
class FeedSettings:
    """The field names are part of the stored format."""

    feed: str
    thin_s: int | None = None
    """The downsampling interval, or None to keep every report."""
    timezone: str | None = None
    """The last `--timezone` given, which is the default for later input."""
    has_several_hosts: bool = False
    """Whether several hosts have sent to the feed's UDP port concurrently."""
    has_live_input: bool = False
    """Whether `listen` has stored rows, which an ingested log may repeat with other times."""


class Feeds:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def has_feed(self, feed: str) -> bool:
        return self._storage.read_if_exists(get_settings_path(feed)) is not None

    def read_settings(self, feed: str) -> FeedSettings:
        """Return the settings of `feed`, or the defaults if it does not exist."""
        path = get_settings_path(feed)
        try:
            settings = FeedSettings(**self._storage.read_json(path) or {"feed": feed})
        except TypeError:
            settings = None
        if not (settings and settings.feed == feed and isinstance(settings.thin_s, int | None)):
            raise make_damaged_error(f"{self._storage.uri}/{path}")
        return settings

    def register_feed(self, feed: str, thin_s: int | None, timezone: str | None = None) -> None:
        """Record `thin_s` for a new feed or check it for an existing one, and record `timezone`."""
        settings = FeedSettings(feed, thin_s or None)
        self._storage.create_file(get_settings_path(feed), _encode_settings(settings))
        self.check_thin_s(feed, thin_s)
        if timezone:
            self.update_settings(feed, timezone=timezone)

    def update_settings(self, feed: str, **changes: Any) -> None:
        stored = self.read_settings(feed)
        if (updated := replace(stored, **changes)) != stored:
            self.write_settings(updated)

    def write_settings(self, settings: FeedSettings) -> None:
        self._storage.write_file(get_settings_path(settings.feed), _encode_settings(settings))

    def check_thin_s(self, feed: str, thin_s: int | None) -> None:
        stored_s = self.read_settings(feed).thin_s
        if self.has_feed(feed) and thin_s is not None and (thin_s or None) != stored_s:
            state = f"is downsampled to {stored_s} s" if stored_s else "is not downsampled"
            raise SeakenError(
                f"the feed {feed!r} {state}. Use another --feed, or change the entire feed with: "
                f"seaken store rebuild --feed NAME --thin {thin_s}"
            )


def check_feed(feed: str, thin_s: int | None) -> None:
    if not (0 < len(feed) <= 100 and feed.isprintable()):
        raise SeakenError("--feed takes a name of 1 to 100 printable characters")
    if not 0 <= (thin_s or 0) <= MAX_THIN_S:
        raise SeakenError(f"--thin takes 0 (keep every report) to {MAX_THIN_S} seconds")


def get_settings_path(feed: str) -> str:
    return f"bronze/feeds/{hashlib.sha256(feed.encode()).hexdigest()[:16]}.json"


def _encode_settings(settings: FeedSettings) -> bytes:
    return json.dumps(asdict(settings)).encode()
