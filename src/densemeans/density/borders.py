"""Whether a valley of density lies on the border between two groups.

The two groups' points are put in order of their distance from the border, along the graph, and a
cut is swept through that order. Across one group of any shape, the cut's weight rises and falls,
or stays level. Between two groups it dips.
"""

import math
from operator import mul
from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array
from densemeans.neighbors.graph import Edges, NeighborGraph

#: A group needs this many points to have an inside.
FEWEST = 5
#: The log-odds that a border is real are these times `Border.signs`: 1, the dip in standard
#: errors, and the points' thinness times the logarithm of the graph's size, since chance breaks a
#: long curve far more easily than a cloud. `python -m experiments borders` fits them.
COEFFICIENTS = (-3.57, 3.41, -0.35)
# A dip is measured from this share of the usual weight, so that a slight waist never counts.
_LEVEL = 0.9
# What the search for the best place takes off for the places tried.
_PENALTY = 0.4
_SMOOTHINGS = 3
# A valley may lie beside a border, by this share of the smaller group.
_LEEWAY = 0.15


class Border(NamedTuple):
    """The points in order, how many lie before the best cut, and what that cut is like.

    ``ratio`` is its weight over the mean weight of the cuts through the lighter side.
    """

    order: Array
    before: int
    ratio: float
    signs: tuple[float, ...]

    @property
    def log_odds(self) -> float:
        return sum(map(mul, COEFFICIENTS, self.signs))


class BorderTest:
    """Examines borders in one graph."""

    def __init__(self, graph: NeighborGraph) -> None:
        self.graph = graph
        self._sides, self._places = np.zeros(len(graph), np.int8), np.zeros(len(graph))

    def __call__(self, first: Array, second: Array, anywhere: bool = False) -> Border:
        """The best cut through two groups' points, ``anywhere`` or near their border."""
        edges, sides, places = self.graph.edges, self._sides, self._places
        both = np.concatenate([first, second])
        sides[first], sides[second] = -1, 1
        _signed_distances(edges, both, sides, places)
        order = both[places[both].argsort(kind="stable")]
        leeway = len(both) if anywhere else int(_LEEWAY * min(len(first), len(second)))
        low, high = max(len(first) - leeway, FEWEST), min(len(first) + leeway, len(both) - FEWEST)
        before, ratio, dip = _best_cut(
            edges, order, sides, places, self.graph.count, int(low), int(high)
        )
        sides[both] = 0
        thinness = float(self.graph.thinness[both].sum()) / len(both)
        scatter = self.graph.scatter
        signs = 1, dip / scatter, thinness * scatter * math.log(len(self.graph))
        return Border(order, before, ratio, signs)


@kernel
def _signed_distances(edges: Edges, members: Array, sides: Array, out: Array) -> None:
    """Shortest paths from the border, by a queue, and then smoothed over the neighbours."""
    starts, ends, weights, lengths = edges
    size = len(members)
    queue, queued, head, tail = np.empty(size + 1, np.int64), np.zeros(len(sides), np.bool_), 0, 0
    for point in members:
        out[point] = np.inf
        for edge in range(starts[point], starts[point + 1]):
            if sides[ends[edge]] == -sides[point]:
                out[point] = min(out[point], lengths[edge] / 2)
        if out[point] < np.inf:
            queue[tail], queued[point] = point, True
            tail += 1
    while head != tail:
        point = queue[head]
        head, queued[point] = (head + 1) % (size + 1), False
        for edge in range(starts[point], starts[point + 1]):
            other, distance = ends[edge], out[point] + lengths[edge]
            if sides[other] == sides[point] and distance < out[other]:
                out[other] = distance
                if not queued[other]:
                    queue[tail], queued[other] = other, True
                    tail = (tail + 1) % (size + 1)
    farthest = 1e-300
    for point in members:
        farthest = max(farthest, out[point]) if out[point] < np.inf else farthest
    for point in members:
        out[point] = min(out[point], farthest) * sides[point]
    for _ in range(_SMOOTHINGS):
        for point in members:
            total = weight = 0.0
            for edge in range(starts[point], starts[point + 1]):
                share = weights[edge] * abs(sides[ends[edge]])
                total, weight = total + share * out[ends[edge]], weight + share
            out[point] = total / weight if weight else out[point]


@kernel
def _best_cut(
    edges: Edges, order: Array, sides: Array, ranks: Array, count: int, low: int, high: int
) -> tuple[int, float, float]:
    starts, ends, weights, _ = edges
    size = len(order)
    for rank in range(size):
        ranks[order[rank]] = rank
    # The cut after so many points: its weight, and the running sums of cuts' weights and edges.
    cuts, weight_sums, edge_sums = np.zeros(size + 1), np.zeros(size + 1), np.zeros(size + 1)
    weight = crossing = 0.0
    for rank in range(size):
        for edge in range(starts[order[rank]], starts[order[rank] + 1]):
            sign = abs(sides[ends[edge]]) * (1.0 if ranks[ends[edge]] > rank else -1.0)
            weight, crossing = weight + sign * weights[edge], crossing + sign
        cuts[rank + 1] = weight = max(weight, 0.0) if crossing else 0.0
        weight_sums[rank + 1] = weight_sums[rank] + weight
        edge_sums[rank + 1] = edge_sums[rank] + crossing
    best, found = -np.inf, (size // 2, 1.0, 0.0)
    for at in range(low, high + 1):
        usual, typical = weight_sums[at] / at, edge_sums[at] / at
        after = (weight_sums[size] - weight_sums[at]) / (size - at)
        if after < usual:
            usual, typical = after, (edge_sums[size] - edge_sums[at]) / (size - at)
        # A cut of so many edges varies about as a count of this many points does.
        points = typical / count + 0.01
        ratio = min(cuts[at] / usual, 2.0) if usual else 2.0
        dip = (np.sqrt(_LEVEL) - np.sqrt(ratio)) * np.sqrt(points)
        chances = np.sqrt(np.log(1 + size / points))
        if dip - _PENALTY * chances > best:
            best, found = dip - _PENALTY * chances, (at, ratio, dip)
    return found
