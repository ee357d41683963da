import numpy as np
import polars as pl
import pytest

from seaken.ais.schema import REPORTS, conform_to_schema
from seaken.geo.geodesy import compute_distance_km
from seaken.pipelines.recipes.audit_range_trees import estimate_ranges
from tests.audit.scenes import STATION, make_anchored_track, make_track


@pytest.mark.parametrize("boundary_km", [50, 110])
def test_boundary_is_estimated_from_sparse_traffic(coverage, boundary_km):
    passing = [
        make_track(i, -130, 0, knots=20, minutes=(480 * i, 480 * i + 450)) for i in range(1, 7)
    ]
    reports = pl.concat([make_anchored_track(9, 3, 3, (0, 3500)), *passing])
    km = compute_distance_km(STATION.lat, STATION.lon, *reports.select("lat", "lon").to_numpy().T)
    received = conform_to_schema(reports.filter(km < boundary_km), REPORTS)
    ranges = estimate_ranges(
        received.with_columns(repeated=False, own_ship=False), STATION, coverage
    )
    assert ranges.get_boundary_km(np.array([90.0, 270.0])) == pytest.approx(boundary_km, rel=0.1)
