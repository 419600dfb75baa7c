"""The two halves of an iteration of Lloyd's loop, with bounds that spare most rows.

Each row keeps one number, its *slack*: a lower bound on how much nearer its own centre is than any
other (the difference of Hamerly's two bounds, 2010). When centres move, the slack shrinks by the
most that the movement could matter, and only a row whose slack runs out is looked at again.
"""

import math

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array
from densemeans.geometry.distances import squared_distance, squared_length
from densemeans.geometry.nearest import find_nearest
from densemeans.geometry.screen import TILE, Screen
from densemeans.geometry.sums import Sums, write_mean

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
def move_centers(
    sums: Sums, centers: Array, spherical: bool, screen: Screen, shrink: Array
) -> tuple[float, float]:
    """Move each centre that has rows to their mean, and note the loss of slack in ``shrink``.

    Returns the sum of the scaled squared shifts, and the fall in J that they bring.
    """
    n_centers, n_columns = centers.shape
    mean, shifts = np.zeros((1, sums.pairs.shape[2])), np.zeros(n_centers)
    shifted = gain = 0.0
    for c in range(n_centers):
        if sums.counts[c] == 0:
            continue
        write_mean(sums, c, n_columns, mean)
        length = math.sqrt(squared_length(mean, 0, 1.0)) if spherical else 1.0
        if length == 0:
            continue
        if spherical:
            for j in range(n_columns):
                mean[0, j] /= length
        shifts[c] = squared_distance(centers, c, mean, 0, screen.scale)
        for j in range(n_columns):
            centers[c, j] = mean[0, j]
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


@kernel
def spare_slack(shrink: Array, spared: Array, caution: float) -> None:
    """Charge only a share of ``shrink`` now, and note all of it in ``spared`` for later."""
    if caution < 1:
        for c in range(len(shrink)):
            spared[c] = (spared[c] + shrink[c]) * _UP
            shrink[c] *= caution
