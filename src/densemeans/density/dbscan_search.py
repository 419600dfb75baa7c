"""Choosing DBSCAN's radius.

The knee of the core distances knows nothing of where rows lie. It joins clusters that touch, takes
sparse ones for noise, and leaves specks in thin tails. So a sample is also split at its valleys of
density, and the radius moves from the knee for as long as DBSCAN's clusters come to fit those
groups better, or its loose ends keep vanishing.
"""

from dataclasses import dataclass

import numpy as np

from densemeans.density.dbscan import DensityClusters, DensityIndex
from densemeans.density.dbscan_radius import core_distances, knee_radius
from densemeans.density.groups import FEWEST
from densemeans.density.valleys import relative_copies, split_at_valleys
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, ArrayRows
from densemeans.geometry.hashes import locate_rows
from densemeans.geometry.samples import Sample, draw_sample

# The rows that are grouped, and those that valleys are counted in: DBIK-means' sizes.
_GROUPED, _WITNESSED = 2000, 10_000
# Core distances of wide rows are costly and vary little, so their curve has fewer.
_CURVE_CELLS, _FEWEST_CURVE_ROWS = 2**15, 256
# Wider rows are grouped on this many axes, and no row lies so far that its square leaves float32.
_AXES, _FARTHEST = 16, 1e12
# Radii tried below the knee, down to the one at which this share of the rows is core.
_RUNGS, _LEAST_CORE = 8, 0.4
# A fit that changes by less than this has not changed.
_MARGIN = 0.02
# From this fit on, the groups account for the clusters.
_GOOD_FIT = 0.9
# Fewer clusters than this may halve in one step by coincidence.
_SHARDS = 10
# A step leaves half the noise in a Gaussian tail in the plane, and nearly all scattered rows. It
# may leave this share, or more if specks vanish too: on a line it leaves 0.71.
_LEFT, _LEFT_WITH_SPECKS = 0.62, 0.8


@dataclass(frozen=True)
class _Trial:
    """DBSCAN at one radius, held against the sample's groups."""

    found: DensityClusters
    noise: float  # The weight in no cluster.
    fit: float  # The mean over groups of the Jaccard index with the likest cluster.
    ceiling: float  # What no smaller radius can exceed.
    joined: bool  # Whether two groups have the same likest cluster.
    missed: Array  # The groups of which no cluster holds three quarters.


class _Judge:
    """A sample's groups, and its first rows' core distances."""

    def __init__(self, index: DensityIndex, distinct: Sample) -> None:
        self.index, n_jobs = index, index.rows.n_jobs
        # Distinct rows are in the order of their hashes, so the first ones are a fair sample.
        sample = distinct.values[:_GROUPED]
        curve = sample[: _curve_rows(sample)]
        self.radii = core_distances(distinct.rows(n_jobs), curve, index.min_samples)
        self.n_columns = int((distinct.values != sample[0]).any(axis=0).sum())
        self.groups = _valley_groups(distinct, float(np.median(self.radii)), n_jobs)
        self.sizes = np.bincount(self.groups)
        # A small group counts for more than its rows do, but less than a large one.
        self.shares = self.sizes**0.5 / (self.sizes**0.5).sum()
        self.places = locate_rows(index.rows, sample)

    def trial(self, eps: float) -> _Trial:
        found = self.index.clusters(eps)
        labels, n_groups = found.labels[self.places], len(self.sizes)
        groups, labels = self.groups[labels >= 0], labels[labels >= 0]
        labels = np.unique(labels, return_inverse=True)[1]
        shared = np.zeros((n_groups, labels.max(initial=0) + 1))
        np.add.at(shared, (groups, labels), 1)
        likeness = shared / (self.sizes[:, None] + shared.sum(axis=0) - shared)
        held = shared.max(axis=1) / self.sizes
        likest = shared.argmax(axis=1)[held > 0]
        return _Trial(
            found,
            float(np.float32(self.index.rows.weights[found.labels < 0].sum())),
            (likeness.max(axis=1) * self.shares).sum(),
            (held * self.shares).sum(),
            len(np.unique(likest)) < len(likest),
            np.flatnonzero(held < 0.75),
        )


def search_radius(index: DensityIndex) -> DensityClusters:
    """The clusters at a radius that suits the rows."""
    announce("Choosing eps")
    distinct = draw_sample(index.rows, index.rows.n_rows)
    # So few distinct rows, each dense by itself, are kinds of row and not points on a scale.
    dense = distinct.weights.min() >= max(index.min_samples, 2)
    if len(distinct.values) < (2 * FEWEST if dense else 2):
        return index.clusters(0.0)
    judge = _Judge(index, distinct)
    knee = judge.trial(knee_radius(judge.radii, judge.n_columns))
    best = _with_sparse_groups(judge, knee)
    if knee.joined:
        best = _narrowed(judge, knee, best)
    if best.found.eps < knee.found.eps:
        return best.found
    best = _widened(judge, best)
    if len(distinct.values) > len(judge.radii):
        best = _with_rare_clusters(judge, best)
    return best.found


def _with_sparse_groups(judge: _Judge, best: _Trial) -> _Trial:
    """Move up to the knees of the groups that are missed, while that fits better."""
    while True:
        curves = (judge.radii[judge.groups[: len(judge.radii)] == group] for group in best.missed)
        knees = [knee_radius(curve, judge.n_columns) for curve in curves if len(curve)]
        if not (knees := [eps for eps in knees if eps > best.found.eps * (1 + _MARGIN)]):
            return best
        trial = judge.trial(float(np.median(knees)))
        if trial.fit < best.fit + _MARGIN:
            return best
        best = trial


