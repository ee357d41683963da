"""Gold's files, and the metadata that says whether each is current and undamaged."""

import json
import re
import tempfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import polars as pl
from xxhash import xxh3_64

from seaken.errors import SeakenError
from seaken.store.storage import DiskStorage, Storage, make_damaged_error

_MONTHLY = re.compile(
    r"(made/)?(?P<name>(positions|episodes|port_calls|encounters|labels/.+)/\d{4}-\d\d)"
    r"(?P<suffix>\.parquet|\.csv)?"
)


@dataclass(frozen=True)
class GoldMetadata:
    """The field names are part of the stored format."""

    fingerprint: str
    """A hash of the table's inputs."""
    empty: bool = False
    """Whether the table has no file."""
    until: str | None = None
    """The day after the last that the table depends on. Format 1 has none."""
    mmsis: list[int] = field(default_factory=list)
    """The vessels whose static data the table depends on."""
    checksums: dict[str, str] = field(default_factory=dict)
    """The XXH3-64 of each file, by suffix. Format 1 has none."""


def read_metadata(storage: Storage, name: str) -> GoldMetadata | None:
    """Return the metadata of a table such as `episodes/2024-05`, or None if it has none."""
    try:
        fields = storage.read_json(f"gold/made/{name}")
        return GoldMetadata(**fields) if fields else None
    except TypeError:
        raise make_damaged_error(f"{storage.uri}/gold/made/{name}") from None


def write_gold_table(
    storage: Storage,
    name: str,
    rows: Iterable[pl.DataFrame] | None,
    suffixes: tuple[str, ...],
    metadata: GoldMetadata,
) -> None:
    """Write a table's files, or delete them if `rows` is None, and then write its metadata."""
    from seaken.tabular.write import write_table

    checksums = {}
    with tempfile.TemporaryDirectory(prefix="seaken-") as directory:
        parquet_path = Path(directory, "table.parquet")
        for suffix in suffixes:
            if rows is None:
                storage.delete_file(f"gold/{name}{suffix}")
                continue
            path = parquet_path.with_suffix(suffix)
            if suffix != ".parquet":
                scan = pl.scan_parquet(parquet_path)
                rows = _prepend_schema(scan)
            write_table(rows, path)
            checksums[suffix] = _hash_file(DiskStorage(path.parent), path.name)
            storage.upload_file(f"gold/{name}{suffix}", path)
    metadata = replace(metadata, empty=rows is None, checksums=checksums)
    storage.write_file(f"gold/made/{name}", json.dumps(asdict(metadata)).encode())


def _prepend_schema(scan: pl.LazyFrame) -> Iterable[pl.DataFrame]:
    yield scan.clear().collect()  # an empty table has no batches
    yield from scan.collect_batches()


def find_damaged_files(storage: Storage, name: str, metadata: GoldMetadata) -> list[str]:
    """Return the paths of the table's files that are missing or differ from their checksums."""
    damaged = []
    for suffix, checksum in (metadata.checksums or {".parquet": ""}).items():
        path = f"gold/{name}{suffix}"
        try:
            if not metadata.empty and checksum not in (_hash_file(storage, path), ""):
                damaged.append(path)
        except FileNotFoundError:
            damaged.append(path)
    return damaged


def check_gold_files(storage: Storage) -> tuple[str, list[str]]:
    """Return a summary of the check, and a message for each damaged or missing file."""
    names = {match["name"] for match in _match_monthly_files(storage)}
    damaged, unchecked_count = [], 0
    for name in sorted(names):
        try:
            metadata = read_metadata(storage, name)
        except SeakenError:
            metadata = None
        if metadata is None:
            damaged.append(f"gold/made/{name}")
        else:
            damaged += find_damaged_files(storage, name, metadata)
            unchecked_count += not (metadata.checksums or metadata.empty)
    summary = f"gold: {len(names) - unchecked_count:,} monthly tables checked"
    if unchecked_count:
        summary += f"; {unchecked_count:,} have no checksums. To add them, run: seaken store gold"
    remedy = "damaged or missing. Run: seaken store gold"
    return summary, [f"{storage.uri}/{path}: {remedy}" for path in damaged]


def prune_gold_files(storage: Storage, names: set[str], suffixes: tuple[str, ...]) -> None:
    """Delete the monthly files that are not of the tables `names`, or not in `suffixes`."""
    for match in _match_monthly_files(storage):
        if match["name"] not in names or match["suffix"] not in (*suffixes, None):
            storage.delete_file(f"gold/{match[0]}")


def _match_monthly_files(storage: Storage) -> list[re.Match[str]]:
    return [match for path in storage.list_files("gold") if (match := _MONTHLY.fullmatch(path))]


def _hash_file(storage: Storage, path: str) -> str:
    digest = xxh3_64()
    for block in storage.iter_blocks(path):
        digest.update(block)
    return digest.hexdigest()
