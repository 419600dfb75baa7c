"""Keeping each query's k nearest neighbours, ties going to the lowest key.

A query has a line in ``keys`` and one in ``squares``, which start filled with one stand-in for
"not found". Together they are a heap with the worst on top, so ``squares[row, 0]`` is the distance
beyond which a search need not look. A short line is kept sorted, worst first, which is such a heap.
"""

from typing import Any

import numpy as np

from densemeans.engine.compiling import inner
from densemeans.engine.rows import Array

# Measured: a sorted line is the faster for 41 neighbours, and a heap for 200.
_SORTED = 64


@inner
def offer(keys: Array, squares: Array, row: int, square: float, key: int) -> None:
    """Keep a neighbour in place of the worst, if it is better."""
    if not worse(squares[row, 0], keys[row, 0], square, key):
        return
    if keys.shape[1] > _SORTED:
        _replace_top(keys, squares, row, keys.shape[1], square, key)
        return
    at: Any = np.uint64(0)
    for ahead in range(np.uint64(1), np.uint64(keys.shape[1])):
        other = squares[row, ahead]
        if other <= square and (other < square or keys[row, ahead] <= key):
            break
        squares[row, at], keys[row, at], at = other, keys[row, ahead], ahead
    squares[row, at], keys[row, at] = square, key


@inner
def sort_nearest(keys: Array, squares: Array, row: int) -> None:
    """Put a line in order, nearest first. It takes no more offers then."""
    count = keys.shape[1]
    if count <= _SORTED:
        for at in range(count // 2):
            _swap(keys, squares, row, at, count - 1 - at)
        return
    for last in range(count - 1, 0, -1):
        _swap(keys, squares, row, np.int64(0), last)
        _replace_top(keys, squares, row, last, squares[row, 0], keys[row, 0])


@inner
def _swap(keys: Array, squares: Array, row: int, a: int, b: int) -> None:
    squares[row, a], squares[row, b] = squares[row, b], squares[row, a]
    keys[row, a], keys[row, b] = keys[row, b], keys[row, a]


@inner
def worse(square: float, key: int, other_square: float, other_key: int) -> bool:
    """Whether the first neighbour is farther than the other, or as far with a higher key."""
    return (square > other_square) | ((square == other_square) & (key > other_key))


@inner
def _replace_top(keys: Array, squares: Array, row: int, size: int, square: float, key: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        a, b = np.uint64(2 * at + 1), np.uint64(min(2 * at + 2, size - 1))
        child = a + np.uint64(worse(squares[row, b], keys[row, b], squares[row, a], keys[row, a]))
        if not worse(squares[row, child], keys[row, child], square, key):
            break
        squares[row, np.uint64(at)] = squares[row, child]
        keys[row, np.uint64(at)] = keys[row, child]
        at = np.int64(child)  # type: ignore[assignment]
    squares[row, at], keys[row, at] = square, key
