"""DBIK-means on rows that are all at hand (Si 2016, doi:10.3969/j.issn.1009-8984.2016.02.025).

Each block is summarised where it lives, by the few rows that it would add to a sample or by its
counts, and the summaries are merged. The rows are drawn by their hashes, so neither their order
nor the blocks can change the result.
"""

from functools import partial

import numpy as np

from densemeans.density.grouping import FEWEST
from densemeans.density.valleys import relative_copies, split_at_valleys
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, Block, Rows, State
from densemeans.geometry.draws import Drawn, join_drawn, lowest, priorities_of
from densemeans.neighbors.mixed import Lookup, without_gaps
from densemeans.streaming.crosscuts import join_crosscuts
from densemeans.streaming.metric import Metric, learn_metric
from densemeans.streaming.micro_clusters import NEVER, Cells, Chart, Tally, refuse_infinity
from densemeans.streaming.novelty import FAR, REMOTE, admit, beyond, find_new

# The second draw of far rows reaches those that a large new cluster crowded out of the first.
_DRAWS = 2
# Valleys are counted in this many samples' worth of rows: more than twice as sure, at little cost.
_WITNESSES = 5
# Eps where every row is the same, in units of a column's range.
_LEAST_EPS = 1e-3
_NEARLY_WHOLE = 0.8


def summarise_rows(
    rows: Rows, categorical: Array, sample_size: int, max_cells: int, n_classes: int = 0
) -> tuple[Chart, float]:
    """Find the cells, the clusters and Eps. Each row's cell is left in the state, as "cells"."""
    announce("Grouping a sample")
    drawn = draw_rows(rows, _WITNESSES * sample_size)
    sample = drawn[:sample_size]
    metric = learn_metric(sample.values, sample.weights, categorical)
    whole = _nearly_whole(drawn, metric)
    chart, eps = _group_sample(whole[:sample_size], whole, metric, n_classes, rows.n_jobs)
    crowded = True
    for left in range(_DRAWS * (len(chart.cells) < len(drawn)), 0, -1):
        announce("Looking for far rows", _DRAWS - left, _DRAWS)
        size = min(max_cells - len(chart.cells), 2 * sample_size) // left
        far = draw_rows(rows, size, chart, beyond(eps, FAR, chart))
        if len(far):
            values = far.values.repeat(np.clip(far.weights, 1, 2 * FEWEST).astype(int), axis=0)
            new = np.full(len(values), -1)
            if crowded:
                new = find_new(chart, eps, values, chart.locate(values)[1], max_cells)
            chart = admit(chart, eps, values, new, Tally.blank(len(values), n_classes))[0]
            crowded = new.max() >= 0
        if len(far) < size:
            break
    return count_rows(rows, chart), eps


def count_rows(rows: Rows, chart: Chart) -> Chart:
    """Tally the rows by their nearest cells, and number the clusters by falling size."""
    announce("Counting")
    cells = chart.cells
    counts, first_seen = rows.fold(_count_step, chart, combine=_join_counts)
    tally = Tally(counts, first_seen, cells.tally.votes)
    totals = tally.pooled(cells.clusters, len(chart.clusters))
    sums = np.zeros((len(totals), cells.points.shape[1]))
    np.add.at(sums, cells.clusters, cells.points * counts[:, None])
    order = np.lexsort((*sums.T[::-1], -totals.counts))
    numbered = Cells(cells.values, cells.points, order.argsort()[cells.clusters], tally)
    return Chart(chart.metric, numbered, totals[order])


def add_votes(chart: Chart, cells: Array, classes: Array, weights: Array) -> None:
    """Count the classes of rows whose nearest cells are known."""
    known = classes >= 0
    cells, classes, weights = cells[known], classes[known], weights[known]
    np.add.at(chart.cells.tally.votes, (cells, classes), weights)
    np.add.at(chart.clusters.votes, (chart.cells.clusters[cells], classes), weights)


def draw_rows(rows: Rows, size: int, chart: Chart | None = None, far: float = 0.0) -> Drawn:
    """Up to ``size`` distinct rows. With a chart, only ``far`` ones: the farther the likelier."""
    return rows.fold(_draw_step, size, chart, far, combine=partial(join_drawn, size=size))


