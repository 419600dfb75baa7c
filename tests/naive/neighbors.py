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
