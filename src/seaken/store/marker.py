"""Store detection that needs no heavy imports."""

import os
from pathlib import Path

from seaken.files import STORE_MARKER, PathLike

FORMAT_VERSION = 2


def is_remote(path: PathLike) -> bool:
    """Return whether `path` is an S3 URL."""
    return os.fspath(path).startswith("s3://")


def is_store(path: object) -> bool:
    """Return whether `path` is a directory with a store marker file, or any S3 URL."""
    if not isinstance(path, str | os.PathLike):
        return False
    return is_remote(path) or (Path(path) / STORE_MARKER).is_file()
