import json

import geopandas
import numpy as np
import pytest

from seaken.errors import SeakenError
from seaken.events.zones import find_zone_names, read_zones
from tests.events.scenes import make_box, offset_position

RING = [[179.8, -41.2], [-179.8, -41.2], [-179.8, -40.8], [179.8, -40.8], [179.8, -41.2]]
POLYGON = {"type": "Polygon", "coordinates": [RING]}
FEATURE = {"type": "Feature", "properties": {"Name": "Câble"}, "geometry": POLYGON}
EMPTY = {"type": "Feature", "properties": None, "geometry": None}
MERIDIAN = {"type": "LineString", "coordinates": [[10, 20], [10, 70]]}


def contains_positions(zone, *positions):
    return zone.contains_points(*np.array(positions, float).T).tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "document",
    [
        POLYGON,
        [FEATURE],
        {"type": "FeatureCollection", "features": [EMPTY, FEATURE]},
        {
            "type": "GeometryCollection",
            "geometries": [{"type": "MultiPolygon", "coordinates": [[RING]]}],
        },
        {"type": "Polygon", "coordinates": [[[lon % 360, lat, 0] for lon, lat in RING[:-1]]]},
    ],
)
def test_each_geojson_type_and_encoding_is_read(tmp_path, document, encoding):
    (tmp_path / "zones.geojson").write_text(json.dumps(document, ensure_ascii=False), encoding)
    (zone,) = read_zones(tmp_path / "zones.geojson")
    positions = [(-41, lon) for lon in (179.9, -179.9, 0, 179)]
    assert contains_positions(zone, *positions) == [True, True, False, False]


@pytest.mark.parametrize(
    ("properties", "buffer_m", "expected_m"),
    [({}, None, 250), ({"width_m": 2000}, None, 1000), ({"width_m": 2000}, 40, 40)],
)
def test_line_has_the_same_width_at_every_latitude(properties, buffer_m, expected_m):
    (zone,) = read_zones({**EMPTY, "geometry": MERIDIAN, "properties": properties}, buffer_m)
    for lat in (21, 69):
        positions = [offset_position((lat, 10), factor * expected_m) for factor in (0.95, 1.05)]
        assert contains_positions(zone, *positions) == [True, False]


def test_smallest_zone_names_a_point():
    zones = read_zones({"features": [make_box("outer", (5, 5), 1), make_box("inner", (5, 5))]})
    names = find_zone_names(zones, np.array([5, 5.5, 9]), np.full(3, 5.0))
    assert names.to_list() == ["inner", "outer", None]


@pytest.mark.parametrize("suffix", ["gpkg", "shp"])
def test_projected_file_is_converted_to_degrees(tmp_path, suffix):
    frame = geopandas.GeoDataFrame.from_features([make_box("Quay", (55, 12))], crs=4326)
    frame.to_crs(32633).to_file(tmp_path / f"zones.{suffix}")
    (zone,) = read_zones(tmp_path / f"zones.{suffix}")
    assert (zone.name, contains_positions(zone, (55, 12), (55.01, 12))) == ("Quay", [True, False])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.geojson", "<kml/>", "not usable"),
        ("a.gpkg", "<kml/>", "not usable"),
        ("a.parquet", "<kml/>", "not usable"),
        ("a.geojson", '{"rings": []}', 'no "type"'),
        ("a.geojson", json.dumps(EMPTY), "contains no polygon"),
        ("a.geojson", json.dumps({"type": "Point", "coordinates": [5e5, 6e6]}), "not in degrees"),
    ],
)
def test_invalid_file_is_rejected_with_its_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(SeakenError, match=cause):
        read_zones(tmp_path / name)
