"""What is kept of a stream, and how a batch changes it.

Each row moves its nearest centre, which stays the mean of the rows that it has taken (MacQueen
1967). The rows are then condensed into micro-centres. When the stream has grown or changed, those
are clustered again from the present centres, which undoes what the order of the rows did.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from densemeans.engine.rows import Array, Block, make_block
from densemeans.geometry.distances import scale_for, unit_length
from densemeans.geometry.nearest import label_block, labels_and_gaps
from densemeans.geometry.survey import require_summable
from densemeans.kmeans.large.clusters import Clusters
from densemeans.kmeans.large.search import LocalSearch, Schedule
from densemeans.kmeans.online.micro import Labelled, condense
from densemeans.kmeans.online.numbers import keep_numbers

# This many micro-centres are kept for each cluster. Narrow rows need more, and can afford them.
_PER_CLUSTER, _MOST_PER_CLUSTER, _CHEAP_CELLS, _FEWEST = 24, 128, 2**17, 512
# Rows wait to be condensed until they have this many cells, or fill so many batches.
_WAITING_CELLS, _WAITING_BATCHES = 2**22, 256
# The micro-centres are clustered again when the weight, or J per weight, has grown by this factor.
_GROWTH, _WORSENING = 1.5, 1.03
_LIST_LENGTH, _SCHEDULE = 15, Schedule(np.array([0.15, 0.05]), 3, 2, 2, 15)


@dataclass(frozen=True)
class Summary:
    """The clusters' ``means`` and ``weights``, which are those of ``micro`` and ``waiting``.

    Errors are kept as root mean squares, which stay in range wherever the rows do.
    """

    n_wanted: int
    means: Array
    weights: Array
    micro: Labelled
    waiting: tuple[Labelled, ...]
    largest: float  # No value so far is larger, whatever its sign.
    spread: float  # Of all rows about their centres.
    reviewed_weight: float  # These two are as they were after the last clustering.
    reviewed_spread: float

    @property
    def scale(self) -> float:
        """A scale for the distances among all rows so far."""
        return scale_for(2 * self.largest)

    @property
    def error(self) -> float:
        """J of all rows so far, in scaled units."""
        return float(self.weights.sum()) * (self.spread * self.scale) ** 2

    @property
    def size(self) -> int:
        """The micro-centres that are kept, give or take a half."""
        cheap = min(_CHEAP_CELLS // (self.means.shape[1] + 16), _MOST_PER_CLUSTER * self.n_wanted)
        return max(_PER_CLUSTER * self.n_wanted, cheap, _FEWEST)

    def with_error(self, error: float) -> Self:
        """The same, with this scaled J."""
        return replace(self, spread=math.sqrt(max(error, 0) / self.weights.sum()) / self.scale)

    def reviewed(self) -> Self:
        """The same, noted as freshly clustered."""
        return replace(self, reviewed_weight=float(self.weights.sum()), reviewed_spread=self.spread)

    def centers(self, spherical: bool) -> Array:
        """The centres that label rows."""
        return unit_length(self.means) if spherical else self.means


def summary_of(n_wanted: int, centers: Array, weights: Array, spread: float) -> Summary:
    """The summary of a fit whose rows are gone: its centres stand for them."""
    means, weights = np.array(centers, np.float64, order="C"), np.array(weights, np.float64)
    micro = Labelled(means, weights, np.arange(len(means), dtype=np.int32))
    return Summary(n_wanted, means, weights, micro, (), _largest(means), spread, 0, 0).reviewed()


def first_summary(n_wanted: int, rows: Labelled, n_clusters: int) -> Summary:
    """The summary of a fit whose rows are at hand."""
    summary = summary_of(n_wanted, *rows.means(n_clusters), 0.0)
    summary = replace(summary, largest=_largest(rows.values))
    costs = rows.costs(summary.means, summary.scale)[1]
    micro = condense(rows, costs, summary.means, summary.scale, summary.size)
    return replace(summary, micro=micro).with_error(costs.sum()).reviewed()


def weighty(block: Block, labels: Array) -> Labelled:
    """A copy of the block's rows that have weight."""
    kept = np.flatnonzero(block.weights)
    return Labelled(block.values.take(kept, axis=0), block.weights[kept], labels[kept])


