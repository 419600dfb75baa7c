"""DBIK-means on a stream (Si 2016, doi:10.3969/j.issn.1009-8984.2016.02.025).

A row takes the cluster of its nearest micro-cluster. If it is far from it, it also waits in a
buffer, which is searched for new clusters and then emptied into the micro-clusters.
"""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from densemeans.engine.columns import Columns
from densemeans.engine.rows import Array, ArrayRows, Rows
from densemeans.geometry.draws import draw_more
from densemeans.streaming.batch import cluster_rows, draw_rows
from densemeans.streaming.isolation import Snapshot, is_flooded
from densemeans.streaming.micro_clusters import Arrivals, MicroClustering, Observations, RowTally
from densemeans.streaming.novelty import (
    BUFFER,
    FAR,
    REMOTE,
    admit,
    beyond,
    find_new,
    has_company,
    survivors,
)
from densemeans.streaming.review import FairSample, are_unlike, redraw
from densemeans.streaming.stream import Stream

_STAYING = BUFFER // 4
# Scores refer to a snapshot of the micro-clusters, renewed when the stream has grown by an eighth
# or by this many rows. Measuring every micro-cluster against it takes as long as placing some ten
# thousand rows.
_STALEST = 2**16
# The fair sample is this many times the first. It is saved with every checkpoint.
_FAIR_SAMPLES = 2
# A sample is grouped early if this share of its latest rows is far. In a steady stream few are.
_STRANGE = 0.25


@dataclass(frozen=True)
class FarRows(Columns):
    """Far rows, their distances Dmin, and the clusters that they were given."""

    rows: Arrivals
    distances: Array
    clusters: Array


