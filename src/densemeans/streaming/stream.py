"""What DBIK-means and IK-means share on a stream: a sample phase, then one pass.

Everything happens at set numbers of rows seen, never at the end of a call, so the sizes of the
batches cannot matter.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array, ArrayRows, Rows
from densemeans.geometry.hashes import hash_rows
from densemeans.streaming.batch import add_votes
from densemeans.streaming.micro_clusters import (
    Arrivals,
    MicroClustering,
    MicroClusters,
    Observations,
    RowTally,
    likeliest,
)

FIRST_GROUPING = 32
# A stream of few distinct rows would never fill its sample; it settles after this many samples.
_PATIENCE = 4
# The most rows that are searched at once, which bounds the temporary arrays.
LONGEST_RUN = 2**14


@dataclass
class Stream:
    """A model in the course of a stream.

    Until the sample is full its rows are ``held``, and the clustering is drawn ``_groupings``
    times as they double, and sooner if they change. Clusters numbered from ``n_settled`` on
    appeared afterwards.
    """

    categorical: Array
    sample_size: int
    n_classes: int = 0
    seen: int = 0
    held: Arrivals | None = None
    clustering: MicroClustering | None = None
    n_settled: int | None = None
    #: By id, the last typical values of the clusters that a new drawing did away with.
    retired: Array | None = None

    # Whether a new cluster of the sample phase takes the id of one that has just gone.
    _reuses: ClassVar[bool] = False
    _groupings: ClassVar[int] = 1

    def fit(self, rows: Rows, classes: Array | None = None) -> None:
        """Start from all these rows at once, leaving each one's micro-cluster in their state."""
        self._regroup(rows, classes)
        self.seen = rows.n_rows
        if isinstance(rows, ArrayRows) and rows.n_rows < self.sample_size:
            classes = np.full(self.seen, -1) if classes is None else classes
            values = rows.values.astype(np.float64)
            self.held = Arrivals(values, rows.weights.copy(), classes, np.arange(self.seen))
        else:
            self._settle()

    def learn(self, rows: Arrivals, n_jobs: int | None, scored: bool) -> Observations:
        """Judge each row by those before it, then learn it. Scores need ``scored``."""
        observed, done = Observations.blank(len(rows)), 0
        while done < len(rows):
            rest = slice(done, done + LONGEST_RUN)
            step = self._hold if self.n_settled is None else self._follow
            done += step(rows[rest], observed[rest], n_jobs, scored)
        return observed

    def allow_classes(self, n_classes: int) -> None:
        if self.clustering is not None and n_classes > self.n_classes:
            self.clustering = self.clustering.with_classes(n_classes)
        self.n_classes = n_classes

    def kept_values(self) -> list[Array]:
        """Every row that the model still holds."""
        parts = self.held, self.clustering and self.clustering.micros
        kept = [part.values for part in parts if part]
        return kept if self.retired is None else [*kept, self.retired]

    def typical(self) -> Array:
        """The typical values of every cluster that there has been."""
        if self.clustering is None:
            return np.empty((0, len(self.categorical)))
        return self._typical_in(self.clustering)

    def _typical_in(self, clustering: MicroClustering) -> Array:
        typical = clustering.typical()
        if self.retired is not None:
            gone = np.setdiff1d(np.arange(len(self.retired)), clustering.micros.clusters)
            typical[gone] = self.retired[gone]
        return typical

    def _clustering_of(self, rows: Rows) -> MicroClustering:
        """Cluster rows that are all at hand."""
        raise NotImplementedError

    def _follow(self, rows: Arrivals, out: Observations, n_jobs: int | None, scored: bool) -> int:
        """Take some of the first rows in the incremental phase, and say how many."""
        raise NotImplementedError

    def _is_outdated(self, held: Arrivals, n_latest: int) -> bool:
        """Whether the sample's latest rows are so unlike the others that regrouping cannot wait."""
        return False

    def _anomalies(self, micros: Array, distances: Array) -> Array:
        return distances

    def anomalies(self, micros: Array, distances: Array) -> Array:
        """How unusual rows are to the model as it stands, given their nearest micro-clusters."""
        return distances.astype(np.float64)

    def _replace_clustering(self, before: MicroClustering, after: MicroClustering) -> None:
        if len(np.setdiff1d(before.micros.clusters, after.micros.clusters)):
            self.retired = self._typical_in(before)
        self.clustering = after

    def _settle(self) -> None:
        assert self.clustering is not None
        self.held, self.n_settled = None, len(self.clustering.clusters)

    def _regroup(self, rows: Rows, classes: Array | None) -> None:
        self.clustering = self._clustering_of(rows)
        if classes is not None and isinstance(rows, ArrayRows):
            add_votes(self.clustering, rows.collect("micros"), classes, rows.weights)

    def _next_grouping(self) -> int:
        """The rows seen when the clustering is next drawn anew."""
        due, steps = FIRST_GROUPING, 0
        while due <= self.seen:
            steps += 1
            planned = min(int(FIRST_GROUPING * 2 ** (steps / self._groupings)), self.sample_size)
            due = planned if due < self.sample_size else 2 * due
        return due

    def _hold(self, rows: Arrivals, out: Observations, n_jobs: int | None, scored: bool) -> int:
        due = self._next_grouping()
        stride = max(1 << self.seen.bit_length() >> 4, FIRST_GROUPING // 4)
        look = min((self.seen // stride + 1) * stride, due)
        rows = rows[: look - self.seen]
        if self.clustering is not None:
            micros, distances = self.clustering.locate(rows.values, n_jobs)
            self._absorb(rows, micros, distances, np.ones(len(rows), bool), out, scored)
        self.held = rows[np.arange(len(rows))] if self.held is None else self.held + rows
        self.seen += len(rows)
        outdated = due > self.seen == look and self._is_outdated(self.held, stride)
        if (self.seen == due or outdated) and self.held.weights.any():
            held, before = self.held, self.clustering
            self._regroup(ArrayRows(held.values, held.weights, n_jobs), held.classes)
            assert self.clustering is not None
            if before is not None:
                self._replace_clustering(
                    before, _keep_ids(before, self.clustering, held.values, self._reuses)
                )
            full = len(np.unique(hash_rows(held.values))) >= 0.75 * self.sample_size
            if not outdated and due >= self.sample_size * (1 if full else _PATIENCE):
                self._settle()
        return len(rows)

    def _absorb(
        self,
        rows: Arrivals,
        micros: Array,
        distances: Array,
        near: Array,
        out: Observations,
        scored: bool,
    ) -> None:
        """Judge rows, and count them in their clusters; near ones in their micro-clusters too."""
        assert self.clustering is not None
        tally, totals, count = self.clustering.micros.tally, self.clustering.clusters, len(rows)
        out.clusters[:count] = self.clustering.micros.clusters[micros]
        if scored:
            out.anomalies[:count] = self._anomalies(micros, distances)
        arrays = tally.counts, tally.votes, totals.counts, totals.votes
        _count(micros, out.clusters, near, rows.weights, rows.classes, *arrays, out.classes)


def match_ids(new: Array, old: Array, weights: Array, count: int) -> Array:
    """For each of ``count`` new clusters, the old id of most of its weight, or -1 if that is taken.

    The largest overlaps choose first.
    """
    width, ids = old.max() + 1, np.full(count, -1)
    pairs, places = np.unique(new * width + old, return_inverse=True)
    for pair in pairs[np.argsort(-np.bincount(places, weights), kind="stable")]:
        if ids[pair // width] < 0 and pair % width not in ids:
            ids[pair // width] = pair % width
    return ids


def _keep_ids(
    before: MicroClustering, after: MicroClustering, values: Array, reuse: bool
) -> MicroClustering:
    """Give each cluster the id that most of its rows had, or a new one."""
    old, new = (
        clustering.micros.clusters[clustering.locate(values)[0]] for clustering in (before, after)
    )
    ids = match_ids(new, old, np.ones(len(values)), len(after.clusters))
    if reuse:
        spare = np.setdiff1d(before.micros.clusters, ids)[: np.count_nonzero(ids < 0)]
        ids[np.flatnonzero(ids < 0)[: len(spare)]] = spare
    fresh = int(np.count_nonzero(ids < 0))
    ids[ids < 0] = len(before.clusters) + np.arange(fresh)
    micros = after.micros
    totals: RowTally = after.clusters.pooled(ids, len(before.clusters) + fresh)
    return MicroClustering(
        after.metric,
        MicroClusters(micros.values, micros.points, ids[micros.clusters], micros.tally),
        totals,
    )


@kernel
def _count(
    micros: Array,
    clusters: Array,
    near: Array,
    weights: Array,
    classes: Array,
    micro_counts: Array,
    micro_votes: Array,
    counts: Array,
    votes: Array,
    guesses: Array,
) -> None:
    for i in range(len(micros)):
        micro, cluster, kind = micros[i], clusters[i], classes[i]
        guesses[i] = likeliest(micro_votes, votes, micro, cluster)
        counts[cluster] += weights[i]
        micro_counts[micro] += weights[i] * near[i]
        if kind >= 0:
            votes[cluster, kind] += weights[i]
            micro_votes[micro, kind] += weights[i] * near[i]
