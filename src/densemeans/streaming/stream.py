"""What DBIK-means and IK-means share on a stream: a sample phase, then one pass.

Everything happens at set numbers of rows seen, never at the end of a call, so the sizes of the
batches cannot matter.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array, ArrayRows, Rows
from densemeans.geometry.samples import hash_rows
from densemeans.streaming.batch import add_votes
from densemeans.streaming.micro_clusters import Arrivals, Cells, Chart, Tally, Verdicts, likeliest

FIRST_GROUPING = 32
# A stream of few distinct rows would never fill its sample; it settles after this many samples.
_PATIENCE = 4
# The most rows that are searched at once, which bounds the temporary arrays.
LONGEST_RUN = 2**14


@dataclass
class Stream:
    """A model in the course of a stream.

    Until the sample is full its rows are ``held``, and the chart is drawn anew each time that they
    double, and sooner if they change. Clusters numbered from ``n_settled`` on appeared afterwards.
    """

    categorical: Array
    sample_size: int
    n_classes: int = 0
    seen: int = 0
    held: Arrivals | None = None
    chart: Chart | None = None
    n_settled: int | None = None
    #: By id, the last typical values of the clusters that a new drawing did away with.
    retired: Array | None = None

    # Whether a new cluster of the sample phase takes the id of one that has just gone.
    _reuses: ClassVar[bool] = False

    def __post_init__(self) -> None:
        chart = self.chart
        if chart is not None and chart.clusters.votes.shape[1:] != (self.n_classes,):
            raise ValueError("its votes do not match its classes")

    def fit(self, rows: Rows, classes: Array | None = None) -> None:
        """Start from all these rows at once, leaving each one's cell in their state."""
        self._regroup(rows, classes)
        self.seen = rows.n_rows
        if isinstance(rows, ArrayRows) and rows.n_rows < self.sample_size:
            classes = np.full(self.seen, -1) if classes is None else classes
            values = rows.values.astype(np.float64)
            self.held = Arrivals(values, rows.weights.copy(), classes, np.arange(self.seen))
        else:
            self._settle()

    def learn(self, rows: Arrivals, n_jobs: int | None, scored: bool) -> Verdicts:
        """Judge each row by those before it, then learn it. Scores need ``scored``."""
        verdicts, done = Verdicts.blank(len(rows)), 0
        while done < len(rows):
            rest = slice(done, done + LONGEST_RUN)
            step = self._hold if self.n_settled is None else self._follow
            done += step(rows[rest], verdicts[rest], n_jobs, scored)
        return verdicts

    def allow_classes(self, n_classes: int) -> None:
        if self.chart is not None and n_classes > self.n_classes:
            self.chart = self.chart.with_classes(n_classes)
        self.n_classes = n_classes

    def kept_values(self) -> list[Array]:
        """Every row that the model still holds."""
        parts = self.held, self.chart and self.chart.cells
        kept = [part.values for part in parts if part]
        return kept if self.retired is None else [*kept, self.retired]

    def typical(self) -> Array:
        """The typical values of every cluster that there has been."""
        if self.chart is None:
            return np.empty((0, len(self.categorical)))
        return self._typical_in(self.chart)

    def _typical_in(self, chart: Chart) -> Array:
        typical = chart.typical()
        if self.retired is not None:
            gone = np.setdiff1d(np.arange(len(self.retired)), chart.cells.clusters)
            typical[gone] = self.retired[gone]
        return typical

    def _chart_of(self, rows: Rows) -> Chart:
        """Cluster rows that are all at hand."""
        raise NotImplementedError

    def _follow(self, rows: Arrivals, out: Verdicts, n_jobs: int | None, scored: bool) -> int:
        """Take some of the first rows in the incremental phase, and say how many."""
        raise NotImplementedError

    def _is_outdated(self, held: Arrivals, n_latest: int) -> bool:
        """Whether the sample's latest rows are so unlike the others that the chart cannot wait."""
        return False

    def _anomalies(self, cells: Array, gaps: Array) -> Array:
        return gaps

    def anomalies(self, cells: Array, gaps: Array) -> Array:
        """How unusual rows are to the model as it stands, given their nearest cells."""
        return gaps.astype(np.float64)

    def _replace_chart(self, before: Chart, after: Chart) -> None:
        if len(np.setdiff1d(before.cells.clusters, after.cells.clusters)):
            self.retired = self._typical_in(before)
        self.chart = after

    def _settle(self) -> None:
        assert self.chart is not None
        self.held, self.n_settled = None, len(self.chart.clusters)

    def _regroup(self, rows: Rows, classes: Array | None) -> None:
        self.chart = self._chart_of(rows)
        if classes is not None and isinstance(rows, ArrayRows):
            add_votes(self.chart, rows.collect("cells"), classes, rows.weights)

    def _hold(self, rows: Arrivals, out: Verdicts, n_jobs: int | None, scored: bool) -> int:
        due = FIRST_GROUPING
        while due <= self.seen:
            due = min(2 * due, self.sample_size) if due < self.sample_size else 2 * due
        stride = max(1 << self.seen.bit_length() >> 4, FIRST_GROUPING // 4)
        look = min((self.seen // stride + 1) * stride, due)
        rows = rows[: look - self.seen]
        if self.chart is not None:
            cells, gaps = self.chart.locate(rows.values, n_jobs)
            self._absorb(rows, cells, gaps, np.ones(len(rows), bool), out, scored)
        self.held = rows[np.arange(len(rows))] if self.held is None else self.held + rows
        self.seen += len(rows)
        outdated = due > self.seen == look and self._is_outdated(self.held, stride)
        if (self.seen == due or outdated) and self.held.weights.any():
            held, before = self.held, self.chart
            self._regroup(ArrayRows(held.values, held.weights, n_jobs), held.classes)
            assert self.chart is not None
            if before is not None:
                self._replace_chart(
                    before, _keep_ids(before, self.chart, held.values, self._reuses)
                )
            full = len(np.unique(hash_rows(held.values))) >= 0.75 * self.sample_size
            if not outdated and due >= self.sample_size * (1 if full else _PATIENCE):
                self._settle()
        return len(rows)

    def _absorb(
        self, rows: Arrivals, cells: Array, gaps: Array, near: Array, out: Verdicts, scored: bool
    ) -> None:
        """Judge rows, and count them in their clusters; the near ones also in their cells."""
        assert self.chart is not None
        tally, totals, count = self.chart.cells.tally, self.chart.clusters, len(rows)
        out.clusters[:count] = self.chart.cells.clusters[cells]
        if scored:
            out.anomalies[:count] = self._anomalies(cells, gaps)
        arrays = tally.counts, tally.votes, totals.counts, totals.votes
        _count(cells, out.clusters, near, rows.weights, rows.classes, *arrays, out.classes)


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


def _keep_ids(before: Chart, after: Chart, values: Array, reuse: bool) -> Chart:
    """Give each cluster the id that most of its rows had, or a new one."""
    old, new = (chart.cells.clusters[chart.locate(values)[0]] for chart in (before, after))
    ids = match_ids(new, old, np.ones(len(values)), len(after.clusters))
    if reuse:
        spare = np.setdiff1d(before.cells.clusters, ids)[: np.count_nonzero(ids < 0)]
        ids[np.flatnonzero(ids < 0)[: len(spare)]] = spare
    fresh = int(np.count_nonzero(ids < 0))
    ids[ids < 0] = len(before.clusters) + np.arange(fresh)
    cells = after.cells
    totals: Tally = after.clusters.pooled(ids, len(before.clusters) + fresh)
    return Chart(
        after.metric, Cells(cells.values, cells.points, ids[cells.clusters], cells.tally), totals
    )


@kernel
def _count(
    cells: Array,
    clusters: Array,
    near: Array,
    weights: Array,
    classes: Array,
    cell_counts: Array,
    cell_votes: Array,
    counts: Array,
    votes: Array,
    guesses: Array,
) -> None:
    for i in range(len(cells)):
        cell, cluster, kind = cells[i], clusters[i], classes[i]
        guesses[i] = likeliest(cell_votes, votes, cell, cluster)
        counts[cluster] += weights[i]
        cell_counts[cell] += weights[i] * near[i]
        if kind >= 0:
            votes[cluster, kind] += weights[i]
            cell_votes[cell, kind] += weights[i] * near[i]
