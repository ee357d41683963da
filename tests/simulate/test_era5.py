import numpy as np
import pytest

from seaken.simulate.era5 import compute_duct_variables

HEIGHTS = np.arange(0, 1001, 100, dtype=np.float32)


def describe_duct(*m):
    variables = compute_duct_variables(np.array([m], np.float32), HEIGHTS[: len(m)])
    return {name: float(values[0]) for name, values in variables.items()}


def test_all_variables_are_minus_one_without_trapping_layer():
    assert set(describe_duct(300, 312, 324, 324).values()) == {-1}


def test_an_elevated_duct_begins_where_m_equals_that_at_the_layers_top():
    assert describe_duct(300, 310, 320, 330, 327, 315, 325) == pytest.approx(
        {"dctb": 150, "tplb": 300, "tplt": 500, "dndza": 0.232, "dndzn": 0.277}
    )


def test_strong_elevated_layer_gives_surface_based_duct():
    variables = describe_duct(300, 310, 290, 300)
    assert (variables["dctb"], variables["tplb"], variables["tplt"]) == (0, 100, 200)


def test_only_the_lowest_layer_is_reported():
    assert describe_duct(300, 298, 310, 250, 260) == pytest.approx(
        {"dctb": 0, "tplb": 0, "tplt": 100, "dndza": 0.177, "dndzn": 0.177}
    )
