"""The search: add centres, refine, drop as many, refine, and keep the result if J fell.

After Fritzke's breathing k-means (2020, arXiv:2006.15666). It runs on a sample in canonical order,
with a fixed stream of draws and a limit on work rather than time, so its result never varies.
"""

import math
from functools import partial

import numpy as np

from densemeans.engine.progress import announce, listening
from densemeans.engine.rows import Array
from densemeans.engine.threads import map_tasks
from densemeans.geometry.samples import Sample
from densemeans.geometry.space import Space
from densemeans.kmeans.hartigan import move_rows
from densemeans.kmeans.lloyd import (
    SMALL_PASS,
    Solution,
    Stop,
    lloyd,
    pass_cost,
    rough_centers,
    usual_relaxation,
)
from densemeans.kmeans.moves import add_centers, drop_centers

# The values below gave the lowest J for the time on the quality suite, and sit on a broad plateau.
# Lloyd's loop stops when an iteration gains less than this share of J:
_GROWN_GAIN, _TRIAL_GAIN, FINAL_GAIN = 4e-4, 2e-4, 2e-5
# With the extra centres, it only has to show which are least needed.
_GROWN_ITERATIONS, _GROWN_RELAXATION = 30, 0.4
# A breath moves this many centres at first, or this share of them if that is more.
_DEPTH, _DEPTH_SHARE = 8, 1 / 6
# The search ends after this many failures. One that lands on another solution nearly as good shows
# that there are many such, some perhaps better, and counts only in part.
PATIENCE, _NEAR_MISS, _NEAR_MISS_COST = 5.0, 0.015, 0.3
# After a failure, each error is raised by a random share, up to this, before they are ranked.
_JITTER = 3.0
# Where a pass is too small to share among threads but costs more than this, two breaths are tried
# side by side. The number is fixed, so the threads at hand cannot change the result.
_BREADTH, _SHARED_PASS = 2, 3e6
# Breaths on all rows are dear, and the first few gain the most.
_FULL_BREATHS = 2
# The limit on work: this many passes over the sample, or this cost if that is more.
_PASSES, _COST = 40, 1.5e9


class Search:
    """Improves solutions in a space: the sample's own, or that of all the rows it came from."""

    def __init__(self, sample: Sample, space: Space, seed: int = 0) -> None:
        self.sample, self.space = sample, space
        self.rng = np.random.default_rng([seed, 1])

    def improve(self, start: Array, patience: float = PATIENCE, depth: int = 0) -> Solution:
        """The best solution found from ``start``, moving up to ``depth`` centres at a time."""
        best = self.refine(start, max_iter=1)
        best = self.refine(best.centers, _TRIAL_GAIN * best.error)
        k = len(best.centers)
        depth = min(depth or max(_DEPTH, int(k * _DEPTH_SHARE)), k if k > 1 else 0)
        cost = pass_cost(self.space.rows.n_rows, self.space.rows.width, k)
        breadth = _BREADTH if _SHARED_PASS < cost <= SMALL_PASS else 1
        left, passes = patience, max(_PASSES, _COST / cost) * patience / PATIENCE
        while left > 0 and passes > 0 and depth and best.error > 0:
            announce("Searching", patience - left, patience)
            breaths = [
                self._plan(best, depth * left / patience, left < patience or at > 0)
                for at in range(breadth)
            ]
            trials = map_tasks(
                partial(self._breathe, best, breaths), breadth, self.space.rows.n_jobs
            )
            passes -= trials[0][1] / len(self.sample.weights)
            changes = [trial.error / best.error - 1 for trial, _ in trials]
            if min(changes) < 0:
                best = trials[changes.index(min(changes))][0]
            if min(changes) > -_TRIAL_GAIN / 2:
                near_miss = any(3 * _TRIAL_GAIN < change < _NEAR_MISS for change in changes)
                left -= _NEAR_MISS_COST if near_miss else 1
        return self.polish(best)

    def shake(self, start: Array) -> Solution:
        """A few deep breaths: all that a space of many rows can afford."""
        best = self.refine(start, max_iter=1)
        best = self.refine(best.centers, _GROWN_GAIN * best.error)
        for done in range(_FULL_BREATHS):
            announce("Searching", done, _FULL_BREATHS)
            plan = self._plan(best, len(best.centers) * _DEPTH_SHARE / (done + 1), jitter=False)
            best = min(best, self._breathe(best, [plan], 0)[0], key=lambda found: found.error)
        return best

    def _plan(self, solution: Solution, depth: float, jitter: bool) -> tuple[Array, Array]:
        """The clusters with most error, and the draws that place a new centre in each."""
        errors = solution.errors
        if jitter:
            errors = errors * (1 + _JITTER * self.rng.random(len(errors)))
        if self.space.rows.sparse:  # One cluster tends to hold all the topics without a centre.
            errors = np.outer(1 / np.arange(1, _DEPTH + 1), errors).ravel()
        clusters = (-errors).argsort(kind="stable")[: math.ceil(depth)] % len(solution.errors)
        return clusters, self.rng.random((2, len(clusters)))

    def _breathe(
        self, solution: Solution, plans: list[tuple[Array, Array]], at: int
    ) -> tuple[Solution, int]:
        """Add centres, and drop as many. Also returns how many rows that examined."""
        start = add_centers(self.sample, self.space, solution, *plans[at])
        relaxation = min(usual_relaxation(start.shape[1]), _GROWN_RELAXATION)
        stop = Stop(_GROWN_ITERATIONS, math.inf, _GROWN_GAIN * solution.error, relaxation)
        with listening(None):
            grown, examined, _ = rough_centers(self.space, start, stop)
        kept = drop_centers(self.sample, self.space, grown, len(solution.centers))
        trial = self.refine(kept, _TRIAL_GAIN * solution.error)
        examined += len(self.sample.weights) + trial.examined
        return trial if len(trial.centers) == len(solution.centers) else solution, examined

    def polish(self, solution: Solution) -> Solution:
        """Move single rows, then let Lloyd's loop settle."""
        least_gain = FINAL_GAIN * solution.error
        # On a dense coreset the moves would only fit its noise. Sparse rows need them even there:
        # a row's rare columns tie it to whichever centre it helped to make.
        if self.sample.exact or self.space.rows.sparse:
            centers = move_rows(self.sample, self.space, solution, least_gain)
            polished = self.refine(centers, least_gain)
            if polished.error < solution.error:
                return polished
        return solution

    def refine(self, start: Array, least_gain: float = 0.0, max_iter: int = 100) -> Solution:
        """Lloyd's loop, until an iteration lowers J by less than ``least_gain``."""
        stop = Stop(max_iter, math.inf, least_gain, usual_relaxation(start.shape[1]))
        with listening(None):
            return lloyd(self.space, start, stop)
