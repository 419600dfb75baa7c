"""What a one-pass model remembers: a bounded set of micro-clusters, and each cluster's tally."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from densemeans.engine.columns import Columns
from densemeans.engine.compiling import inner, kernel
from densemeans.engine.rows import Array, Block, Rows, State
from densemeans.errors import NotFiniteError
from densemeans.neighbors.mixed import MixedIndex, without_gaps
from densemeans.streaming.metric import MISSING_CATEGORY, MixedMetric

NONE = -1  # No cluster yet, or no class.
NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Arrivals(Columns):
    """Rows as they came: their values, weights, classes and numbers in the stream."""

    values: Array
    weights: Array
    classes: Array
    numbers: Array


@dataclass(frozen=True)
class RowTally(Columns):
    """For each micro-cluster or cluster: its weight, its first row, and its weight by class."""

    counts: Array
    first_seen: Array
    votes: Array

    @classmethod
    def blank(cls, count: int, n_classes: int) -> Self:
        return cls(np.zeros(count), np.full(count, NEVER), np.zeros((count, n_classes)))

    def pooled(self, owners: Array, count: int) -> "RowTally":
        """The tally of ``count`` things, each made of the entries that it owns."""
        total = RowTally.blank(count, self.votes.shape[1])
        np.add.at(total.counts, owners, self.counts)
        np.minimum.at(total.first_seen, owners, self.first_seen)
        np.add.at(total.votes, owners, self.votes)
        return total

    def with_classes(self, n_classes: int) -> "RowTally":
        more = n_classes - self.votes.shape[1]
        return RowTally(self.counts, self.first_seen, np.pad(self.votes, ((0, 0), (0, more))))


@dataclass(frozen=True)
class MicroClusters(Columns):
    """Rows that stand for those near them. A cluster is its micro-clusters, so it has any shape."""

    values: Array
    points: Array
    clusters: Array
    tally: RowTally


@dataclass(frozen=True)
class Observations(Columns):
    """What a model made of rows: their clusters, anomaly scores and likeliest classes."""

    clusters: Array
    anomalies: Array
    classes: Array

    @classmethod
    def blank(cls, count: int) -> Self:
        return cls(np.full(count, NONE), np.full(count, np.nan), np.full(count, NONE))


@dataclass
class MicroClustering:
    """Micro-clusters and clusters: all that is needed to judge a row."""

    metric: MixedMetric
    micros: MicroClusters
    clusters: RowTally
    _lookup: MixedIndex | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def lookup(self) -> MixedIndex:
        """Built once: where micro-clusters move or are added, a new clustering is made."""
        if self._lookup is None:
            self._lookup = MixedIndex(self.micros.points, self.metric.n_numbers)
        return self._lookup

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lookup": None}

    def with_classes(self, n_classes: int) -> "MicroClustering":
        micros = self.micros
        tally = micros.tally.with_classes(n_classes)
        wider = MicroClusters(micros.values, micros.points, micros.clusters, tally)
        return MicroClustering(self.metric, wider, self.clusters.with_classes(n_classes))

    def locate(self, values: Array, n_jobs: int | None = 1) -> tuple[Array, Array]:
        """Each row's nearest micro-cluster, and its distance Dmin."""
        return self.lookup.nearest(self.metric.points(values), n_jobs)

    def filled_points(self, values: Array) -> Array:
        """Rows as points, with missing values taken from their nearest micro-clusters."""
        return without_gaps(self.metric.points(values), self.metric.n_numbers, self.micros.points)

    def majorities(self) -> Array:
        """Each micro-cluster's commonest class, or else its cluster's."""
        return _majorities(self.micros.tally.votes, self.clusters.votes, self.micros.clusters)

    def typical(self) -> Array:
        """For each cluster, the weighted median of each number and the mode of each category."""
        micros, numeric = self.micros, self.metric.order[: self.metric.n_numbers]
        typical = np.full((len(self.clusters), micros.values.shape[1]), np.nan)
        for cluster in np.unique(micros.clusters):
            members = micros[micros.clusters == cluster]
            for at, column in enumerate(members.values.T):
                known = ~np.isnan(column) if at in numeric else column != MISSING_CATEGORY
                levels, places = np.unique(column[known], return_inverse=True)
                if len(levels):
                    weights = np.bincount(places, members.tally.counts[known])
                    middle = np.searchsorted(weights.cumsum(), weights.sum() / 2)
                    typical[cluster, at] = levels[middle if at in numeric else weights.argmax()]
        return typical


def refuse_infinity(values: Array, start: int = 0) -> None:
    """Raise for the first infinite value. NaN is only a missing one."""
    if (endless := np.isinf(values)).any():
        row, column = divmod(int(endless.argmax()), values.shape[1])
        raise NotFiniteError(np.inf, start + row, column)


def locate_rows(rows: Rows, clustering: MicroClustering) -> tuple[Array, Array]:
    """`MicroClustering.locate` on every core."""
    rows.fold(_locate_step, clustering)
    return rows.collect("micros"), rows.collect("distances")


def _locate_step(block: Block, state: State, clustering: MicroClustering) -> None:
    refuse_infinity(block.values, block.start)
    state["micros"], state["distances"] = clustering.locate(block.values)


@inner
def majority(votes: Array, at: int) -> int:
    best, most = NONE, 0.0
    for kind in range(votes.shape[1]):
        if votes[at, kind] > most:
            best, most = kind, votes[at, kind]
    return best


@inner
def likeliest(micro_votes: Array, cluster_votes: Array, micro: int, cluster: int) -> int:
    own = majority(micro_votes, micro)
    return own if own != NONE else majority(cluster_votes, cluster)


@kernel
def _majorities(micro_votes: Array, cluster_votes: Array, clusters: Array) -> Array:
    classes = np.empty(len(clusters), np.int64)
    for micro in range(len(clusters)):
        classes[micro] = likeliest(micro_votes, cluster_votes, micro, clusters[micro])
    return classes
