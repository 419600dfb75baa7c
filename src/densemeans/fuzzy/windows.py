"""The neighbours of pixels: a window of three along each axis, clipped at the edge and the mask."""

import itertools
import math

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import fma, load, splat, store
from densemeans.engine.rows import Array, ArrayRows, Block, State, frozen
from densemeans.fuzzy.coupled import GATHERED, Picks, spare_table
from densemeans.fuzzy.neighbors import KnnGraph, blend
from densemeans.geometry.distances import squared_distance


class Windows:
    """The pixels inside a mask, as rows in C order, on a grid with an empty border.

    The border and the pixels outside the mask hold no penalty, so no window needs a special case.
    """

    def __init__(self, inside: Array) -> None:
        self.inside = np.atleast_1d(inside.squeeze())
        padded = np.pad(self.inside, 1)
        self.slots, self.n_slots = np.flatnonzero(padded).astype(np.int32), padded.size
        steps = np.array([s for s in itertools.product((-1, 0, 1), repeat=padded.ndim) if any(s)])
        self.offsets = steps @ [math.prod(padded.shape[axis + 1 :]) for axis in range(padded.ndim)]
        self.reach = int(self.offsets.max())
        self.strengths = 1 / (1 + np.linalg.norm(steps, axis=1))

    def gather(self, rows: Picks, penalties: Array, low: int) -> Array:
        """The weighted sum of these rows' neighbours' penalties, which start at slot ``low``."""
        slots = self.slots[rows] - low
        out = spare_table(len(slots), penalties.shape[1], penalties.dtype, np.empty)
        _gather(slots, self.offsets, self.strengths, out.shape[1], penalties.base, out.base)
        return out

    def densities(self, rows: ArrayRows, scale: float, width: float) -> tuple[Array, float]:
        """Each pixel's mean of 1 / sqrt(d² + width²) over its window, scaled to a mean of 1.

        Also the speckle: the root mean square distance from a pixel to its most alike neighbour.
        """
        out, numbers = np.empty(rows.n_rows), self._row_numbers()

        def step(block: Block, state: State) -> float:
            slots, part = self.slots[block.span], out[block.span]
            return _densities(rows.values, numbers, slots, self.offsets, scale, width, part)

        squares = rows.fold(step, combine=np.add)
        out /= out.mean()
        return out, math.sqrt(squares / rows.n_rows)

    def blended(self, rows: ArrayRows, alpha: float, scale: float) -> tuple[Array, Array]:
        """The rows and offsets of ``blend``."""
        values, offsets = np.empty_like(rows.values), np.empty((rows.n_rows, 1), rows.dtype)
        numbers = self._row_numbers()

        def step(block: Block, state: State) -> None:
            at = block.span
            indices = numbers[self.slots[at, None] + self.offsets]
            neighbors = KnnGraph(np.maximum(indices, 0), indices >= 0, rows.n_rows)
            values[at], offsets[at] = blend(block.values, rows.values, neighbors, alpha, scale)

        rows.fold(step)
        return values, offsets

    def _row_numbers(self) -> Array:
        numbers = np.full(self.n_slots, -1, np.int32)
        numbers[self.slots] = np.arange(len(self.slots), dtype=np.int32)
        return frozen(numbers)


@kernel
def _gather(
    slots: Array, offsets: Array, strengths: Array, k: int, penalties: Array, out: Array
) -> None:
    """Along a run of adjacent pixels, all clusters' penalties form one line to add up."""
    first = 0
    while first < len(slots):
        stop = first + 1
        while stop < len(slots) and slots[stop] == slots[stop - 1] + 1:
            stop += 1
        for at in range(0, (stop - first) * k, GATHERED):
            sums = splat(out.dtype.type(0), GATHERED)
            for j in range(len(offsets)):
                line = load(penalties, (slots[first] + offsets[j]) * k + at, GATHERED)
                sums = fma(line, strengths[j], sums)
            store(out, first * k + at, sums)  # The next run overwrites any lanes too many.
        first = stop


@kernel
def _densities(
    values: Array,
    numbers: Array,
    slots: Array,
    offsets: Array,
    scale: float,
    width: float,
    out: Array,
) -> float:
    squares = 0.0
    for i in range(len(slots)):
        density, count, least = 0.0, 0, np.inf
        for offset in offsets:
            other = numbers[np.uint64(slots[i] + offset)]
            if other >= 0:
                square = squared_distance(values, numbers[slots[i]], values, other, scale)
                density += 1 / math.sqrt(square + width * width)
                count, least = count + 1, min(least, square)
        out[i] = density / count if count else 1 / width
        squares += least if count else 0.0
    return squares
