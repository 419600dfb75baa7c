"""Choosing the fuzzifier m, and the reach of possibilistic clusters, from the rows."""

import math

import numpy as np
from sklearn.utils.extmath import randomized_svd

from densemeans.engine.rows import Array, make_block
from densemeans.fuzzy.sheets import Frame
from densemeans.geometry.distances import row_costs, unit_length
from densemeans.geometry.nearest import label_block
from densemeans.geometry.samples import Sample

# How far m goes from 1 towards the value at which all centres meet; tuned on public tables.
_MARGIN = 0.6
_LEAST_M = 1.001


def choose_m(sample: Sample, frame: Frame) -> float:
    """The usual m = 2, or less where the columns are so many that the centres would meet.

    The bounds are those of Schwämmle and Jensen (2010) and of Yu, Cheng and Huang (2004).
    """
    points, weight = frame.enter(sample.values), sample.weights.sum()
    n, p = max(weight, len(points)), int(np.count_nonzero(np.ptp(points, axis=0)))
    if p <= 2:  # Both bounds are then above 2.
        return 2.0
    decline = p ** (-0.0406 * math.log(n) - 0.1134)
    by_shape = 1 + (1418 / n + 22.05) / p**2 + (12.33 / n + 0.243) * decline
    shares = sample.weights / weight
    directions = unit_length(points - shares @ points) * np.sqrt(shares)[:, None]
    top = randomized_svd(directions, 1, power_iteration_normalizer="none", random_state=0)[1][0]
    meeting = 1 / (1 - 2 * top**2) if top**2 < 0.5 else math.inf
    # Rounding hides the last bits of BLAS, which vary with its threads.
    return max(round(float(min(2.0, by_shape, 1 + _MARGIN * (meeting - 1))), 3), _LEAST_M)


def typical_costs(sample: Sample, frame: Frame, centers: Array, decay: float) -> Array:
    """The median cost of the rows nearest to each centre.

    The textbook's mean over all rows, weighted by uᵐ, is so large that the centres merge.
    """
    block = make_block(sample.values, None, 0)
    labels = label_block(block, centers)
    costs = row_costs(block, labels, np.array(centers, np.float64), frame.scale)[1]
    # A cluster of identical rows still needs some reach: a thousandth of the spread.
    medians = np.full(len(centers), (1e-3 * frame.spread) ** 2)
    for c in range(len(centers)):
        inside, weights = costs[labels == c], sample.weights[labels == c]
        if inside.any():
            median = np.quantile(inside, 0.5, weights=weights, method="inverted_cdf")
            mean = np.average(inside, weights=weights)
            medians[c] = median if median > 1e-6 * mean else mean
    return -2 * np.expm1(-decay * medians) if decay else medians
