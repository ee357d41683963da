"""P.2001 against ITU's validation tables and the reference program's sea paths, and its speed."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import DATA, measure_call
from seaken.environment.terrain import open_terrain
from seaken.geo.climate import Climate
from seaken.geo.geodesy import compute_bearing_deg
from seaken.geo.station import Station
from seaken.propagation.p2001 import atmosphere, ducting, fading, gases, sporadic_e
from seaken.propagation.p2001.inputs import MapValues, Profiles, Radio, Zone
from seaken.propagation.p2001.loss import Paths
from seaken.reception.models.p2001 import P2001Model, iter_cell_paths

RAIN_DEPENDENT_COLUMNS = ["Lb", "Lbm1", "Lbm3"]
PAPER_STATION = Station(
    id="paper",
    lat=43.615,
    lon=7.052,
    antenna_height_m=188,
    area={"south": 36, "north": 45, "west": 3, "east": 19},
)


def compute_validation_errors(directory: Path) -> pl.DataFrame:
    """Return absolute errors on ITU's 30 and 200 MHz rows, with one column per quantity."""
    errors = []
    for name in ("b2iseac", "prof4"):
        profile = np.loadtxt(directory / f"{name}_profile.csv", delimiter=",", skiprows=9)
        table = pl.read_csv(directory / f"{name}_results.csv.gz", infer_schema_length=None)
        table = table.rename({"Qoca": "Q0ca", "dAat": "Aat", "dLdsph": "Ldsph", "Grt": "Gtx"})
        for _, rows in table.filter(pl.col("GHz") <= 0.2).group_by("GHz", maintain_order=True):
            errors.append(_compute_path_errors(rows, *profile.T))
    return pl.concat(errors)


def compute_sea_path_errors(directory: Path) -> pl.DataFrame:
    """Return the same for the 162 MHz sea paths, whose profiles have a point every kilometre."""
    table = pl.read_csv(directory / "sea-paths-162mhz.csv", infer_schema_length=None)
    errors = []
    for _, rows in table.group_by("D", "Hrg", "FlagVp", maintain_order=True):
        distance = np.arange(rows["D"][0] + 1.0)
        errors.append(
            _compute_path_errors(rows, distance, 0 * distance, np.full(len(distance), Zone.SEA))
        )
    return pl.concat(errors)


def _compute_path_errors(rows: pl.DataFrame, distance, height, zone) -> pl.DataFrame:
    """Return one path's errors at the time percentages of `rows`."""
    row = rows.row(0, named=True)
    start = row["Phitn"], row["Phite"]
    bearing = compute_bearing_deg(*start, row["Phirn"], row["Phire"])
    profiles = Profiles(distance[None], height[None], zone[None], *start, bearing)
    radio = Radio(row["GHz"], row["Htg"], row["Hrg"], row["Gtx"], row["Grx"], bool(row["FlagVp"]))
    paths = Paths(profiles, radio, _recover_map_values(rows))
    return pl.DataFrame(
        {
            name: np.abs(np.ravel(actual) - rows[name].to_numpy())
            for name, actual in _compute_quantities(paths, rows["Tpc"].to_numpy())
            if name in rows.columns
        }
    )


def _recover_map_values(rows: pl.DataFrame) -> MapValues:
    """Read the tabulated values, and derive the slopes and FoEs from their output columns."""
    row, percent = rows.row(0, named=True), atmosphere.limit_percent(rows["Tpc"].to_numpy())
    change = rows["Nd1kmp"].to_numpy() - row["Nd1km50"]
    basis = np.transpose([sporadic_e.interpolate_foes_mhz(unit, percent) for unit in np.eye(4)])
    vapor = {"vapor_mid": "Wvsur", "vapor_tx": "WvSurtx", "vapor_rx": "WvSurrx"}
    return MapValues(
        median_gradient=row["Nd1km50"],
        super_refractive_slope=change[percent.argmin()] / np.log10(0.02 * percent.min()),
        sub_refractive_slope=-change[percent.argmax()] / np.log10(0.02 * (100 - percent.max())),
        gradient_65m=row["Nd65m1"],
        troposcatter_zone=row["Ztropo"],
        rain_percent=Climate().rain_percent,
        foes_mid_mhz=np.linalg.lstsq(basis, rows["Foes1"])[0],
        foes_quarters_mhz=([rows["Foes2"].to_numpy()] * 4,),
        **{field: row[column] for field, column in vapor.items() if column in row},
    )


def _compute_quantities(paths: Paths, requested: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield seaken's results under the tables' column names."""
    path, f, maps = paths.geometry, paths.radio.frequency_ghz, paths.maps
    percent = atmosphere.limit_percent(requested[None])
    losses, diffraction = paths.losses(requested), paths.compute_diffraction(percent)
    yield "Lb", losses.total
    yield from zip(("Lbm1", "Lbm2", "Lbm3", "Lbm4"), losses, strict=True)
    yield from zip(("Ldba", "Ldbs", "Ldsph"), diffraction, strict=True)
    yield from zip(("Dtcv", "Drcv"), path.to_common_volume_km, strict=True)
    for letter, end in (("t", path.tx), ("r", path.rx)):
        yield f"Theta{letter}", end.horizon.elevation_mrad
        yield f"Dl{letter}", end.horizon.distance_km
        yield f"H{letter}ea", end.ducting_height_m
        yield f"H{letter}ep", end.diffraction_height_m
        yield f"Dc{letter}", end.to_sea_km
    yield from {
        "Lbfs": paths.free_space_db,
        "Ld": diffraction.total,
        "Lba": ducting.compute_ducting_db(path, f, percent),
        "Aac": ducting.compute_coupling_db(path, f),
        "Aad": ducting.compute_angular_db(path, f),
        "Aat": ducting.compute_time_dependent_db(path, percent),
        "Lbs": paths.compute_scatter_db(percent),
        "Agsur": gases.compute_surface_absorption_db(path, f, maps),
        "Ags": gases.compute_scatter_absorption_db(path, f, maps),
        "Q0ca": fading.compute_zero_fade_percent(path, f, maps.gradient_65m),
        "FlagLos50": path.line_of_sight,
        "Hm": path.roughness_m,
        "Fsea": path.sea_fraction,
        "Dtm": path.longest_land_km,
        "Dlm": path.longest_inland_km,
    }.items()


def main() -> None:
    directory = DATA / "p2001"
    tables, sea = compute_validation_errors(directory), compute_sea_path_errors(directory)
    dry = tables.drop(RAIN_DEPENDENT_COLUMNS)
    print(f"{tables.height} validation rows: largest error {tables['Lb'].max():.3f} dB")
    print(f"  {dry.width} intermediates independent of rain: {dry.to_numpy().max():.1e}")
    print(f"{sea.height} sea paths: largest error {sea['Lb'].max():.3f} dB")

    station, terrain = PAPER_STATION, open_terrain(DATA / "terrain")
    blocks = [paths for _, paths, _ in iter_cell_paths(station, terrain)]
    print(f"{station.grid.size:,} cells, {blocks[0].profiles.distance_km.shape[1]} points per path")
    jobs = {
        "one time percentage": lambda: [replace(paths).losses(50).total for paths in blocks],
        "ten time percentages": lambda: [
            replace(paths).losses(range(5, 100, 10)) for paths in blocks
        ],
        "profiles": lambda: list(iter_cell_paths(station, terrain)),
        "probability map, with profiles": lambda: list(P2001Model().predict(station, terrain)),
    }
    for name, job in jobs.items():
        print(f"  {name}: {measure_call(job)}")


if __name__ == "__main__":
    main()
