import pytest

from seaken.errors import SeakenError
from seaken.geo.antenna import compute_gain_dbi
from seaken.geo.station import Station


def make_station(**antenna):
    return Station(id="a", lat=0, lon=0, antenna_height_m=10, gain_dbi=7, **antenna)


def make_pattern_station(tmp_path, text, **antenna):
    (tmp_path / "pattern.csv").write_text(text)
    return make_station(pattern=tmp_path / "pattern.csv", **antenna)


def test_default_gain_is_omnidirectional():
    assert compute_gain_dbi(make_station(), [0, 123]).tolist() == [7, 7]


def test_a_beam_is_3_db_down_at_its_edges_and_20_behind():
    beam = make_station(azimuth_deg=20, beamwidth_deg=130)
    assert compute_gain_dbi(beam, [20, 85, 315, 200]) == pytest.approx([7, 4, 4, -13])


@pytest.mark.parametrize(
    "text",
    [
        "bearing_deg,gain_dbi\n0,7\n90,1\n180,-9\n270,3\n360,7\n",
        "Yagi\n\nAzimuth (deg);Gain (dBi)\n-90;3,0\n0;7,0\n90;1,0\n180;-9,0\n",
        "Gain by angle\nMade,2024\nAzimuth,Gain (dB),\n0,0 dB\n90,-6 dB\n180,-16 dB\n270,-4 dB\n",
        "gain_db,angle\n0,0\n-6,90\n-16,180\n-4,270\n",
        "angle,gain_dbd\n0,4.85\n90,-1.15\n180,-11.15\n270,0.85\n",
    ],
)
def test_a_pattern_is_interpolated_across_north(tmp_path, text):
    assert compute_gain_dbi(make_pattern_station(tmp_path, text), [0, 45, 315]) == pytest.approx(
        [7, 4, 5]
    )
    assert compute_gain_dbi(
        make_pattern_station(tmp_path, text, azimuth_deg=100), 145
    ) == pytest.approx(4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n0,1\n", "needs rows of bearing_deg and gain_dbi"),
        ("bearing_deg,gain_dbi\n0,7\n90,high\n", "row 2: 'high'"),
        ("bearing_deg,gain_dbi\n0,7\n90,1\n180,-9\n", "no gain for 180 degrees after 180"),
        ("bearing_deg,gain_dbi\n0,1\n90,7\n180,1\n270,-9\n", "would rotate it again"),
    ],
)
def test_invalid_pattern_is_rejected(tmp_path, text, cause):
    with pytest.raises(SeakenError, match=f"pattern.csv: .*{cause}"):
        compute_gain_dbi(make_pattern_station(tmp_path, text, azimuth_deg=90), 0)
