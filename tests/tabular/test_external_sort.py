from contextlib import closing

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seaken.tabular import external_sort
from seaken.tabular.external_sort import ExternalSorter


def partition_rows(frames, max_buffer_rows, reduce_run=None):
    with closing(ExternalSorter(pl.col("id"), max_buffer_rows, reduce_run)) as sorter:
        for frame in frames:
            sorter.add_rows(frame)
        return list(sorter.iter_partitions(100))


@pytest.mark.parametrize("max_buffer_rows", [1, 120, 10_000])
def test_partitions_are_disjoint_ascending_and_stable(max_buffer_rows, monkeypatch):
    monkeypatch.setattr(external_sort, "BLOCK_ROWS", 16)
    rows = pl.DataFrame({"id": np.random.default_rng(0).integers(-30, 30, 550)}).with_row_index()
    partitions = partition_rows(rows.iter_slices(37), max_buffer_rows)
    assert len(partitions) == 6
    assert sum(partition["id"].n_unique() for partition in partitions) == rows["id"].n_unique()
    actual = pl.concat(partition.sort("id", maintain_order=True) for partition in partitions)
    assert_frame_equal(actual, rows.sort("id", maintain_order=True))


def test_reduce_run_applies_to_spilled_rows_only():
    frames = [pl.DataFrame({"id": [1, 1]}), pl.DataFrame({"id": [2, 2]})]
    assert partition_rows(frames, 1, pl.DataFrame.unique)[0]["id"].to_list() == [1, 2, 2]


@pytest.mark.parametrize("frames", [[], [pl.DataFrame(schema={"id": pl.Int64})]])
def test_empty_input_gives_no_partitions(frames):
    assert partition_rows(frames, 1) == []
