"""Coresets: small weighted samples of many rows, on which k-means costs are about the same.

Rows far from a rough solution, and rows of its small clusters, are drawn more often and weighted
less (Bachem, Lucic and Krause 2018). A uniform sample would miss the few far rows that can make up
most of J.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from densemeans.engine.rows import Array, Block, Rows, State
from densemeans.geometry.distances import own_squares
from densemeans.geometry.samples import Sample, draw_sample, repeat_masses, round_bits
from densemeans.geometry.space import make_space
from densemeans.geometry.survey import Box, bounding_box
from densemeans.kmeans.greedy import spread_centers
from densemeans.kmeans.lloyd import Solution, Stop, lloyd

# A rough solution only has to show which rows are far from all the others.
_ROUGH_CENTERS, _ROUGH_ROWS, _ROUGH_CANDIDATES = 32, 1024, 4
# `draw_sample`, or `draw_numbers`.
Draw = Callable[..., Sample]


def build_coreset(
    rows: Rows, n_clusters: int, size: int, box: Box | None = None, draw: Draw = draw_sample
) -> Sample:
    """Up to ``size`` distinct weighted rows that stand for ``rows``, which must be finite."""
    box = box or bounding_box(rows)
    if rows.n_rows <= size:
        return draw(rows.fresh(), size)
    masses = repeat_masses(rows.fresh())
    pilot = draw_sample(rows.fresh(), min(size, _ROUGH_ROWS), masses=masses)
    if pilot.exact:
        return pilot if draw is draw_sample else draw(rows.fresh(), size, None, masses)
    n_rough = min(n_clusters, _ROUGH_CENTERS)
    quantizer = make_space(pilot.rows(), pilot.values, 0, box=box).quantizer
    start = spread_centers(pilot, quantizer, n_rough, np.random.default_rng(0), _ROUGH_CANDIDATES)
    rough = lloyd(make_space(rows, start, 0, box=box), start, Stop(max_iter=0))
    return sample_around(rough, size, box.scale, masses, draw)


def sample_around(
    rough: Solution, size: int, scale: float, masses: Array | None = None, draw: Draw = draw_sample
) -> Sample:
    """Draw a sample that favours the rows for which a solution is least reliable."""
    n_clusters = len(rough.centers)
    floors = (1 / n_clusters + rough.weights / rough.weights.sum()) / rough.weights / 2
    slope = rough.weights.sum() / rough.error if rough.error else 0.0
    floors, slope = round_bits(floors * rough.weights.sum(), 16), round_bits(slope, 16)
    importance = partial(_importance, centers=rough.means, scale=scale, floors=floors, slope=slope)
    return draw(rough.rows, size, importance, masses)


def _importance(
    block: Block, state: State, centers: Array, scale: float, floors: Array, slope: Array
) -> Array:
    labels = state["labels"]
    return own_squares(block.values, labels, centers, scale) * slope + floors[labels]
