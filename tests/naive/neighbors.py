"""Neighbours from the full matrix of distances."""

import numpy as np


def squared_distances(points, queries):
    squares = np.zeros((len(queries), len(points)))
    for j in range(points.shape[1]):
        squares += (queries[:, j, None].astype(float) - points[:, j]) ** 2
    return squares


def nearest_neighbors(points, queries, count):
    squares = squared_distances(points, queries)
    indices = squares.argsort(axis=1, kind="stable")[:, :count]
    return indices, np.sqrt(np.take_along_axis(squares, indices, axis=1))


def parts_of(rows, cuts, start, stop, slot):
    """The parts that the cuts lead to, checking that some column separates the sides of each."""
    if stop - start <= 32:
        return [rows[start:stop]]
    middle = cuts[slot]
    assert (rows[start:middle].max(axis=0) <= rows[middle:stop].min(axis=0)).any()
    left = parts_of(rows, cuts, start, middle, middle - 1)
    return left + parts_of(rows, cuts, middle, stop, middle)


def tiles(points, members, bounds, origins, scale):
    parts = np.split(points[members], bounds[1:-1])
    shifts = np.resize(origins, (len(parts), points.shape[1]))
    return [((part - shift) * scale).T for part, shift in zip(parts, shifts, strict=True)]
