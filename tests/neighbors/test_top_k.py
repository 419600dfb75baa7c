import numba
import numpy as np
import pytest

from densemeans.neighbors.top_k import offer, sort_nearest


@numba.njit
def rank(offered_keys, offered_squares, keys, squares):
    for row in range(len(keys)):
        for at in range(offered_keys.shape[1]):
            offer(keys, squares, row, offered_squares[row, at], offered_keys[row, at])
        sort_nearest(keys, squares, row)


@pytest.mark.parametrize("limit", [2.0, np.inf])
@pytest.mark.parametrize("n_offers", [0, 5, 400])
@pytest.mark.parametrize("count", [1, 2, 9, 64, 65, 130])
def test_the_kept_neighbours_are_the_first_of_a_full_sort(count, n_offers, limit):
    rng = np.random.default_rng(count)
    offered = rng.integers(50, size=(20, n_offers)), rng.integers(9, size=(20, n_offers)) / 2
    keys, squares = np.full((20, count), 99), np.full((20, count), limit)
    rank(*offered, keys, squares)
    for row in range(20):
        pairs = [*zip(offered[1][row], offered[0][row], strict=True), *[(limit, 99)] * count]
        assert list(zip(squares[row], keys[row], strict=True)) == sorted(pairs)[:count]
