"""Writing inputs to bronze. Each is validated first, while its options can still be corrected."""

import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from seaken.ais.read import is_nmea_log
from seaken.ais.schema import Batch, merge_vessels, merge_voyage_history
from seaken.errors import SeakenError, prefix_errors
from seaken.files import PathLike
from seaken.pipelines.execution.cluster import map_tasks, split_into_batches
from seaken.pipelines.io.ais_options import AisSource
from seaken.pipelines.store.log_packing import LogPacker
from seaken.store.bronze.segments import Bronze, ReadOptions
from seaken.store.bronze.writer import BronzeWriter
from seaken.store.marker import is_store
from seaken.store.silver.decoder import create_decoder, read_table_copy
from seaken.tabular.chunks import UnsupportedFileError
from seaken.tabular.decompression import open_members, walk_files
from seaken.tabular.frames import read_frame_chunks


class BronzeTarget(NamedTuple):
    bronze: Bronze
    feed: str
    thin_s: int | None
    options: ReadOptions
    writer: str


@dataclass
class BronzeResult:
    logs: set[str] = field(default_factory=set)
    skipped: list[str] = field(default_factory=list)
    """One message per file that contains no AIS."""
    errors: list[str] = field(default_factory=list)


def expand_source(source: AisSource, store: PathLike) -> Iterable[AisSource]:
    """Return a `Path` for each file of `source`, a string for a store or `-`, or a frame."""
    if not isinstance(source, str | os.PathLike):
        return [source]
    if os.fspath(source) == "-":
        return ["-"]
    path, store_path = Path(source), Path(store).resolve()
    if os.fspath(source) == os.fspath(store) or path.resolve() == store_path:
        raise SeakenError(f"{source}: this is the store itself. Give --store another directory")
    if is_store(source):
        return [os.fspath(source)]
    if not path.exists():
        raise SeakenError(f"{source}: no such file or directory")
    return list(walk_files(path)) if path.is_dir() else [path]


def distribute_writes(
    write: partial[BronzeResult], sources: list[AisSource], scheduler: str | None
) -> BronzeResult:
    """Run `write` on the workers if all `sources` are regular files, else in this process."""
    files = [s.absolute() for s in sources if isinstance(s, Path) and s.is_file()]
    if not scheduler or len(files) < len(sources):
        return write(sources)
    result = BronzeResult()
    for batch_result in map_tasks(write, split_into_batches(files), scheduler):
        result.logs |= batch_result.logs
        result.skipped += batch_result.skipped
        result.errors += batch_result.errors
    return result


def write_sources(
    target: BronzeTarget, create_store: Callable[[], object], sources: Sequence[AisSource]
) -> BronzeResult:
    """Write `sources` to bronze. A rejected source does not stop the others."""
    bronze, result = target.bronze, BronzeResult()
    bronze.feeds.check_thin_s(target.feed, target.thin_s)
    bronze_writer = BronzeWriter(bronze, bronze.build_index(), *target[1:], create_store)

    def write_input(name: str, stream: io.BufferedReader) -> None:
        try:
            result.logs.update(filter(None, [_write_stream(bronze_writer, name, stream)]))
        except SeakenError as error:
            is_skipped = isinstance(error.__cause__, UnsupportedFileError)
            (result.skipped if is_skipped else result.errors).append(str(error))

    packer = LogPacker(bronze_writer, write_input)
    for source in sources:
        try:
            for name, stream in _open_streams(source):
                packer.add_stream(name, stream)
        except SeakenError as error:
            result.errors.append(str(error))
    packer.finish()
    result.logs |= packer.logs
    return result


def _open_streams(source: AisSource) -> Iterator[tuple[str, io.BufferedReader]]:
    """Yield named, decompressed streams. A frame or a store is serialized as Parquet."""
    if isinstance(source, Path) or (isinstance(source, str) and source == "-"):
        yield from open_members(source)
    elif isinstance(source, str):
        from seaken.store.read import read_store

        static_data = [batch.vessels for batch in read_store(source)]
        history = merge_voyage_history(static_data).sort("time")
        vessels = merge_vessels(static_data).drop("time")
        for batch in read_store(source):
            rows = batch.reports.join_asof(history, on="time", by="mmsi", check_sortedness=False)
            rows = rows.join(vessels, "mmsi", "left", maintain_order="left", suffix="_latest")
            for name in ("draught_m", "destination"):  # undated values are in no history
                is_undated = ~pl.col("mmsi").is_in(history["mmsi"].implode())
                rows = rows.with_columns(
                    pl.coalesce(name, pl.when(is_undated).then(f"{name}_latest"))
                )
            yield source, _to_parquet_stream(rows.drop(pl.selectors.ends_with("_latest")))
            yield source, _to_parquet_stream(batch.others.rename({"kind": "transceiver"}))
    else:
        rows = pl.concat(chunk.body for chunk in read_frame_chunks(source))
        yield "a frame", _to_parquet_stream(rows.drop(pl.selectors.object()))


def _to_parquet_stream(rows: pl.DataFrame) -> io.BufferedReader:
    file = io.BytesIO()
    if rows.height:
        rows.write_parquet(file)
    return io.BufferedReader(io.BytesIO(file.getvalue()))


def _write_stream(bronze_writer: BronzeWriter, name: str, stream: io.BufferedReader) -> str | None:
    if is_nmea_log(stream.peek(), bronze_writer.options.columns, bronze_writer.options.encoding):
        return bronze_writer.write_stream(
            name, stream, False, partial(_check_log, name, bronze_writer.options)
        )
    with tempfile.NamedTemporaryFile(prefix="seaken-") as copy:
        shutil.copyfileobj(stream, copy)
        copy.flush()
        with (path := Path(copy.name)).open("rb") as file:
            return bronze_writer.write_stream(
                name, file, True, lambda _: _check_table(name, bronze_writer.options, path)
            )


def _check_log(name: str, options: ReadOptions, data: memoryview) -> None:
    decoder, step = create_decoder(options), 64 << 10

    def decode_batches() -> Iterator[Batch]:
        with prefix_errors(name):
            yield from (decoder.feed(data[i : i + step]) for i in range(0, len(data), step))
            yield decoder.finish()

    _check_times(name, decode_batches())


def _check_table(name: str, options: ReadOptions, copy: Path) -> None:
    with closing(read_table_copy(copy, name, options)) as batches:
        if not _check_times(name, batches):
            raise SeakenError(f"{name}: no usable rows. To see why, run: seaken info")


def _check_times(name: str, batches: Iterable[Batch]) -> bool:
    """Return whether there are any rows. Raise if there are positions, but none has a time."""
    untimed_count, has_static_data = 0, False
    for batch in batches:
        times = pl.concat([batch.reports["time"], batch.others["time"]])
        if times.null_count() < len(times):
            return True
        untimed_count += len(times)
        has_static_data |= not batch.vessels.is_empty()
    if untimed_count:
        raise SeakenError(
            f"{name}: the reports have no times, and a store needs them. "
            "To timestamp a live feed on arrival, use: seaken listen"
        )
    return has_static_data
