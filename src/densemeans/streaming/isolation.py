"""How unusual a place is: the radius round it that holds a share of the micro-clusters."""

from dataclasses import dataclass, field

import numpy as np

from densemeans.engine.rows import Array
from densemeans.neighbors.mixed import MixedIndex
from densemeans.streaming.micro_clusters import MicroClustering

_USUAL_SHARE = 0.02
# Rows are a flood if this share of all lies within Eps of one of the few fullest micro-clusters.
# Where rows vary freely, Eps holds about a hundredth.
_FLOOD_SHARE, _FULLEST = 0.25, 8
# In a flood, micro-clusters within Eps of each other weigh as this many.
_CROWD = 3
# A crowd's size is judged from this many micro-clusters, and counted up to this many of them: 2 ms
# of work.
_POLLED, _MOST_CROWDED = 256, 8


@dataclass
class Snapshot:
    """The micro-clusters and their masses as they were after ``seen`` rows.

    Masses are counts damped, so that a flood of near-identical rows does not become the norm. A
    flood that varies a little also takes many micro-clusters, so then only the room that
    micro-clusters fill counts.
    """

    points: Array
    masses: Array
    seen: int
    flood_eps: float = 0.0  # Eps if there was a flood.
    _room: Array | None = field(default=None, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, clustering: MicroClustering, seen: int, flood_eps: float) -> "Snapshot":
        return cls(
            clustering.micros.points,
            np.log1p(clustering.micros.tally.counts) + 1e-9,
            seen,
            flood_eps,
        )

    def isolation(self, points: Array, n_numbers: int) -> Array:
        """The radius round each point that holds the usual share of the micro-clusters' mass."""
        if self.flood_eps and self._room is None:
            self._room = _room_filled(self.points, n_numbers, self.flood_eps)
        masses = self.masses if self._room is None else self._room
        return MixedIndex(self.points, n_numbers).radii(points, masses, _USUAL_SHARE)


def is_flooded(clustering: MicroClustering, eps: float) -> bool:
    """Whether a large share of all rows lies within Eps of one micro-cluster."""
    counts = clustering.micros.tally.counts
    fullest = clustering.micros.points[counts.argsort(kind="stable")[-_FULLEST:]]
    return bool(clustering.lookup.radii(fullest, counts + 1e-9, _FLOOD_SHARE).min() <= eps)


def _room_filled(points: Array, n_numbers: int, eps: float) -> Array:
    stride = -(-len(points) // _POLLED)
    polled = points[::stride]
    distances = MixedIndex(polled, n_numbers).neighbours(points, min(_MOST_CROWDED, len(polled)))[1]
    others = np.count_nonzero(distances <= eps, axis=1) - (np.arange(len(points)) % stride == 0)
    return np.minimum(1, _CROWD / (1 + stride * others))
