import numpy as np
import polars as pl
import pytest

from seaken.errors import SeakenError
from seaken.geo.geodesy import compute_bearing_deg, compute_distance_km
from seaken.geo.station import Station
from seaken.learning.model_file import write_model_file
from seaken.reception.models.climatology import fit_climatology
from seaken.reception.models.registry import open_model

STATION = Station(id="a", lat=-40, lon=179, antenna_height_m=50)
LAT, LON = STATION.grid.get_centres()
RANGE_KM = compute_distance_km(-40, 179, LAT, LON)
EASTERN = compute_bearing_deg(-40, 179, LAT, LON) < 180
TRUTH = 1 / (1 + (RANGE_KM / np.where(EASTERN, 200, 70)) ** 5)


def sample_labels(count, seed=0):
    rng = np.random.default_rng(seed)
    cells = rng.choice(np.flatnonzero(RANGE_KM < 350), count)
    received = rng.random(count) < TRUTH[cells]
    return pl.DataFrame({"lat": LAT[cells], "lon": LON[cells], "heard": received})


def predict_map(model, station=STATION):
    (maps,) = model.predict(station, None, None)
    return maps.ravel()


def test_few_labels_give_a_smooth_map_in_range_and_bearing():
    fitted = predict_map(fit_climatology(sample_labels(400), STATION))
    ring = (RANGE_KM > 110) & (RANGE_KM < 150)
    assert fitted[ring & EASTERN].mean() > 0.65 > 0.3 > fitted[ring & ~EASTERN].mean()
    assert fitted[RANGE_KM > 550].max() < 0.03


def test_error_is_below_the_per_cell_mean_and_converges():
    for count, bound in ((5_000, 0.05), (200_000, 0.015)):
        training = sample_labels(count)
        cell_means = training.group_by("lat", "lon").mean()
        cells = STATION.grid.locate_cells(
            cell_means["lat"].to_numpy(), cell_means["lon"].to_numpy()
        )
        error = np.abs(predict_map(fit_climatology(training, STATION)) - TRUTH)[cells].mean()
        assert error < min(bound, np.abs(cell_means["heard"].to_numpy() - TRUTH[cells]).mean())


@pytest.mark.parametrize("received", [0, 1])
def test_single_class_labels_give_a_map(received):
    fitted = predict_map(fit_climatology(sample_labels(50).with_columns(heard=received), STATION))
    assert np.isfinite(fitted).all()
    assert abs(fitted[(RANGE_KM > 100) & (RANGE_KM < 200)].mean() - received) < 0.1


def test_a_saved_model_predicts_the_same_map(tmp_path):
    model = fit_climatology(sample_labels(300), STATION)
    write_model_file(model.to_file(), tmp_path / "model")
    np.testing.assert_array_equal(predict_map(open_model(tmp_path / "model")), predict_map(model))


def test_a_mismatched_station_is_rejected():
    with pytest.raises(SeakenError, match="111 km from station a"):
        predict_map(
            fit_climatology(sample_labels(50), STATION), STATION.model_copy(update={"lat": -41})
        )


@pytest.mark.parametrize(
    ("name", "message"), [("climatology", "trained first"), ("p2002", "nor one of: p2001")]
)
def test_untrained_and_unknown_model_names_are_rejected(name, message):
    with pytest.raises(SeakenError, match=message):
        open_model(name)
