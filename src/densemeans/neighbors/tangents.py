"""Where points lie along a curve, their neighbours on it count and those beside it do not."""

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array, frozen

# The neighbours that show a point's direction, and the most columns in which it is looked for.
_NEAREST, _WIDEST = 6, 8
# Directions count from the first straightness, and in full from the second. A line has 1, and a
# round patch of a plane 0.5.
_BENT, _STRAIGHT = 0.7, 0.8
_POWER, _LEAST = 2, 1e-6


def alignments(points: Array, others: Array) -> Array:
    """For the edge from each point to each of its ``others``, a factor from 0 to 1."""
    if not 1 < points.shape[1] <= _WIDEST or others.shape[1] < 2:
        return np.ones(others.shape)
    near = np.concatenate([points[:, None], points[others[:, :_NEAREST]]], axis=1)
    near -= near.mean(axis=1, keepdims=True)
    near /= np.sqrt(np.square(near).sum(axis=(1, 2), keepdims=True)) + 1e-300
    scatters = np.einsum("nki,nkj->nij", near, near)
    straightness = np.square(scatters).sum(axis=(1, 2)) + 1e-300
    usual = straightness[others].mean(axis=1)
    powers = _POWER * np.clip((usual - _BENT) / (_STRAIGHT - _BENT), 0, 1)
    scatters /= straightness[:, None, None]
    return _along(frozen(points), frozen(others, np.int64), frozen(scatters), powers)


@kernel
def _along(points: Array, others: Array, scatters: Array, powers: Array) -> Array:
    """The product of an edge's squared cosines to the curve at its two ends, to a power."""
    factors, width = np.ones(others.shape), points.shape[1]
    for point in range(len(points)):
        for at in range(others.shape[1]):
            other = others[point, at]
            power = min(powers[point], powers[other])
            square = own = theirs = 0.0
            for i in range(width if power else 0):
                step = points[other, i] - points[point, i]
                square += step * step
                for j in range(width):
                    product = step * (points[other, j] - points[point, j])
                    own += product * scatters[point, i, j]
                    theirs += product * scatters[other, i, j]
            if square:
                cosines = own / square * (theirs / square)
                factors[point, at] = min(max(cosines, _LEAST), 1.0) ** power
    return factors
