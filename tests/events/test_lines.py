import shapely

from seaken.behavior.episodes import find_episodes
from seaken.events.lines import add_episode_geometry, summarize_tracks
from tests.events.scenes import classify_scene, make_call, make_track


def test_passages_are_lines_and_stays_are_points():
    classified = classify_scene(make_call(1))
    geometry = add_episode_geometry(find_episodes(classified), classified)["geometry"]
    expected = ["LineString", "Point"] * 2 + ["LineString"]
    assert [shapely.from_wkb(wkb).geom_type for wkb in geometry] == expected


def test_track_is_cut_at_the_antimeridian():
    tracks = summarize_tracks(
        classify_scene(make_track(1, (0, 179), (20, (0, 181)), interval_min=1))
    )
    line = shapely.from_wkb(tracks["geometry"].item())
    assert (line.geom_type, round(line.length, 3)) == ("MultiLineString", 2)
