"""Choosing DBSCAN's radius: the one at which its clusters agree best with the valleys' groups.

Radii are tried from small to large, until the clusters settle: from there on they could only unite.
"""

from dataclasses import dataclass

import numpy as np

from densemeans.density.dbscan import DensityClusters, DensityIndex
from densemeans.density.merging import parted_groups
from densemeans.engine.progress import announce, listening
from densemeans.engine.rows import Array, ArrayRows
from densemeans.geometry.hashes import locate_rows
from densemeans.geometry.samples import draw_sample
from densemeans.neighbors.exact import nearest_neighbors
from densemeans.selection.scene import draw_scene

# The rows whose groups are found. Twice as many gained little.
_GROUPED = 3000
# Borders count from these log-odds. A faint one does little harm unless some radius bears it out.
_FAINT = -0.8
# The first radius makes this share of the rows core, as judged from so many of them.
_LEAST_CORE, _POLLED = 0.3, 256
_HELD_NEIGHBORS = 2**21  # 32 MB of indices and distances.
# Clusters have settled if their number lasts over this many radii, and they hold this share of
# every group.
_LASTING, _HELD = 3, 0.7
# A step leaves half the noise in a cluster's tail, and over this share of scattered rows. Noise
# under the second share of all rows may yet be clusters that are too rare for the sample.
_LEFT, _SCATTERED = 0.8, 0.01
# An agreement that differs by less than this is no better.
_MARGIN = 0.02
# Groups that touch are apart only among specks, so a surplus cluster counts for less than a group.
_SURPLUS = 0.5
# Fewer distinct rows than this, each dense by itself, are kinds of row and not points on a scale.
_FEWEST_ON_A_SCALE = 12


@dataclass(frozen=True)
class _Trial:
    """DBSCAN at one radius, and how many points each group shares with noise and each cluster."""

    found: DensityClusters
    shared: Array

    def agreement(self, lasting: bool = False) -> float:
        """The mean Jaccard index of a group and its likest cluster. Surplus clusters score 0.

        Each counts as the root of its size. ``lasting`` clusters may divide a group, since all the
        rows show gaps that a sample cannot.
        """
        sizes, shared = self.shared.sum(axis=1), self.shared[:, 1:]
        if not shared.size:
            return 0.0
        if lasting:
            shared = shared @ np.eye(len(sizes), dtype=int)[shared.argmax(axis=0)]
        likeness = shared / (sizes[:, None] + shared.sum(axis=0) - shared)
        surplus = np.delete(shared.sum(axis=0), likeness.argmax(axis=1))
        total = np.sqrt(sizes).sum() + _SURPLUS * np.sqrt(surplus).sum()
        return float((likeness.max(axis=1) * np.sqrt(sizes)).sum() / total)


def search_radius(index: DensityIndex) -> DensityClusters:
    """The clusters at a radius that suits the rows."""
    announce("Choosing eps")
    rows = index.rows
    distinct = draw_sample(rows, rows.n_rows)
    dense = distinct.weights.min() >= max(index.min_samples, 2)
    if len(distinct.values) < (_FEWEST_ON_A_SCALE if dense else 2):
        return index.clusters(0.0)
    radii = _core_distances(distinct.rows(rows.n_jobs), index.min_samples)
    eps = float(np.quantile(radii, _LEAST_CORE))
    if distinct.weights.sum() < index.min_samples:  # All is noise at any radius.
        return index.clusters(eps)
    scene = draw_scene(rows, size=_GROUPED)
    groups = np.zeros(1, int)
    if len(scene.points) > 1:
        groups = parted_groups(scene.graph, lambda border: border.log_odds > _FAINT)
    places = locate_rows(rows, scene.sample.values)[scene.sources]

    def attempt(eps: float) -> _Trial:
        with listening(None):
            found = index.clusters(eps)
        labels = np.unique(np.append(-1, found.labels[places]), return_inverse=True)[1][1:]
        shared = np.zeros((groups.max() + 1, labels.max() + 1), int)
        np.add.at(shared, (groups, labels), 1)
        return _Trial(found, shared)

    n_columns = int((scene.values != scene.values[0]).any(axis=0).sum())
    step = max(1 + 0.8 / max(n_columns, 2), 1.1)  # Each ball is twice the one before, or more.
    best = attempt(eps)
    recent = [best]
    while not _have_settled(recent) and 0 < (eps := eps * step) < np.inf:
        recent = [*recent, attempt(eps)][-_LASTING:]
        best = recent[-1] if recent[-1].agreement() > best.agreement() + _MARGIN else best
    middle = recent[len(recent) // 2]
    settled = middle.agreement(_are_lasting(recent))
    # Groups that touch are apart over only a narrow range.
    for power in () if settled > 1 - _MARGIN else (0.5, 0.25):
        beside = [attempt(best.found.eps * step**part) for part in (power, -power)]
        best = max(best, *beside, key=_Trial.agreement)
    return (middle if settled >= best.agreement() - _MARGIN else best).found


def _have_settled(recent: list[_Trial]) -> bool:
    """Whether every group is held, and the clusters last or only scattered rows are left."""
    if len(recent) < _LASTING:
        return False
    shared, wider = recent[-2].shared, recent[-1].shared
    if (shared[:, 1:].sum(axis=1) < _HELD * shared.sum(axis=1)).any():
        return False
    noise = shared[:, 0].sum()
    scattered = noise > _SCATTERED * shared.sum() and wider[:, 0].sum() > _LEFT * noise
    return bool(scattered) or _are_lasting(recent)


def _are_lasting(trials: list[_Trial]) -> bool:
    return len({len(trial.found.sizes) for trial in trials}) == 1


def _core_distances(distinct: ArrayRows, min_samples: int) -> Array:
    """For the first rows, the least radius that holds ``min_samples`` and another distinct row.

    Where all rows together weigh less, it is the radius that holds them all.
    """
    count = max(min_samples, 2)
    while True:
        count = min(count, distinct.n_rows)
        queries = distinct.values[: max(min(_POLLED, _HELD_NEIGHBORS // count), 1)]
        found = nearest_neighbors(distinct.values, queries, count, distinct.n_jobs)
        short = (distinct.weights[found.indices].cumsum(axis=1) < min_samples).sum(axis=1)
        if (short < count).all() or count == distinct.n_rows:
            return found.distances[np.arange(len(short)), short.clip(1, count - 1)]
        count *= 4
