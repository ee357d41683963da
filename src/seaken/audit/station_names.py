"""Which of the input's station names belong to each audited station."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from seaken.errors import SeakenError
from seaken.geo.station import Station
from seaken.tracks.clean import Tracks

UNMATCHED = ""
"""Labels a partition that lacks the only station's ID, and names at most one other receiver.
Those reports are the station's if no partition has its ID."""
MAX_LISTED_NAMES = 12


def count_station_names(tracks: Tracks) -> pl.DataFrame:
    """Return each `station` name, including null, with its `count` of reports."""
    return pl.concat([tracks.reports["station"], tracks.excluded["station"]]).value_counts()


def label_station_reports(
    tracks: Tracks, names: pl.Series, stations: Sequence[Station]
) -> list[tuple[Station, Tracks]]:
    """Return each station with the partition. The ID may become `UNMATCHED` in both."""
    if len(stations) > 1 or stations[0].id in names or names.count() > 1:
        return [(station, tracks) for station in stations]
    renamed = Tracks(*(table.with_columns(station=pl.lit(UNMATCHED)) for table in tracks))
    return [(stations[0].model_copy(update={"id": UNMATCHED}), renamed)]


def sum_name_counts(counts: pl.DataFrame) -> Counter[str | None]:
    return Counter(dict(counts.group_by("station").sum().sort("station").iter_rows()))


def check_stations_are_named(counts: Counter[str | None], stations: Sequence[Station]) -> None:
    """Raise unless the input has the ID of each of several `stations`."""
    if missing := [station.id for station in stations if station.id not in counts]:
        names = ", ".join(sorted(filter(None, counts))[:MAX_LISTED_NAMES])
        raise SeakenError(
            f"station {missing[0]} is not in the input, which names {names or 'no station'}. With "
            "several --station, each report needs its station's id: set id in the station file, "
            "or ingest each log into a store with --feed ID"
        )
