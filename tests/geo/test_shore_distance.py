import numpy as np

from seaken.geo.coastline import distance_to_shore_km, is_land
from seaken.geo.shore_distance import compute_offshore_distance_km


def test_signed_distance_agrees_with_tile_index_across_antimeridian():
    rng = np.random.default_rng(0)
    lat, lon = rng.uniform(-17.1, -16.3, 200), rng.uniform(179.6, 180.2, 200)
    expected = distance_to_shore_km(lat, lon) * np.where(is_land(lat, lon), -1, 1)
    actual = compute_offshore_distance_km(lat, lon, 8)
    np.testing.assert_allclose(actual, expected.clip(-8, 8), atol=0.15)
    assert actual.min() < -1 < 1 < actual.max()
