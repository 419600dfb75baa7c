"""IK-means, the baseline of Si 2016: k seeds, then one pass that moves or adds centres."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.rows import Array, Rows
from densemeans.neighbors.mixed import gap_factor, mismatch_cost, without_gaps
from densemeans.selection.relevance import quantiles
from densemeans.streaming.batch import count_rows, draw_rows
from densemeans.streaming.metric import learn_metric
from densemeans.streaming.micro_clusters import (
    Arrivals,
    MicroClustering,
    MicroClusters,
    Observations,
    RowTally,
    likeliest,
)
from densemeans.streaming.stream import LONGEST_RUN, Stream

MOST_CLUSTERS = 256
# Categories counted per centre and column. The mode is exact up to this many, and past them for any
# that has a sixteenth of the rows (space-saving: Metwally, Agrawal and El Abbadi 2005).
SLOTS = 16
# Half a million pairs of rows give their mean distance to three digits.
_MOST_PAIRED = 1000
# Enough that a far group with a sixth of the chances is tried nineteen times in twenty.
_SEED_TRIALS = 16
# A row within this many times the radius that holds nearly all the sample is in a cluster's tail.
_TAIL, _NEARLY_ALL = 2, 0.99


@dataclass
class CentreStream(Stream):
    """The state of IK-means. Its micro-clusters are the centres, one for each cluster.

    ``tracks`` has, for each centre and column, the codes being counted and their weights; a number
    uses one weight, that of the rows that had it.
    """

    n_clusters: int = 8
    threshold: float = 0.0
    tracks: Array | None = None

    _reuses: ClassVar[bool] = True  # It has k centres, and they only move.

    def _clustering_of(self, rows: Rows) -> MicroClustering:
        """Pass over the distinct rows in the order of their hashes, which no sorting can bias."""
        drawn = draw_rows(rows, rows.n_rows)
        sample = drawn.values[: self.sample_size]
        metric = learn_metric(sample, drawn.weights[: len(sample)], self.categorical)
        points = without_gaps(metric.points(sample), metric.n_numbers)
        self.threshold = _mean_distance(points[:_MOST_PAIRED].copy(), metric.n_numbers)
        seeds = _spread_seeds(points, metric.n_numbers, self.n_clusters)
        blank = RowTally.blank(len(seeds), self.n_classes)
        micros = MicroClusters(sample[seeds], points[seeds], np.arange(len(seeds)), blank)
        self.clustering = MicroClustering(metric, micros, blank)
        self.tracks = np.zeros((len(seeds), rows.n_columns, 2, SLOTS))
        # The sample shapes the k seeds; only later rows may start clusters.
        for start, stop in pairwise([0, *range(len(sample), len(drawn), LONGEST_RUN), len(drawn)]):
            part, unknown = drawn[start:stop], np.full(stop - start, -1)
            arrivals = Arrivals(part.values, part.weights, unknown, unknown)
            self._pass(arrivals, Observations.blank(len(part)), MOST_CLUSTERS if start else 0)
            if not start:
                # Where one cluster has most rows, their mean distance is less than its own width.
                distances = self.clustering.locate(sample)[1]
                self.threshold = max(
                    self.threshold, _TAIL * float(quantiles(distances, _NEARLY_ALL))
                )
        return count_rows(rows, self.clustering)

    def _follow(self, rows: Arrivals, out: Observations, n_jobs: int | None, scored: bool) -> int:
        self._pass(rows, out, MOST_CLUSTERS)
        self.seen += len(rows)
        return len(rows)

    def _pass(self, rows: Arrivals, out: Observations, most: int) -> None:
        assert self.clustering is not None and self.tracks is not None
        metric, micros, totals = (
            self.clustering.metric,
            self.clustering.micros,
            self.clustering.clusters,
        )
        count, width = micros.points.shape
        spare = min(max(most - count, 0), len(rows))
        room, blank = np.zeros((spare, width)), RowTally.blank(spare, self.n_classes)
        micros += MicroClusters(
            room + np.nan, room.astype(np.float32), len(totals) + np.arange(spare), blank
        )
        tracks = np.concatenate([self.tracks, np.zeros((spare, *self.tracks.shape[1:]))])
        totals += blank
        transposed, tally = micros.points.T.copy(), micros.tally
        arrivals = np.array(rows.values), metric.points(rows.values), rows.weights, rows.classes
        centres = micros.values, transposed, tracks, tally.counts, tally.votes
        rule = np.array(metric.order), metric.n_numbers, self.threshold
        grown = _one_pass(
            *arrivals, *centres, count, *rule, out.clusters, out.anomalies, out.classes
        )
        np.minimum.at(tally.first_seen, out.clusters, rows.numbers)
        out.clusters[:] = micros.clusters[out.clusters]
        micros = MicroClusters(micros.values, transposed.T.copy(), micros.clusters, tally)[:grown]
        totals = micros.tally.pooled(micros.clusters, len(totals) - spare + grown - count)
        self.clustering, self.tracks = MicroClustering(metric, micros, totals), tracks[:grown]


def _spread_seeds(points: Array, n_numbers: int, count: int) -> list[int]:
    """Each seed is, of some rows drawn by distance to the fourth, the one that leaves the least.

    By squares, halving a large cluster would gain more than a seed in a small, far one.
    """
    rng, transposed = np.random.default_rng(0), points.T.copy()
    squares, seeds = np.full(len(points), 1e38, np.float32), list[int]()
    while len(seeds) < count and squares.any():
        running = np.square(squares, dtype=np.float64).cumsum()
        tried = running.searchsorted(rng.random(_SEED_TRIALS) * running[-1], "right")
        left = _squares_left(points, transposed, n_numbers, tried, squares)
        best = np.square(left, dtype=np.float64).sum(axis=1).argmin()
        seeds.append(int(tried[best]))
        squares = left[best]
    return seeds


@kernel
def _squares_left(
    points: Array, transposed: Array, n_numbers: int, tried: Array, squares: Array
) -> Array:
    left = np.empty((len(tried), len(points)), np.float32)
    for trial in range(len(tried)):
        line = left[trial]
        _squares(points, tried[trial], n_numbers, transposed, len(points), line)
        for at in range(len(points)):
            line[at] = min(line[at], squares[at])
    return left


@inner
def _squares(
    points: Array, i: int, n_numbers: int, transposed: Array, count: int, out: Array
) -> None:
    """From one point to the first ``count`` columns of ``across``."""
    factor = gap_factor(points, i, n_numbers)
    for at in range(count):
        out[at] = 0
    for j in range(points.shape[1]):
        value = points[i, j]
        if j >= n_numbers:
            cost = mismatch_cost(value)
            for at in range(count):
                out[at] += cost if transposed[j, at] != value else np.float32(0)
        elif value == value:
            for at in range(count):
                out[at] += factor * (transposed[j, at] - value) * (transposed[j, at] - value)


def _mean_distance(points: Array, n_numbers: int) -> float:
    pairs = len(points) * (len(points) - 1) // 2
    return _sum_distances(points, points.T.copy(), n_numbers) / max(pairs, 1)


@kernel
def _sum_distances(points: Array, transposed: Array, n_numbers: int) -> float:
    total, squares = 0.0, np.empty(len(points), np.float32)
    for i in range(len(points)):
        _squares(points, i, n_numbers, transposed, i, squares)
        for at in range(i):
            total += np.sqrt(squares[at])
    return total


@kernel
def _one_pass(
    values: Array,
    points: Array,
    weights: Array,
    classes: Array,
    means: Array,
    transposed: Array,
    tracks: Array,
    counts: Array,
    votes: Array,
    count: int,
    order: Array,
    n_numbers: int,
    threshold: float,
    nearest: Array,
    distances: Array,
    guesses: Array,
) -> int:
    squares = np.empty(len(counts), np.float32)
    for i in range(len(points)):
        _squares(points, i, n_numbers, transposed, count, squares)
        best, weight = 0, weights[i]
        for at in range(count):
            best = at if squares[at] < squares[best] else best
        distances[i], guesses[i] = np.sqrt(squares[best]), likeliest(votes, votes, best, best)
        if distances[i] > threshold and count < len(counts) and weight > 0:
            for j in range(len(order)):  # What the row lacks, the nearest centre supplies.
                transposed[j, count] = transposed[j, best]
            best, count = count, count + 1
        nearest[i] = best
        if weight == 0:
            continue
        counts[best] += weight
        if classes[i] >= 0:
            votes[best, classes[i]] += weight
        for j in range(len(order)):
            point, column = points[i, j], order[j]
            if point != point:
                continue
            if j >= n_numbers:
                transposed[j, best] = _recount(tracks, best, j, point, weight)
                means[best, column] = abs(transposed[j, best])
            else:
                tracks[best, j, 1, 0] += weight
                share = weight / tracks[best, j, 1, 0]
                transposed[j, best] += share * (point - transposed[j, best])
                mean = means[best, column] if share < 1 else 0.0
                means[best, column] = mean + share * (values[i, column] - mean)
    return count


@inner
def _recount(tracks: Array, centre: int, column: int, code: float, weight: float) -> float:
    """Count a category, and give the mode, which is kept in the first slot."""
    slot = 0
    for at in range(SLOTS):
        if tracks[centre, column, 0, at] == code:
            slot = at
            break
        if tracks[centre, column, 1, at] < tracks[centre, column, 1, slot]:
            slot = at
    weight += tracks[centre, column, 1, slot]
    if weight > tracks[centre, column, 1, 0]:
        for part in range(2):
            tracks[centre, column, part, slot] = tracks[centre, column, part, 0]
        slot = 0
    tracks[centre, column, 0, slot], tracks[centre, column, 1, slot] = code, weight
    return tracks[centre, column, 0, 0]