def learn(
    summary: Summary, block: Block, spherical: bool, dtype: np.dtype, n_jobs: int | None
) -> tuple[Summary, Array, Array]:
    """Take in a batch. Returns the new summary, its centres as ``dtype``, and the rows' labels."""
    before = summary.centers(spherical).astype(dtype)
    labels, gaps = labels_and_gaps(block, before)
    summary = _absorb(summary, weighty(block, labels))
    grown = summary.weights.sum() > _GROWTH * summary.reviewed_weight
    if grown or summary.spread > _WORSENING**0.5 * summary.reviewed_spread:
        summary = _review(_condensed(summary), n_jobs)
    elif _is_full(summary):
        summary = _condensed(summary)
    centers = summary.centers(spherical).astype(dtype)
    if len(centers) != len(before):
        return summary, centers, label_block(block, centers)
    scale = scale_for(float(np.abs(steps := np.subtract(centers, before, dtype=float)).max()))
    shifts = np.sqrt(np.square(steps * scale).sum(axis=1)) * (1.001 / scale)
    if len(unsure := np.flatnonzero(~(gaps > shifts[labels] + shifts.max()))):
        labels[unsure] = label_block(make_block(block.values.take(unsure, 0), None, 0), centers)
    return summary, centers, labels


def _largest(values: Array) -> float:
    require_summable(largest := float(max(values.max(), -values.min())))
    return largest


def _absorb(summary: Summary, rows: Labelled) -> Summary:
    """Move each mean to take in its new rows."""
    summary = replace(summary, largest=max(summary.largest, _largest(rows.values)))
    arrivals, added = rows.means(len(summary.means))
    weights = summary.weights + added
    shifts = (arrivals - summary.means) * (added / weights)[:, None]
    means, scale = summary.means + shifts, summary.scale
    error = summary.error + rows.costs(means, scale)[0].sum()
    error += (summary.weights * np.square(shifts * scale).sum(axis=1)).sum()
    moved = replace(summary, means=means, weights=weights, waiting=(*summary.waiting, rows))
    return moved.with_error(error)


def _is_full(summary: Summary) -> bool:
    n_rows = sum(len(part.weights) for part in summary.waiting)
    most = max(_WAITING_CELLS // (summary.means.shape[1] + 16), summary.size)
    return n_rows >= most or len(summary.waiting) >= _WAITING_BATCHES


def _condensed(summary: Summary) -> Summary:
    """The waiting rows get micro-centres by their share of the weight or of J."""
    rows, means, scale = Labelled.joined(summary.waiting), summary.means, summary.scale
    costs = rows.costs(means, scale)[1]
    share = max(rows.weights.sum() / summary.weights.sum(), costs.sum() / (summary.error or 1.0))
    count = int(summary.size * min(share, 1.0)) + summary.n_wanted
    micro = Labelled.joined((summary.micro, condense(rows, costs, means, scale, count)))
    if len(micro.weights) > 1.5 * summary.size:
        micro = condense(micro, micro.costs(means, scale)[1], means, scale, summary.size)
    return replace(summary, micro=micro, waiting=())


def _review(summary: Summary, n_jobs: int | None) -> Summary:
    """Cluster the micro-centres again, from their present labels."""
    micro, scale = summary.micro, summary.scale
    points = micro.points(summary.means, scale)
    search = LocalSearch(
        Clusters(points, micro.labels.copy(), summary.n_wanted, n_jobs), _LIST_LENGTH
    )
    search.settle(1)
    search.breathe(_SCHEDULE)
    n_found = int(search.clusters.labels.max()) + 1
    labels = keep_numbers(micro.labels, search.clusters.labels, micro.weights, n_found)
    means, weights = (moved := replace(micro, labels=labels)).means(n_found)
    gain = micro.costs(summary.means, scale)[0].sum() - moved.costs(means, scale)[0].sum()
    found = replace(summary, means=means, weights=weights, micro=moved)
    return found.with_error(summary.error - gain).reviewed()