def _narrowed(judge: _Judge, knee: _Trial, best: _Trial) -> _Trial:
    """Move down from the knee while groups are joined and a better fit is still possible."""
    trial, lowest = knee, np.quantile(judge.radii, _LEAST_CORE)
    for step in range(1, _RUNGS + 1):
        if not trial.joined or trial.ceiling < best.fit + _MARGIN:
            break
        trial = judge.trial(knee.found.eps * (lowest / knee.found.eps) ** (step / _RUNGS))
        best = trial if trial.fit >= best.fit + _MARGIN else best
    return best


def _widened(judge: _Judge, best: _Trial) -> _Trial:
    """Move up while each step ties up loose ends.

    The first step is short, since a long one could leap from a tail over a floor of scattered rows.
    """
    short, start = max(1 + 0.8 / max(judge.n_columns, 2), 1.1), best
    bold, healing = True, False
    while best.noise or len(best.found.sizes) > (1 if healing else len(judge.sizes)):
        plenty = best.noise >= judge.index.min_samples
        strides = 2 if bold and plenty and best is not start and best.fit >= _GOOD_FIT else 1
        trial = judge.trial(best.found.eps * short**strides)
        before, after = len(best.found.sizes), len(trial.found.sizes)
        no_worse = trial.fit >= best.fit - _MARGIN
        # Chance gaps, as along a curve, close all at about one radius. Real gaps outlast a step.
        healing = after < before if healing else before >= _SHARDS and 2 * after <= before
        healing &= no_worse or best.fit < 0.5
        most = best.noise * (_LEFT_WITH_SPECKS if after < before else _LEFT) ** strides
        # Sooner or later a few outliers would thin out by chance.
        thinned = trial.noise < most - (best is not start and after >= before) * best.noise**0.5
        if healing or (no_worse and thinned and _took_only_specks(trial, best)):
            best = trial
        elif strides > 1 and not no_worse:
            bold = False
        else:
            break
    return best


def _took_only_specks(wide: _Trial, narrow: _Trial) -> bool:
    """Whether the clusters that larger ones swallowed were light, or shards of the groups."""
    trunks, sizes = _trunks(wide.found, narrow.found), narrow.found.sizes
    shards = len(sizes) - np.count_nonzero(trunks) >= _SHARDS and wide.fit >= narrow.fit + _MARGIN
    return bool(shards or sizes.sum() - trunks.sum() <= 3 * narrow.noise)


def _with_rare_clusters(judge: _Judge, best: _Trial) -> _Trial:
    """Move up to the noise's own knee if much of it is clusters, too rare for the sample."""
    rows, min_samples = judge.index.rows, judge.index.min_samples
    if best.noise < 2 * min_samples:
        return best
    loose = best.found.labels < 0
    noise = draw_sample(ArrayRows(rows.values[loose], rows.weights[loose]), rows.n_rows)
    if len(noise.values) < 2:
        return best
    curve = noise.values[: _curve_rows(noise.values)]
    radii = core_distances(noise.rows(rows.n_jobs), curve, min_samples)
    # Not the knee itself: stray rows among the noise would set it.
    eps = 2 * float(np.quantile(radii, 0.5))
    if eps <= best.found.eps:
        return best
    trial = judge.trial(eps)
    trunks, sizes = _trunks(trial.found, best.found), trial.found.sizes
    grown = (sizes - trunks)[(trunks < best.noise) & (sizes >= 2 * min_samples)].sum()
    apart = trial.fit >= best.fit - _MARGIN and _took_only_specks(trial, best)
    return trial if apart and grown > best.noise / 5 and grown > trial.noise else best


def _trunks(wide: DensityClusters, narrow: DensityClusters) -> Array:
    """For each cluster at the wider radius, the weight of the largest one that it grew from."""
    homes, trunks = np.zeros(len(narrow.sizes), np.intp), np.zeros(len(wide.sizes))
    homes[narrow.labels[narrow.cores]] = wide.labels[narrow.cores]
    np.maximum.at(trunks, homes, narrow.sizes)
    return trunks


def _curve_rows(values: Array) -> int:
    return min(max(_CURVE_CELLS // values.shape[1], _FEWEST_CURVE_ROWS), _GROUPED)


def _valley_groups(distinct: Sample, unit: float, n_jobs: int | None) -> Array:
    """The group of each of the first rows. ``unit`` is a usual distance between neighbours."""
    values = distinct.values[:_WITNESSED].astype(np.float64)
    if len(values) < 2 * FEWEST:
        return np.zeros(len(values), np.intp)
    values -= np.sort(values[:11], axis=0)[5]  # A median, which no far row can shift.
    values /= unit
    points = _projected(values.clip(-_FARTHEST, _FARTHEST, out=values)).astype(np.float32)
    points = points[:, (points != points[0]).any(axis=0)]
    copies = relative_copies(distinct.weights[:_WITNESSED])
    witnesses = points.repeat(copies - (np.arange(len(points)) < _GROUPED), axis=0)
    grouping = split_at_valleys(
        points[:_GROUPED], copies[:_GROUPED], witnesses, points.shape[1], n_jobs
    )
    return grouping.labels


def _projected(offsets: Array) -> Array:
    """Wide rows on about their main axes, from one step of subspace iteration."""
    if offsets.shape[1] <= _AXES:
        return offsets
    sample = offsets[:_GROUPED]
    # Each row counts as if of unit length, or far rows would take every axis.
    squares = np.einsum("ij,ij->i", sample, sample)[:, None] + 1e-30
    return offsets @ np.linalg.qr(sample.T @ (sample @ sample[:_AXES].T / squares))[0]
