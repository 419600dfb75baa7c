"""DBIK-means on rows that are all at hand (Si 2016, doi:10.3969/j.issn.1009-8984.2016.02.025).

Each block is summarised where it lives, by the few rows that it would add to a sample or by its
counts, and the summaries are merged. The rows are drawn by their hashes, so neither their order
nor the blocks can change the result.
"""

from functools import partial

import numpy as np

from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, Block, Rows, State
from densemeans.geometry.draws import Drawn, join_drawn, lowest, priorities_of
from densemeans.neighbors.mixed import MixedIndex, without_gaps
from densemeans.streaming.crosscuts import join_crosscuts
from densemeans.streaming.far_groups import FEWEST, min_points
from densemeans.streaming.grouping import group_points
from densemeans.streaming.metric import MixedMetric, learn_metric
from densemeans.streaming.micro_clusters import (
    NEVER,
    MicroClustering,
    MicroClusters,
    RowTally,
    refuse_infinity,
)
from densemeans.streaming.novelty import FAR, REMOTE, admit, beyond, find_new

# The second draw of far rows reaches those that a large new cluster crowded out of the first.
_DRAWS = 2
# Groups are sought in this many samples' worth of rows. More cost time, and found no more.
_WITNESSES = 2
# Eps where every row is the same, in units of a column's range.
_LEAST_EPS = 1e-3
_NEARLY_WHOLE = 0.8


def cluster_rows(
    rows: Rows, categorical: Array, sample_size: int, max_cells: int, n_classes: int = 0
) -> tuple[MicroClustering, float]:
    """Find the clustering and Eps. Each row's micro-cluster is left in the state, as "micros"."""
    announce("Grouping a sample")
    drawn = draw_rows(rows, _WITNESSES * sample_size)
    sample = drawn[:sample_size]
    metric = learn_metric(sample.values, sample.weights, categorical)
    whole = _nearly_whole(drawn, metric)
    clustering, eps = _group_sample(whole[:sample_size], whole, metric, n_classes, rows.n_jobs)
    crowded = True
    for left in range(_DRAWS * (len(clustering.micros) < len(drawn)), 0, -1):
        announce("Looking for far rows", _DRAWS - left, _DRAWS)
        size = min(max_cells - len(clustering.micros), 2 * sample_size) // left
        far = draw_rows(rows, size, clustering, beyond(eps, FAR, clustering))
        if len(far):
            values = far.values.repeat(np.clip(far.weights, 1, 2 * FEWEST).astype(int), axis=0)
            new = np.full(len(values), -1)
            if crowded:
                new = find_new(clustering, eps, values, clustering.locate(values)[1], max_cells)
            clustering = admit(
                clustering, eps, values, new, RowTally.blank(len(values), n_classes)
            )[0]
            crowded = new.max() >= 0
        if len(far) < size:
            break
    return count_rows(rows, clustering), eps


def count_rows(rows: Rows, clustering: MicroClustering) -> MicroClustering:
    """Tally the rows by their nearest micro-clusters, and number the clusters by falling size."""
    announce("Counting")
    micros = clustering.micros
    counts, first_seen = rows.fold(_count_step, clustering, combine=_join_counts)
    tally = RowTally(counts, first_seen, micros.tally.votes)
    totals = tally.pooled(micros.clusters, len(clustering.clusters))
    sums = np.zeros((len(totals), micros.points.shape[1]))
    np.add.at(sums, micros.clusters, micros.points * counts[:, None])
    order = np.lexsort((*sums.T[::-1], -totals.counts))
    numbered = MicroClusters(micros.values, micros.points, order.argsort()[micros.clusters], tally)
    return MicroClustering(clustering.metric, numbered, totals[order])


def add_votes(clustering: MicroClustering, micros: Array, classes: Array, weights: Array) -> None:
    """Count the classes of rows whose nearest micro-clusters are known."""
    known = classes >= 0
    micros, classes, weights = micros[known], classes[known], weights[known]
    np.add.at(clustering.micros.tally.votes, (micros, classes), weights)
    np.add.at(clustering.clusters.votes, (clustering.micros.clusters[micros], classes), weights)


