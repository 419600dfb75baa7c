"""How unusual a place is: the radius that a ball round it needs to hold a share of the cells."""

import numpy as np

from densemeans.density.chart import Chart
from densemeans.density.lookup import Lookup
from densemeans.engine.rows import Array

_USUAL_SHARE = 0.02
# Rows are a flood if this share of all lies within Eps of one of the few fullest cells. Where rows
# vary freely, Eps holds about a hundredth.
_FLOOD_SHARE, _FULLEST = 0.25, 8
# In a flood, cells within Eps of each other weigh as this many.
_CROWD = 3
# A crowd's size is judged from this many cells, and counted up to this many of them: 2 ms of work.
_POLLED, _MOST_CROWDED = 256, 8


def cell_masses(chart: Chart, eps: float) -> Array:
    """Counts damped, so that a flood of near-identical rows does not become the norm.

    A flood that varies a little also takes many cells, so then only the room that cells fill
    counts.
    """
    points, counts = chart.cells.points, chart.cells.tally.counts
    fullest = points[counts.argsort(kind="stable")[-_FULLEST:]]
    if chart.lookup.radii(fullest, counts + 1e-9, _FLOOD_SHARE).min() > eps:
        return np.log1p(counts) + 1e-9
    stride = -(-len(points) // _POLLED)
    polled = points[::stride]
    count = min(_MOST_CROWDED, len(polled))
    gaps = Lookup(polled, chart.metric.n_numbers).neighbours(points, count)[1]
    others = np.count_nonzero(gaps <= eps, axis=1) - (np.arange(len(points)) % stride == 0)
    return np.minimum(1, _CROWD / (1 + stride * others))


def isolation(points: Array, cells: Lookup, masses: Array) -> Array:
    """The radius round each point that holds the usual share of the cells' mass."""
    return cells.radii(points, masses, _USUAL_SHARE)
