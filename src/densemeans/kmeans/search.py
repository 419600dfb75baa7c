"""The search: add centres, refine, drop as many, refine, and keep the result if J fell.

After Fritzke's breathing k-means (2020, arXiv:2006.15666). It runs on a sample in canonical order,
with a fixed stream of draws and a limit on work rather than time, so its result never varies.
"""

import math

import numpy as np

from densemeans.engine.progress import announce, listening
from densemeans.engine.rows import Array
from densemeans.geometry.samples import Sample
from densemeans.geometry.space import Space
from densemeans.kmeans.hartigan import move_rows
from densemeans.kmeans.lloyd import Solution, Stop, lloyd, pass_cost, usual_caution
from densemeans.kmeans.moves import add_centers, drop_centers

# The values below gave the lowest J for the time on the quality suite, and sit on a broad plateau.
# Lloyd's loop stops when an iteration gains less than this share of J:
_GROWN_GAIN, _TRIAL_GAIN, FINAL_GAIN = 1e-3, 2e-4, 2e-5
# A breath moves this many centres at first, or this share of them if that is more.
_DEPTH, _DEPTH_SHARE = 5, 1 / 6
# The search ends after this many failures. One that lands on another solution nearly as good shows
# that there are many such, some perhaps better, and counts only in part.
PATIENCE, _NEAR_MISS, _NEAR_MISS_COST = 5.0, 0.015, 0.3
# After a failure, each error is raised by a random share, up to this, before they are ranked.
_BLUR = 1.5
# The limit on work: this many passes over the sample, or this cost if that is more.
_PASSES, _COST = 40, 1e10


class Search:
    """Improves solutions on one sample."""

    def __init__(self, sample: Sample, space: Space, seed: int = 0) -> None:
        self.sample, self.space = sample, space
        self.rng = np.random.default_rng([seed, 1])
        self.passes = 0.0

    def improve(self, start: Array, patience: float = PATIENCE, depth: int = 0) -> Solution:
        """The best solution found from ``start``, moving up to ``depth`` centres at a time."""
        best = self.refine(start, max_iter=1)
        best = self.refine(best.centers, _TRIAL_GAIN * best.error)
        k = len(best.centers)
        depth = min(depth or max(_DEPTH, int(k * _DEPTH_SHARE)), k if k > 1 else 0)
        allowed = max(_PASSES, _COST / pass_cost(self.space.rows.n_rows, self.space.rows.width, k))
        left, limit = patience, self.passes + allowed * patience / PATIENCE
        while left > 0 and depth and best.error > 0 and self.passes < limit:
            announce("Searching", patience - left, patience)
            trial = self.breathe(best, math.ceil(depth * left / patience), blur=left < patience)
            change = trial.error / best.error - 1 if len(trial.centers) == k else math.inf
            if change < 0:
                best = trial
            if change > -_TRIAL_GAIN / 2:
                left -= _NEAR_MISS_COST if 3 * _TRIAL_GAIN < change < _NEAR_MISS else 1
        return self.polish(best)

    def breathe(self, solution: Solution, depth: int, blur: bool) -> Solution:
        """Add ``depth`` centres to the clusters with most error, and drop the least needed."""
        errors, k = solution.errors, len(solution.errors)
        if blur:
            errors = errors * (1 + _BLUR * self.rng.random(k))
        clusters = (-errors).argsort(kind="stable")[:depth]
        grown = add_centers(self.sample, self.space, solution, clusters, self.rng)
        grown = self.refine(grown, _GROWN_GAIN * solution.error).centers
        self.passes += 1
        return self.refine(
            drop_centers(self.sample, self.space, grown, k), _TRIAL_GAIN * solution.error
        )

    def polish(self, solution: Solution) -> Solution:
        """Move single rows, then let Lloyd's loop settle."""
        least_gain = FINAL_GAIN * solution.error
        if self.sample.exact:
            centers = move_rows(self.sample, self.space, solution, least_gain)
            polished = self.refine(centers, least_gain)
            if polished.error < solution.error:
                return polished
        return solution

    def refine(self, start: Array, least_gain: float = 0.0, max_iter: int = 100) -> Solution:
        """Lloyd's loop, until an iteration lowers J by less than ``least_gain``."""
        with listening(None):
            solution = lloyd(
                self.space,
                start,
                Stop(max_iter, math.inf, least_gain, usual_caution(start.shape[1])),
            )
        self.passes += solution.examined / len(self.sample.weights)
        return solution
