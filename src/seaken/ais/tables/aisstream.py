"""aisstream.io, which nests each message under the name of its type."""

from collections import defaultdict

import polars as pl

from seaken.tabular.chunks import ParsedChunk

_ETA = [f"Eta.{field}" for field in ("Month", "Day", "Hour", "Minute")]


def flatten_messages(parsed: ParsedChunk) -> ParsedChunk:
    """Coalesce each field across message types into one column. Other tables are unchanged."""
    if "MetaData.time_utc" not in parsed.names:
        return parsed
    sources = defaultdict(list)
    for name in parsed.names:
        if name.startswith("Message.") and parsed.table[name].dtype != pl.Null:
            field_name = name.split(".", 2)[-1].removeprefix("ReportA.").removeprefix("ReportB.")
            sources["ShipType" if field_name == "Type" else field_name].append(name)
    if not sources:
        return parsed
    sources["Name"].append("MetaData.ShipName")
    present = {
        name: [column for column in sources[name] if column in parsed.names]
        for name in [*sources, "Latitude", "Longitude"]
    }
    table = parsed.table.select(
        *(pl.coalesce(*columns, None).alias(name) for name, columns in present.items()),
        time_utc="MetaData.time_utc",
    )
    if set(_ETA) <= set(table.columns):
        eta_fields = (pl.col(field).cast(pl.String).str.strip_suffix(".0") for field in _ETA)
        table = table.with_columns(Eta=pl.format("{}-{} {}:{}", *eta_fields))
    return ParsedChunk(table, table.columns, parsed.row_errors)
