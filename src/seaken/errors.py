"""The exception that the command line reports without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class SeakenError(Exception):
    """Invalid input or an unsupported request. The message names the file, cause and remedy."""


@contextmanager
def prefix_errors(source: object, error_type: type[Exception] = SeakenError) -> Iterator[None]:
    """Re-raise any `SeakenError` as `error_type`, with `source` before its message."""
    try:
        yield
    except SeakenError as error:
        raise error_type(f"{source}: {error}") from None


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or raise the error that names its `extra`."""
    try:
        return import_module(module)
    except ImportError:
        raise build_extra_error(extra, purpose) from None


def build_extra_error(extra: str, purpose: str) -> SeakenError:
    """Return the error for a feature whose optional dependencies are not installed."""
    return SeakenError(f'{purpose} needs the "{extra}" extra. Run: pip install "seaken[{extra}]"')
