"""Conversion of any AIS input to the reports and vessels tables."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Unpack

import polars as pl

from seaken.ais.counts import Counts
from seaken.ais.schema import conform_to_schema
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.ais_reader import AisReader, is_single_frame, list_sources
from seaken.pipelines.io.output_validation import check_distinct_paths
from seaken.store.marker import is_store
from seaken.tabular.write import check_table_path, write_table


def convert(
    ais: AisInput,
    output: PathLike | None = None,
    vessels: PathLike | None = None,
    **options: Unpack[AisOptions],
) -> Counts:
    """Convert AIS input to the reports table, in bounded memory.

    Args:
        ais: Any input of `read_ais`.
        output: The path of the reports table. None writes CSV to standard output.
        vessels: The path of an optional second table, with one row per vessel.
        **options: Report filters and parsing options; see `AisOptions`.

    Returns:
        The counts of rows read, kept, rejected and filtered.
    """
    check_table_path(vessels)
    check_distinct_paths([output, vessels], list_sources(ais))
    _check_output_outside_inputs(ais, output)
    reader = AisReader(ais, keep_columns=is_single_frame(ais), **options)

    def iter_reports() -> Iterator[pl.DataFrame]:
        yield from _conform_to_first((batch.reports for batch in reader), reader.name)
        # Written before `output` is renamed, so that a failure leaves neither file.
        if vessels is not None:
            write_table(reader.vessels, vessels)

    write_table(iter_reports(), output)
    return reader.counts


def _conform_to_first(frames: Iterable[pl.DataFrame], input_name: str) -> Iterator[pl.DataFrame]:
    """Give all `frames` the columns of the first that has rows. They can differ in `vessel_id`."""
    schema = None
    for frame in frames:
        if schema is None and frame.height:
            schema = frame.schema
        if schema is not None and frame.schema != schema:
            if "vessel_id" in frame.columns and "vessel_id" not in schema and frame.height:
                raise SeakenError(
                    f"{input_name}: vessels without an MMSI follow reports that all have one. "
                    "Convert their files separately, or name those files first"
                )
            frame = conform_to_schema(frame, schema)
        yield frame


def _check_output_outside_inputs(ais: AisInput, output: PathLike | None) -> None:
    """Raise if `output` exists in an input directory, since its reports would be read twice."""
    if output is None or not Path(output).is_file():
        return
    for source in (s for s in list_sources(ais) if isinstance(s, str | os.PathLike)):
        if not is_store(source) and Path(source).resolve() in Path(output).resolve().parents:
            raise SeakenError(
                f"{output}: it is inside {source}, and would be read as input. Delete it first, "
                "or write outside that directory"
            )
