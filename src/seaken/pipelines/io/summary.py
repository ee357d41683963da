"""The time span, bounding box and counts of an AIS input."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Unpack

import polars as pl

from seaken.ais.counts import Counts
from seaken.geo.box import Box
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.ais_reader import AisReader

_MAX_LISTED_STATIONS = 10


@dataclass
class Summary:
    """The result of `info`. `start`, `end` and `area` cover ship reports only."""

    reports: int
    without_time: int
    ships: int
    start: datetime | None
    end: datetime | None
    area: Box | None
    stations: Counter[str]
    """Reports by receiving station."""
    others: Counter[str]
    """Base stations, buoys and aircraft, by kind."""
    counts: Counts = field(repr=False)

    def __str__(self) -> str:
        busiest = [
            f"{name!r} ({n:,})" for name, n in self.stations.most_common(_MAX_LISTED_STATIONS)
        ]
        rows = {
            "reports": f"{self.reports:,}",
            "ships": f"{self.ships:,}",
            "start": self.start and f"{self.start:%Y-%m-%dT%H:%M:%SZ}",
            "end": self.end and f"{self.end:%Y-%m-%dT%H:%M:%SZ}",
            "no time": self.without_time and f"{self.without_time:,} reports",
            "area": self.area and ",".join(f"{edge:.4f}" for edge in self.area) + " (W,S,E,N)",
            "stations": busiest and f"{len(self.stations):,}; busiest: {', '.join(busiest)}",
            "not ships": ", ".join(f"{kind} ({n:,})" for kind, n in self.others.most_common()),
        }
        return "\n".join(f"{label:<10} {value}" for label, value in rows.items() if value)


def info(ais: AisInput, **options: Unpack[AisOptions]) -> Summary:
    """Summarize AIS input, in bounded memory.

    Args:
        ais: Any input of `read_ais`.
        **options: Report filters and parsing options; see `AisOptions`.

    Returns:
        The time span, bounding box and counts. `str` formats them as `seaken info` does.
    """
    reader = AisReader(ais, **options)
    mmsis, others, stations = set[int](), set[tuple[str, int]](), Counter[str]()
    extents = []
    time, lat, lon = pl.col("time"), pl.col("lat"), pl.col("lon")
    for batch in reader:
        mmsis.update(batch.reports["mmsi"].unique())
        others.update(batch.others.select("kind", "mmsi").unique().iter_rows())
        stations.update(dict(batch.reports["station"].drop_nulls().value_counts().iter_rows()))
        extents.append(
            batch.reports.group_by(lon.floor().alias("degree")).agg(
                reports=pl.len().cast(pl.Int64),
                without_time=time.null_count().cast(pl.Int64),
                start=time.min(),
                end=time.max(),
                west=lon.min(),
                south=lat.min(),
                east=lon.max(),
                north=lat.max(),
            )
        )
    extent = pl.concat(extents)
    totals = extent.select(pl.sum("reports", "without_time"), pl.min("start"), pl.max("end"))
    return Summary(
        **totals.row(0, named=True),
        ships=len(mmsis),
        area=_compute_bounding_box(extent) if mmsis else None,
        stations=stations,
        others=Counter(kind for kind, _ in others),
        counts=reader.counts,
    )


def _compute_bounding_box(extent: pl.DataFrame) -> Box:
    """Return the box that excludes the widest empty longitude band. It may cross 180 degrees."""
    bands = extent.group_by("degree").agg(pl.min("west"), pl.max("east")).sort("degree")
    bands = bands.with_columns(next_west=pl.col("west").shift(-1).fill_null(pl.first("west")))
    gap = (pl.col("next_west") - pl.col("east")) % 360
    west, east = bands.sort(gap, maintain_order=True).select("next_west", "east").row(-1)
    south, north = extent.select(pl.min("south"), pl.max("north")).row(0)
    return Box(west, south, east, north)
