"""Regrouping any number of reports into partitions of complete vessels, in bounded memory."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import polars as pl

from seaken.tabular.external_sort import ExternalSorter

PARTITION_ROWS = 1_000_000
"""The approximate partition size, unless one vessel alone has more rows."""
MEMORY_ROWS = 5_000_000
"""Rows beyond this count are spilled to the system's temporary directory."""


@contextmanager
def partition_by_mmsi(frames: Iterable[pl.DataFrame]) -> Iterator[Iterator[pl.DataFrame]]:
    """Consume `frames`, then yield partitions in MMSI order. A vessel's rows keep their order."""
    with closing(ExternalSorter(pl.col("mmsi"), MEMORY_ROWS)) as sorter:
        for frame in frames:
            sorter.add_rows(frame)
        yield sorter.iter_partitions(PARTITION_ROWS)