def _nearly_whole(drawn: Drawn, metric: Metric) -> Drawn:
    """The rows that may shape the density, if there are enough.

    Filled from a neighbour, a row with few values lies close beside it, and makes a false peak.
    Where such rows are a cluster of their own, they are found later as far rows.
    """
    seen = np.count_nonzero(~np.isnan(metric.points(drawn.values)), axis=1)
    whole = seen > _NEARLY_WHOLE * seen.max()
    return drawn[whole] if whole.sum() >= max(len(drawn) / 10, 4 * FEWEST) else drawn


def _group_sample(
    sample: Drawn, drawn: Drawn, metric: Metric, n_classes: int, n_jobs: int | None
) -> tuple[Chart, float]:
    n_numbers = metric.n_numbers
    points = without_gaps(metric.points(sample.values), n_numbers)
    kept, repeated = np.ones(len(sample), bool), sample.weights >= FEWEST
    if len(sample) == 1:
        labels, eps = np.zeros(1, np.int64), _LEAST_EPS
    elif len(sample) < 2 * FEWEST and repeated.any():
        # Too few distinct rows for two groups, but each much-repeated row is one by itself.
        labels = Lookup(points[repeated], n_numbers).nearest(points)[0]
        labels = np.unique(labels, return_inverse=True)[1]
        spacing = Lookup(points, n_numbers).neighbours(points, 2)[1][:, 1].min()
        eps = max(float(spacing) / (2 * REMOTE), _LEAST_EPS)
    else:
        copies = relative_copies(drawn.weights)
        others = drawn.values.repeat(copies - (np.arange(len(drawn)) < len(sample)), axis=0)
        witnesses = without_gaps(metric.points(others), n_numbers, points)
        groups = split_at_valleys(points, copies[: len(sample)], witnesses, n_numbers, n_jobs)
        labels = join_crosscuts(points, n_numbers, groups.labels)
        eps = float(np.median(groups.radii))
        if len(drawn) > len(sample):
            # A lone row may be all that was drawn of a rare cluster, which its cell would hide.
            around = Lookup(points, n_numbers).neighbours(points, 2 * FEWEST, n_jobs)[0]
            kept = groups.radii <= FAR * np.maximum(np.median(groups.radii[around], axis=1), eps)
        kept &= ~groups.leftover
        kept |= (np.bincount(labels, kept) == 0)[labels]
    cells = Cells(sample.values, points, labels, Tally.blank(len(sample), n_classes))
    return Chart(metric, cells[kept], Tally.blank(labels.max() + 1, n_classes)), eps


def _draw_step(block: Block, state: State, size: int, chart: Chart | None, far: float) -> Drawn:
    if chart is None:
        refuse_infinity(block.values, block.start)
        state["draws"] = priorities_of(block.values, block.weights)
        chosen = np.flatnonzero(block.weights)
        priorities = state["draws"][chosen]
    else:
        chosen = np.flatnonzero(state["draws"] < np.inf)
        gaps = chart.locate(block.values[chosen])[1].astype(np.float64)
        state["draws"][chosen[gaps <= far]] = np.inf  # Cells are only added: near rows stay near.
        chosen, gaps = chosen[gaps > far], gaps[gaps > far]
        priorities = state["draws"][chosen] / gaps**2
    priorities, weights, first = lowest(priorities, block.weights[chosen], size)
    return Drawn(priorities, weights, block.values[chosen[first]].astype(np.float64))


def _count_step(block: Block, state: State, chart: Chart) -> tuple[Array, Array]:
    state.pop("draws", None)
    cells = state["cells"] = chart.locate(block.values)[0].astype(np.int32)
    present, first_seen = np.flatnonzero(block.weights), np.full(len(chart.cells), NEVER)
    np.minimum.at(first_seen, cells[present], block.start + present)
    return np.bincount(cells, block.weights, len(chart.cells)), first_seen


def _join_counts(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    return first[0] + second[0], np.minimum(first[1], second[1])
