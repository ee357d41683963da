import polars as pl
import pytest

from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.simulate import simulate_world


@pytest.fixture(scope="package")
def world(tmp_path_factory):
    return simulate_world(tmp_path_factory.mktemp("world"), days=3, seed=4, bbox="5.5,41,10.5,44.5")


@pytest.fixture(scope="package")
def log(world):
    return read_ais(world.log)


@pytest.fixture(scope="package")
def faults(world):
    return pl.read_csv(world.truth / "faults.csv", try_parse_dates=True)
