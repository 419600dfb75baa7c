"""How unusual a place is: the radius that a ball round it needs to hold a share of the cells."""

from dataclasses import dataclass, field

import numpy as np

from densemeans.engine.rows import Array
from densemeans.neighbors.mixed import Lookup
from densemeans.streaming.micro_clusters import Chart

_USUAL_SHARE = 0.02
# Rows are a flood if this share of all lies within Eps of one of the few fullest cells. Where rows
# vary freely, Eps holds about a hundredth.
_FLOOD_SHARE, _FULLEST = 0.25, 8
# In a flood, cells within Eps of each other weigh as this many.
_CROWD = 3
# A crowd's size is judged from this many cells, and counted up to this many of them: 2 ms of work.
_POLLED, _MOST_CROWDED = 256, 8


@dataclass
class Snapshot:
    """The cells and their masses as they were after ``seen`` rows.

    Masses are counts damped, so that a flood of near-identical rows does not become the norm. A
    flood that varies a little also takes many cells, so then only the room that cells fill counts.
    """

    points: Array
    masses: Array
    seen: int
    flood_eps: float = 0.0  # Eps if there was a flood.
    _room: Array | None = field(default=None, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, chart: Chart, seen: int, flood_eps: float) -> "Snapshot":
        return cls(chart.cells.points, np.log1p(chart.cells.tally.counts) + 1e-9, seen, flood_eps)

    def isolation(self, points: Array, n_numbers: int) -> Array:
        """The radius round each point that holds the usual share of the cells' mass."""
        if self.flood_eps and self._room is None:
            self._room = _room_filled(self.points, n_numbers, self.flood_eps)
        masses = self.masses if self._room is None else self._room
        return Lookup(self.points, n_numbers).radii(points, masses, _USUAL_SHARE)


def is_flooded(chart: Chart, eps: float) -> bool:
    """Whether a large share of all rows lies within Eps of one cell."""
    counts = chart.cells.tally.counts
    fullest = chart.cells.points[counts.argsort(kind="stable")[-_FULLEST:]]
    return bool(chart.lookup.radii(fullest, counts + 1e-9, _FLOOD_SHARE).min() <= eps)


def _room_filled(points: Array, n_numbers: int, eps: float) -> Array:
    stride = -(-len(points) // _POLLED)
    polled = points[::stride]
    gaps = Lookup(polled, n_numbers).neighbours(points, min(_MOST_CROWDED, len(polled)))[1]
    others = np.count_nonzero(gaps <= eps, axis=1) - (np.arange(len(points)) % stride == 0)
    return np.minimum(1, _CROWD / (1 + stride * others))