def draw_rows(
    rows: Rows, size: int, clustering: MicroClustering | None = None, far: float = 0.0
) -> Drawn:
    """Up to ``size`` distinct rows. With a clustering, only ``far`` ones, by distance."""
    return rows.fold(_draw_step, size, clustering, far, combine=partial(join_drawn, size=size))


def _nearly_whole(drawn: Drawn, metric: MixedMetric) -> Drawn:
    """The rows that may shape the density, if there are enough.

    Filled from a neighbour, a row with few values lies close beside it, and makes a false peak.
    Where such rows are a cluster of their own, they are found later as far rows.
    """
    seen = np.count_nonzero(~np.isnan(metric.points(drawn.values)), axis=1)
    whole = seen > _NEARLY_WHOLE * seen.max()
    return drawn[whole] if whole.sum() >= max(len(drawn) / 10, 4 * FEWEST) else drawn


def _group_sample(
    sample: Drawn, drawn: Drawn, metric: MixedMetric, n_classes: int, n_jobs: int | None
) -> tuple[MicroClustering, float]:
    n_numbers = metric.n_numbers
    points = without_gaps(metric.points(sample.values), n_numbers)
    kept, repeated = np.ones(len(sample), bool), sample.weights >= FEWEST
    if len(sample) == 1:
        labels, eps = np.zeros(1, np.int64), _LEAST_EPS
    elif len(sample) < 2 * FEWEST and repeated.any():
        # Too few distinct rows for two groups, but each much-repeated row is one by itself.
        labels = MixedIndex(points[repeated], n_numbers).nearest(points)[0]
        labels = np.unique(labels, return_inverse=True)[1]
        spacing = MixedIndex(points, n_numbers).neighbours(points, 2)[1][:, 1].min()
        eps = max(float(spacing) / (2 * REMOTE), _LEAST_EPS)
    else:
        others = without_gaps(metric.points(drawn.values[len(sample) :]), n_numbers, points)
        everyone = np.concatenate([points, others])
        labels = group_points(everyone, drawn.weights, n_numbers, len(sample), n_jobs)
        labels = join_crosscuts(points, n_numbers, labels)
        count = min(max(min_points(len(points)) + 1, 2 * FEWEST), len(points))
        around, distances = MixedIndex(points, n_numbers).neighbours(points, count, n_jobs)
        radii = np.maximum(distances[:, min_points(len(points))].astype(np.float64), 1e-12)
        eps = float(np.median(radii))
        if len(drawn) > len(sample):
            # A lone row may be all that was drawn of a rare cluster, which its micro-cluster would
            # hide.
            kept = radii <= FAR * np.maximum(np.median(radii[around], axis=1), eps)
        kept |= (np.bincount(labels, kept) == 0)[labels]
    micros = MicroClusters(sample.values, points, labels, RowTally.blank(len(sample), n_classes))
    return MicroClustering(metric, micros[kept], RowTally.blank(labels.max() + 1, n_classes)), eps


def _draw_step(
    block: Block, state: State, size: int, clustering: MicroClustering | None, far: float
) -> Drawn:
    if clustering is None:
        refuse_infinity(block.values, block.start)
        state["draws"] = priorities_of(block.values, block.weights)
        chosen = np.flatnonzero(block.weights)
        priorities = state["draws"][chosen]
    else:
        chosen = np.flatnonzero(state["draws"] < np.inf)
        distances = clustering.locate(block.values[chosen])[1].astype(np.float64)
        state["draws"][chosen[distances <= far]] = (
            np.inf
        )  # Micro-clusters are only added: near rows stay near.
        chosen, distances = chosen[distances > far], distances[distances > far]
        priorities = state["draws"][chosen] / distances**2
    priorities, weights, first = lowest(priorities, block.weights[chosen], size)
    return Drawn(priorities, weights, block.values[chosen[first]].astype(np.float64))


def _count_step(block: Block, state: State, clustering: MicroClustering) -> tuple[Array, Array]:
    state.pop("draws", None)
    micros = state["micros"] = clustering.locate(block.values)[0].astype(np.int32)
    present, first_seen = np.flatnonzero(block.weights), np.full(len(clustering.micros), NEVER)
    np.minimum.at(first_seen, micros[present], block.start + present)
    return np.bincount(micros, block.weights, len(clustering.micros)), first_seen


def _join_counts(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    return first[0] + second[0], np.minimum(first[1], second[1])
