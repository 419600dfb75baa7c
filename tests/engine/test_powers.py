import numba
import numpy as np
import pytest

from densemeans.engine.lanes import load, store
from densemeans.engine.powers import power


@numba.njit
def powers(values, exponent):
    out = np.empty_like(values)
    for at in range(0, len(values), 8):
        store(out, at, power(load(values, at, 8), exponent))
    return out


@pytest.mark.parametrize("exponent", [0.01, 0.5, 1.0, 1.3, 2.0, 19.6, 100.0])
def test_powers_match_numpy_and_vanish_in_place_of_underflow(exponent):
    rng = np.random.default_rng(0)
    values = np.r_[0, 1, 2, 0.5**0.5, 3 * rng.random(500), 10 ** rng.uniform(-300, 0, 504)]
    np.testing.assert_allclose(powers(values, exponent), values**exponent, 1e-12, 1e-300)
