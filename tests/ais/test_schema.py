import polars as pl

from seaken.ais.codes import expand_ship_types, get_ship_type_name
from seaken.ais.schema import VESSELS, conform_to_schema, merge_voyage_history


def test_voyage_history_keeps_the_ends_of_each_run():
    draughts = [7.0, 7.0, 7.0, None, 11.0, 7.0, 7.0]
    rows = pl.DataFrame({"time": range(7), "mmsi": 211000001, "draught_m": draughts})
    vessels = conform_to_schema(rows, VESSELS)
    history = merge_voyage_history([vessels[4:], vessels[:4], vessels[4:]])
    assert history["time"].to_physical().to_list() == [0, 2, 4, 5, 6]
    assert merge_voyage_history([history]).equals(history)


def test_newer_ship_types():
    assert expand_ship_types(["fishing", "patrol", "cable layer"]) == [6, 30, 38, 39]
    names = pl.select(get_ship_type_name(pl.lit(pl.Series([14, 38, 71, 8, None])))).to_series()
    assert names.to_list() == ["offshore support", "trawler", "cargo", None, None]
