"""Looking for a likelier mixture on a sample, by merging two components and splitting a third.

The move is that of Ueda, Nakano, Ghahramani and Hinton (2000). Here it is made on hard labels,
which serves every type of covariance alike.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from densemeans.engine.progress import announce, listening
from densemeans.engine.rows import Array, ArrayRows
from densemeans.geometry.samples import Sample
from densemeans.kmeans.problem import Problem
from densemeans.mixture.em import Run, from_labels, iterate
from densemeans.mixture.guards import Guards, rows_needed
from densemeans.mixture.model import DIAGONAL, FULL, KINDS, ColumnUnits, Mixture
from densemeans.mixture.moves import Split, cheapest_merges, cuts
from densemeans.mixture.results import labels_of
from densemeans.seeding.starts import run_kmeans

# In mean log-likelihood: the gain at which a run rests, and the least for which a move is made.
_TOL, _LEAST_GAIN = 2e-4, 1e-3
_MOST_ITERATIONS, _SPLIT_ITERATIONS = 100, 4
# Further starts from k-means++, and the whitenings that they take in turn. Measured: of 3 and 9,
# the first now and then loses to ten restarts, and the second costs a quarter more.
_STARTS = 6
_VIEWS = {"full": ("diag", "full"), "tied": ("diag", "full"), "diag": ("diag",), "spherical": ()}
# A trial is looked at this often, and dropped if so many more such spells would not catch up.
_SPELL, _HOPE = 4, 3
# The pairs to consider, and the failures in a row that end the search. Measured: 16 find no more.
_MERGES, _PATIENCE = 4, 8
_SPARE_ROWS = 5  # With fewer, searches of plain blobs found components on chance clumps.
# Work is counted in products, and the budget takes about half a second. A pair of a row and a
# component, and a pass, cost this much extra.
_BUDGET, _PAIR_COST, _PASS_COST = 4e9, 40, 1e6


class Search:
    """Runs of EM on a sample's distinct rows, with a count of the work that they take."""

    def __init__(
        self,
        sample: Sample,
        covariance_type: str,
        units: ColumnUnits,
        guards: Guards,
        n_jobs: int | None,
    ) -> None:
        self.rows = ArrayRows(sample.values.astype(np.float64), sample.weights, n_jobs)
        self.covariance_type, self.units, self.guards = covariance_type, units, guards
        self.points = units.enter(self.rows.values)
        self.work = 0.0

    def start(self, labels: Array, k: int, rows: ArrayRows | None = None) -> Run:
        """The mixture of the labelled groups."""
        self._charge(rows := rows or self.rows, k, 2)
        return from_labels(rows, labels, k, self.covariance_type, self.units, self.guards)

    def advance(
        self, run: Run, max_iter: int = _MOST_ITERATIONS, rows: ArrayRows | None = None
    ) -> Run:
        """Go on until the run rests."""
        with listening(None):
            after = iterate(rows := rows or self.rows, run, self.guards, max_iter, _TOL)
        self._charge(rows, len(run.mixture.weights), after.n_iter - run.n_iter)
        return after

    def from_kmeans(self, k: int) -> Run:
        """The mixture of the default k-means' clusters, of which there may be fewer."""
        if k == 1:
            return self.start(np.zeros(self.rows.n_rows), 1)
        with listening(None):
            found = run_kmeans(Problem(self.rows, k))
        return self.start(found.labels, len(found.sizes))

    def best_start(self, k: int) -> Run:
        """The best run from k-means, under units that sway it but mean nothing to EM."""
        best = self.advance(self.from_kmeans(k))
        k = len(best.mixture.weights)
        if k == 1 or self.work > _BUDGET:
            return best
        views = [Problem(view, k) for view in self._views()]
        for seed in range(_STARTS):
            with listening(None):
                found = run_kmeans(views[seed % len(views)], "k-means++", random_state=seed)
            if len(found.sizes) == k:
                best = self._challenge(best, self.start(found.labels, k))
            if self.work > _BUDGET:
                break
        return best

    def improve(self, best: Run) -> Run:
        """Make moves until several in a row have failed, or the work is spent."""
        limit, k = self.work + _BUDGET, len(best.mixture.weights)
        while k > 1 and self.work < limit:
            before = best
            for labels in self._moves(best.mixture):
                announce("Splitting and merging", _BUDGET + self.work - limit, _BUDGET)
                best = self._challenge(best, self.start(labels, k))
                if best is not before or self.work > limit:
                    break
            if best is before:
                break
        return best

    def merged(self, run: Run) -> Run:
        """A run with one component fewer."""
        merge = cheapest_merges(run.mixture, 1)[0]
        labels = merge.applied(labels_of(self.rows, run.mixture))
        start = self.start(labels - (labels > merge.second), len(run.mixture.weights) - 1)
        return self.advance(start)

    def _views(self) -> Iterator[ArrayRows]:
        """The rows with columns of equal variance, with uncorrelated ones, and as they are."""
        rows, labels = self.rows, np.zeros(self.rows.n_rows)
        for kind in _VIEWS[self.covariance_type]:
            one = from_labels(rows, labels, 1, kind, self.units, self.guards).mixture
            offsets, factor = self.points - one.means, one.factors[0]
            view = offsets * factor if kind == "diag" else np.einsum("ij,kj->ik", offsets, factor)
            yield ArrayRows(view, rows.weights, rows.n_jobs)
        yield rows

    def _challenge(self, best: Run, trial: Run) -> Run:
        """The trial, if it comes to be likelier without more components of too few rows."""
        goal = best.log_likelihood + _LEAST_GAIN
        trial = self.advance(trial, 1)
        while not trial.converged and trial.n_iter < _MOST_ITERATIONS:
            before, trial = trial.log_likelihood, self.advance(trial, _SPELL)
            if trial.log_likelihood + _HOPE * abs(trial.log_likelihood - before) < goal:
                return best
        sound = self._n_slight(trial) <= self._n_slight(best)
        return trial if sound and trial.log_likelihood > goal else best

    def _n_slight(self, run: Run) -> int:
        """The components of so few rows that they may be narrow by chance, which a search seeks."""
        if self.covariance_type == "tied":
            return 0
        needed = rows_needed(self.covariance_type, self.rows.n_columns)
        return int(np.count_nonzero((run.counts < needed + _SPARE_ROWS) | (run.borrowed > 0)))

    def _moves(self, mixture: Mixture) -> Iterator[Array]:
        """The labels after each of the most promising moves."""
        labels, merges = labels_of(self.rows, mixture), cheapest_merges(mixture, _MERGES)
        variances = mixture.covariances
        variances = variances if variances.ndim == 2 else variances.diagonal(0, 1, 2)
        spreads = np.sqrt(np.average(variances, axis=0, weights=mixture.weights[: len(variances)]))
        splits = [
            split
            for c in range(len(mixture.weights))
            for split in self._splits(c, np.flatnonzero(labels == c), spreads)
        ]
        moves = [(m, s) for m, s in product(merges, splits) if s.component not in m[1:]]
        first = merges[0]  # Its rows may also be parted anew, which is the only move for two.
        joined = np.flatnonzero(first.applied(labels) == first.first)
        moves += [(first, split) for split in self._splits(first.first, joined, spreads)]
        moves.sort(key=lambda move: np.float32(move[0].loss - move[1].gain))
        for merge, split in moves[:_PATIENCE]:
            moved = merge.applied(labels)
            moved[split.leaving] = merge.second
            yield moved

    def _splits(self, component: int, members: Array, spreads: Array) -> Iterator[Split]:
        """Fit two components to one's rows, from each cut."""
        if len(members) < 2 * rows_needed(self.covariance_type, self.rows.n_columns):
            return
        rows = ArrayRows(self.rows.values[members], self.rows.weights[members], self.rows.n_jobs)
        share = rows.weights.sum() / self.rows.weights.sum()
        one = self.advance(self.start(np.zeros(len(members)), 1, rows), 1, rows)
        for cut in cuts(self.points[members], rows.weights, spreads):
            two = self.advance(self.start(cut, 2, rows), _SPLIT_ITERATIONS, rows)
            leaving = members[labels_of(rows, two.mixture) == 1]
            if 0 < len(leaving) < len(members) and not two.borrowed.any():
                yield Split(share * (two.log_likelihood - one.log_likelihood), component, leaving)

    def _charge(self, rows: ArrayRows, k: int, n_passes: int) -> None:
        kind, width = KINDS[self.covariance_type], rows.n_columns
        n_matrices = k if kind == FULL else kind != DIAGONAL
        per_row = k * (_PAIR_COST + 6 * width) + n_matrices * width**2
        self.work += n_passes * (_PASS_COST + rows.n_rows * per_row + 2 * n_matrices * width**3)
