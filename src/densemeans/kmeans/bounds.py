"""The two halves of an iteration of Lloyd's loop, with bounds that spare most rows.

Each row keeps one number, its *slack*: a lower bound on how much nearer its own centre is than any
other (the difference of Hamerly's two bounds, 2010). When centres move, the slack shrinks by the
most that the movement could matter, and only a row whose slack runs out is looked at again.
"""

import math

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import fma, load_part, splat, total
from densemeans.engine.rows import Array
from densemeans.geometry.nearest import find_nearest
from densemeans.geometry.screen import TILE, Screen
from densemeans.geometry.sums import Sums, add_row, write_mean

# Each rounding of a bound goes to the safe side, by more than float32 can lose.
_DOWN, _UP = np.float32(1 - 2.0**-22), 1 + 2.0**-20


@kernel
def reassign(
    rows: Array,
    weights: Array,
    labels: Array,
    slack: Array,
    centers: Array,
    words: Array,
    shrink: Array,
    screen: Screen,
) -> tuple[Array, Array, int]:
    """Update labels and slack. Returns the rows that moved, their old labels, and rows examined.

    ``shrink`` has an entry per cluster, and a last one for rows that are still labelled -1.
    """
    due, n_due = np.empty(len(rows), np.int32), 0
    for i in range(len(rows)):
        left = slack[i] * _DOWN - shrink[labels[i]]
        slack[i] = left
        due[np.uint64(n_due)] = i
        n_due += not left > 0
    found, margins = np.empty(n_due + TILE, np.int32), np.empty(n_due + TILE, np.float32)
    find_nearest(rows, due[:n_due], centers, words, screen, found, margins)
    n_moved = 0
    for at in range(n_due):
        row = np.uint32(due[at])
        old, new = labels[row], max(found[at], 0)
        labels[row], slack[row] = new, margins[at]
        due[np.uint64(n_moved)], found[np.uint64(n_moved)] = row, old
        n_moved += new != old
    n_weighty = 0
    for at in range(n_moved):
        due[np.uint64(n_weighty)], found[np.uint64(n_weighty)] = due[at], found[at]
        n_weighty += weights[np.uint32(due[at])] > 0
    return due[:n_weighty], found[:n_weighty], n_due


@kernel
def transfer(
    rows: Array, weights: Array, labels: Array, moved: Array, old: Array, slots: Array, sums: Sums
) -> None:
    """Carry the moved rows from their old clusters' sums to their new ones'."""
    for at in range(len(moved)):
        i = np.uint32(moved[at])
        add_row(sums, slots[np.uint32(labels[i])], rows, i, weights[i])
        if old[at] >= 0:
            add_row(sums, slots[np.uint32(old[at])], rows, i, -weights[i])


@kernel
def move_centers(
    sums: Sums, centers: Array, spherical: bool, screen: Screen, shrink: Array
) -> tuple[float, float]:
    """Move each centre that has rows to their mean, and note the loss of slack in ``shrink``.

    Returns the sum of the scaled squared shifts, and the fall in J that they bring.
    """
    n_centers, n_columns = centers.shape
    mean, shifts = np.empty(sums.pairs.shape[2]), np.zeros(n_centers)
    shifted = gain = 0.0
    for c in range(n_centers):
        if sums.counts[c] == 0:
            continue
        write_mean(sums, c, n_columns, mean)
        length = 1.0
        if spherical:
            length = math.sqrt(_squared_length(mean, n_columns))
            if length == 0:
                continue
        for j in range(n_columns):
            target = mean[j] / length if spherical else mean[j]
            mean[j] = (target - centers[c, j]) * screen.scale
            centers[c, j] = target
        shifts[c] = _squared_length(mean, n_columns)
        shifted += shifts[c]
        gain += shifts[c] * length * (sums.pairs[c, 0, n_columns] + sums.pairs[c, 1, n_columns])
    note_shifts(shifts, screen, shrink)
    return shifted, gain


@kernel
def note_shifts(shifts: Array, screen: Screen, shrink: Array) -> None:
    """A row loses its own centre's shift, plus the largest shift among the others."""
    largest = second = 0.0
    for shift in shifts:
        second = max(second, min(largest, shift))
        largest = max(largest, shift)
    for c in range(len(shifts)):
        rival = second if shifts[c] == largest else largest
        shrink[c] = (math.sqrt(shifts[c]) + math.sqrt(rival)) * (screen.zoom / screen.scale) * _UP


@inner
def _squared_length(values: Array, n_columns: int) -> float:
    sums = splat(0.0, 8)
    for at in range(0, n_columns, 8):
        part = load_part(values, at, 8, n_columns - at, 0)
        sums = fma(part, part, sums)
    return total(sums)