@dataclass
class DensityStream(Stream):
    """The state of DBIK-means."""

    max_cells: int = 4000
    eps: float = 0.0
    waiting: FarRows | None = None
    snapshot: Snapshot | None = None
    fair: FairSample | None = None  # None if the stream began with a large `fit`.
    # The rest only saves time.
    _isolation: Array | None = field(default=None, init=False, repr=False)
    _reach: int = field(default=BUFFER, init=False, repr=False)

    # A stream may end at any row, and half its rows often show fewer groups than all would.
    _groupings: ClassVar[int] = 2

    def kept_values(self) -> list[Array]:
        parts = self.waiting, self.fair
        return super().kept_values() + [part.rows.values for part in parts if part]

    def anomalies(self, micros: Array, distances: Array) -> Array:
        assert self.clustering is not None and self.snapshot is not None
        clustering, (wanted, places) = self.clustering, np.unique(micros, return_inverse=True)
        snapshot = Snapshot.of(clustering, self.seen, self.snapshot.flood_eps)
        radii = snapshot.isolation(clustering.micros.points[wanted], clustering.metric.n_numbers)
        return distances.astype(np.float64) + radii[places]

    def _is_outdated(self, held: Arrivals, n_latest: int) -> bool:
        if (clustering := self.clustering) is None:
            return False
        earlier, latest = np.split(held.values, [-n_latest])
        distances = clustering.locate(latest[-BUFFER:])[1]
        strange = np.count_nonzero(distances > beyond(self.eps, FAR, clustering)) > _STRANGE * len(
            distances
        )
        return bool(strange) or are_unlike(earlier, latest, clustering.metric)

    def _settle(self) -> None:
        if self.held is not None and self.clustering is not None:
            rows = ArrayRows(self.held.values, self.held.weights)
            drawn = draw_rows(rows, _FAIR_SAMPLES * self.sample_size)
            self.fair = FairSample.of(drawn, self.clustering.metric, self.seen)
        super()._settle()

    def _review(self, clustering: MicroClustering, fair: FairSample, n_jobs: int | None) -> None:
        """Scale the columns and part the clusters anew, if the stream has moved on."""
        if not fair.has_moved(clustering.metric, self.seen):
            return
        rows = ArrayRows(fair.rows.values, fair.rows.weights, n_jobs)
        fresh, self.eps = cluster_rows(rows, self.categorical, self.sample_size, self.max_cells)
        self._replace_clustering(clustering, redraw(clustering, fresh, self.seen, self.max_cells))
        self.fair = FairSample.of(fair.rows, fresh.metric, self.seen)
        if self.waiting is not None:
            self._keep_waiting(self.waiting)

    def _keep_waiting(self, waiting: FarRows) -> None:
        assert self.clustering is not None
        self.waiting = replace(waiting, distances=self.clustering.locate(waiting.rows.values)[1])

    def _clustering_of(self, rows: Rows) -> MicroClustering:
        sizes = self.sample_size, self.max_cells, self.n_classes
        clustering, self.eps = cluster_rows(rows, self.categorical, *sizes)
        self._take_snapshot(clustering, rows.n_rows)
        return clustering

    def _take_snapshot(self, clustering: MicroClustering, seen: int) -> None:
        flood_eps = self.eps if is_flooded(clustering, self.eps) else 0.0
        self.snapshot, self._isolation = Snapshot.of(clustering, seen, flood_eps), None

    def _anomalies(self, micros: Array, distances: Array) -> Array:
        assert self.clustering is not None and self.snapshot is not None
        if self._isolation is None:
            self._isolation = np.full(len(self.clustering.micros), np.nan)
        if len(unknown := np.unique(micros[np.isnan(self._isolation[micros])])):
            points = self.clustering.micros.points[unknown]
            self._isolation[unknown] = self.snapshot.isolation(
                points, self.clustering.metric.n_numbers
            )
        return distances + self._isolation[micros]

    def _follow(self, rows: Arrivals, out: Observations, n_jobs: int | None, scored: bool) -> int:
        """Search ahead on all cores, and keep the results until the micro-clusters change."""
        assert self.clustering is not None and self.snapshot is not None
        clustering, taken = self.clustering, self.snapshot.seen
        renewal = max(taken + min(max(taken // 8, BUFFER), _STALEST), self.seen + 1)
        rows = rows[: min(self._reach, renewal - self.seen)]
        micros, distances = clustering.locate(rows.values, n_jobs)
        far = (distances > beyond(self.eps, FAR, clustering)) & (rows.weights > 0)
        arrived = FarRows(rows[far], distances[far], clustering.micros.clusters[micros[far]])
        waiting = arrived if self.waiting is None else self.waiting + arrived
        stop, new = self._next_flush(waiting, self.seen + len(rows))
        count = stop - self.seen
        self._absorb(rows[:count], micros[:count], distances[:count], ~far[:count], out, scored)
        self.seen, self.waiting = stop, waiting[waiting.rows.numbers < stop]
        if self.fair is not None:
            size = _FAIR_SAMPLES * self.sample_size
            self.fair.rows = draw_more(
                self.fair.rows, rows.values[:count], rows.weights[:count], size
            )
        if new is not None:
            self._flush(clustering, self.waiting, new)
        if self.seen == renewal:
            if self.fair is not None:
                self._review(self.clustering, self.fair, n_jobs)
            self._take_snapshot(self.clustering, self.seen)
        free = BUFFER - len(self.waiting or ())
        self._reach = int(len(rows) * (free + 16) / (len(arrived) + 1)) + 32
        return count

    def _next_flush(self, waiting: FarRows, end: int) -> tuple[int, Array | None]:
        """The rows seen when the buffer is next emptied, if by ``end``, and its new clusters."""
        assert self.clustering is not None
        numbers = waiting.rows.numbers
        full = int(numbers[BUFFER - 1]) + 1 if len(waiting) >= BUFFER else end + 1
        # A look at the buffer is worth its time only after a remote row has joined it.
        remote = numbers[waiting.distances > beyond(self.eps, REMOTE, self.clustering)]
        looks = np.unique((remote // BUFFER + 1) * BUFFER)
        for seen in [*looks[(looks > self.seen) & (looks < full)].tolist(), full]:
            if seen <= end:
                count = np.searchsorted(numbers, seen)
                values, distances = waiting.rows.values[:count], waiting.distances[:count]
                latest = numbers[:count] >= seen - BUFFER
                if seen < full and not has_company(
                    self.clustering, self.eps, values, distances, latest
                ):
                    continue
                new = find_new(self.clustering, self.eps, values, distances, self.max_cells)
                if seen == full or new.max() >= 0:
                    return seen, new
        return end, None

    def _flush(self, clustering: MicroClustering, waiting: FarRows, new: Array) -> None:
        # The latest remote rows stay: as micro-clusters, the first few of a new cluster would hide
        # the rest.
        stays = (new < 0) & (waiting.distances > beyond(self.eps, REMOTE, clustering))
        stays &= stays[::-1].cumsum()[::-1] <= _STAYING
        staying, waiting, new = waiting[stays], waiting[~stays], new[~stays]
        rows = waiting.rows
        votes = (rows.classes[:, None] == np.arange(self.n_classes)) * rows.weights[:, None]
        clustering, clusters = admit(
            clustering, self.eps, rows.values, new, RowTally(rows.weights, rows.numbers, votes)
        )
        moved, totals = clusters != waiting.clusters, clustering.clusters
        for total, share in (totals.counts, rows.weights[moved]), (totals.votes, votes[moved]):
            np.subtract.at(total, waiting.clusters[moved], share)
            np.add.at(total, clusters[moved], share)
        np.minimum.at(totals.first_seen, clusters, rows.numbers)
        kept = survivors(clustering.micros, self.max_cells)
        self.clustering = MicroClustering(clustering.metric, clustering.micros[kept], totals)
        if self._isolation is not None:
            added = np.full(len(clustering.micros) - len(self._isolation), np.nan)
            self._isolation = np.concatenate([self._isolation, added])[kept]
        self._keep_waiting(staying)
