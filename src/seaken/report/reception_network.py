"""The network coverage page."""

import polars as pl

from seaken.files import PathLike
from seaken.reception.output.network_coverage import JOINT, NetworkCoverage
from seaken.report.page import write_page
from seaken.report.sections import cell_map, table, tiles

MAX_STATION_LAYERS = 40


def write_network_page(path: PathLike, coverage: NetworkCoverage) -> None:
    """Write the page of `reception network`."""
    by_station, by_cell = coverage
    joint, stations = by_station.row(0, named=True), by_station["station"][1:]
    totals = {
        "stations": len(stations),
        "ships": joint["ships"],
        "km² with a ship received": joint["area_km2"],
        "km² that depend on one station": joint["exclusive_area_km2"],
    }
    own_cells = by_cell.filter(pl.col("station") != JOINT)
    best = pl.col("station").sort_by("messages", "station").last()
    layers = own_cells.group_by("lat", "lon").agg(
        stations_receiving=pl.first("station_count"),
        best_station=best,
        only_station=pl.when(pl.first("station_count") == 1).then(best),
        messages=pl.sum("messages"),
    )
    layers = layers.select(column for column in layers if not column.is_null().all())
    fractions = layers.select("lat", "lon")
    for name in stations.head(MAX_STATION_LAYERS):
        layer = pl.col("message_fraction").alias(f"station {name}")
        cells = own_cells.filter(station=name).select("lat", "lon", layer)
        if cells.height:
            fractions = fractions.join(cells, on=["lat", "lon"], how="left")
    sections = [
        tiles(totals),
        cell_map(
            "Joint coverage",
            layers,
            note="Cells of 0.25° in which a station received a ship. An empty cell may have had "
            "no ship. The best station is the one that received the most messages there.",
            half=True,
        ),
        cell_map(
            "Each station's coverage",
            fractions,
            note="The fraction of the network's messages from each cell that the station received.",
            half=True,
        ),
        table(
            "Stations",
            by_station.drop("lat", "lon", "cells", "exclusive_cells"),
            note="Exclusive: received by this station and no other, so lost if it fails. It is "
            "blank for a feed that keeps only one copy of each message. Range: the furthest ship.",
        ),
    ]
    write_page(path, "Network coverage", sections, subtitle=f"{len(stations)} stations")
