"""Atomic file output."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]

STORE_MARKER = "seaken-store.json"
"""The file that identifies a directory as a store."""


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary sibling of `path` with the same suffix, and rename it on success."""
    final = Path(path)
    final.parent.mkdir(parents=True, exist_ok=True)
    partial = final.with_name(f".partial-{uuid.uuid4().hex[:8]}-{final.name}")
    try:
        yield partial
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)
