"""Groups that overlap or cross without a sure valley, but that a mixture of Gaussians explains.

A mixture can tile a ring or a disc too, but then further components keep gaining. Once each real
group has one, more gain only what chance gives.
"""

import math
from typing import NamedTuple

import numpy as np
from sklearn.metrics.cluster import contingency_matrix

from densemeans.density.borders import FEWEST
from densemeans.engine.progress import listening
from densemeans.engine.rows import Array, ArrayRows
from densemeans.geometry.survey import bounding_box
from densemeans.mixture.em import Run, from_labels, iterate
from densemeans.mixture.guards import Guards
from densemeans.mixture.model import Mixture, column_units
from densemeans.mixture.results import labels_of, memberships_of, scores_of
from densemeans.selection.prototypes import halved

# Full covariances in more columns need more rows than a group has.
_WIDEST, _POINTS_PER_GROUP = 8, 15
_FITTED, _PER_GROUP = 2000, 150
_ROUNDS, _STEPS, _TOL = 4, 25, 1e-4
# The least variance of a component, as shares of a coordinate's own and of its grain.
_FLOOR, _GRAINS = 1e-5, 0.3
# For each parameter, spare components gain up to this much log-likelihood by chance.
_CHANCE = 0.8
# More is forgiven if the least needed component gains this many times as much.
_ELBOW = 30
# Components with under this share of their points on one side of the valleys are no groups.
_WITHIN = 0.7


class Components(NamedTuple):
    """Each point's component, and the mixture's ``doubt`` of it.

    That is its expected errors, as a share of those made by giving all points to the largest.
    """

    labels: Array
    doubt: float


def gaussian_groups(
    points: Array, grain: Array, scatter: float, groups: Array
) -> Components | None:
    """Two or more components that explain the points, if there are such.

    From the valleys' ``groups``, all components are halved and needless ones united, until their
    number stops growing. ``scatter`` is that of `NeighborGraph`.
    """
    scarce = len(points) < _POINTS_PER_GROUP * max(groups.max() + 1, 3)
    if scarce or points.shape[1] > _WIDEST or not points.var(axis=0).all():
        return None
    rows = ArrayRows(points[: max(_FITTED, _PER_GROUP * (groups.max() + 1))], None, 1)
    floor = _FLOOR * points.var(axis=0) + _GRAINS * grain
    units = column_units(bounding_box(rows), "full", floor)
    guards = Guards(floor * units.scales**2, borrows=True)

    def fitted(labels: Array) -> Run:
        labels = np.unique(labels, return_inverse=True)[1]
        start = from_labels(rows, labels, labels.max() + 1, "full", units, guards)
        with listening(None):
            return iterate(rows, start, guards, _STEPS, _TOL)

    n_parameters = (points.shape[1] + 1) * (points.shape[1] + 2) / 2
    labels = groups[: rows.n_rows]
    for _ in range(_ROUNDS):
        labels = np.unique(labels, return_inverse=True)[1]
        count = labels.max() + 1
        finer = fitted(halved(rows.values, labels, np.arange(count))[0])
        needed = _pruned(rows, finer.mixture, n_parameters * math.log(rows.n_rows) / 2)
        run = fitted(labels_of(rows, needed))
        labels, found = labels_of(rows, run.mixture), len(run.mixture.weights)
        if found <= count:
            break
    else:
        return None
    if found < 2:
        return None
    spare = max(len(finer.mixture.weights) - found, 1)
    gain = (finer.log_likelihood - run.log_likelihood) * rows.n_rows / spare
    if gain > max(_CHANCE * scatter * n_parameters, _unions(rows, run.mixture)[1].min() / _ELBOW):
        return None
    shared = run.mixture.take(np.flatnonzero(np.bincount(labels, minlength=found) >= FEWEST))
    shares = memberships_of(ArrayRows(points, None, 1), shared)
    labels = np.unique(shares.argmax(axis=1), return_inverse=True)[1]
    within = contingency_matrix(labels, groups).max(axis=1).sum()
    if not labels.max() or within < _WITHIN * len(labels):
        return None
    errors = len(labels) - shares.max(axis=1).sum()
    return Components(labels, errors / (len(labels) - np.bincount(labels).max()))


def _pruned(rows: ArrayRows, mixture: Mixture, price: float) -> Mixture:
    """Unite components for as long as that loses less log-likelihood than ``price``."""
    while len(mixture.weights) > 1:
        pairs, losses = _unions(rows, mixture)
        owners, free = np.arange(len(mixture.weights)), np.ones(len(mixture.weights), bool)
        for pair in pairs[losses.argsort(kind="stable")[: np.count_nonzero(losses < price)]]:
            if free[pair].all():
                owners[pair], free[pair] = pair[0], False
        if free.all():
            break
        mixture = _pooled(mixture, owners == np.unique(owners)[:, None])
    return mixture


def _unions(rows: ArrayRows, mixture: Mixture) -> tuple[Array, Array]:
    """Each component with the one that shares most of its rows, and what uniting them loses."""
    shares = memberships_of(rows, mixture)
    masses = shares.sum(axis=0) + 1e-300
    overlaps = np.einsum("ia,ib->ab", shares, shares) / np.minimum.outer(masses, masses)
    np.fill_diagonal(overlaps, -1)
    pairs = np.unique(np.sort([np.arange(len(masses)), overlaps.argmax(axis=1)], axis=0).T, axis=0)
    unions = _pooled(mixture, np.eye(len(masses), dtype=bool)[pairs].any(axis=1))
    ratios = np.exp(np.minimum(scores_of(rows, unions) - scores_of(rows, mixture), 100))
    after = (1 - shares[:, pairs].sum(axis=2)).clip(0) + memberships_of(rows, unions) * ratios[
        :, None
    ]
    return pairs, -np.log(after + 1e-30).sum(axis=0)


def _pooled(mixture: Mixture, members: Array) -> Mixture:
    """For each line of a mask, one Gaussian with the moments of those components."""
    weights = (members * mixture.weights).sum(axis=1)
    shares = members * mixture.weights / weights[:, None]
    means = np.einsum("uc,cj->uj", shares, mixture.means)
    gaps = mixture.means - means[:, None]
    covariances = np.einsum("uc,cij->uij", shares, mixture.covariances)
    covariances += np.einsum("uc,uci,ucj->uij", shares, gaps, gaps)
    return Mixture("full", mixture.units, weights, means, covariances)
