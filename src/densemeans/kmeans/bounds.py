"""The two halves of an iteration of Lloyd's loop, with bounds that spare most rows.

Each row keeps one number, its *slack*: a lower bound on how much nearer its own centre is than any
other (the difference of Hamerly's two bounds, 2010). When centres move, the slack falls by their
*drift*: its own centre's shift, plus the largest other shift. Only a row whose slack runs out is
looked at again.
"""

import math

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import bits, gather, load, lowest_bit, store
from densemeans.engine.rows import Array
from densemeans.geometry.codes import TILE, Quantizer
from densemeans.geometry.distances import squared_distance, squared_length
from densemeans.geometry.nearest import find_nearest
from densemeans.geometry.sums import ClusterSums, write_mean

# Each rounding of a bound goes to the safe side, by more than float32 can lose.
_DOWN, _UP = np.float32(1 - 2.0**-22), 1 + 2.0**-20
# Some rows' weights, labels and slack. Sparse rows in a tuple would make each call far slower.
Bounded = tuple[Array, Array, Array]


@kernel
def reassign(
    rows: Array, bounded: Bounded, centers: Array, codes: Array, drift: Array, quantizer: Quantizer
) -> tuple[Array, Array, int]:
    """Update labels and slack. Returns the rows that moved, their old labels, and rows examined.

    ``drift`` has an entry for rows that are still labelled -1, and then one per cluster.
    """
    due = due_rows(bounded, drift)
    found, margins = np.empty(len(due) + TILE, np.int32), np.empty(len(due) + TILE, np.float32)
    find_nearest(rows, due, centers, codes, quantizer, found, margins)
    return record_nearest(bounded, due, found, margins)


@kernel
def due_rows(bounded: Bounded, drift: Array) -> Array:
    """Take the drift off each row's slack, and list the rows that have none left."""
    _, labels, slack = bounded
    due = np.empty(len(labels), np.int32)
    return due[: _charge(labels, slack, drift, due)]


@kernel
def record_nearest(
    bounded: Bounded, due: Array, found: Array, margins: Array
) -> tuple[Array, Array, int]:
    """Store what was found for the due rows. Returns what `reassign` does, in the same arrays."""
    (weights, labels, slack), n_due, n_moved = bounded, len(due), 0
    for at in range(n_due):
        row, new = np.uint32(due[at]), max(found[at], 0)
        slack[row] = margins[at]
        if new != labels[row]:
            due[np.uint64(n_moved)], found[np.uint64(n_moved)], labels[row] = row, labels[row], new
            n_moved += weights[row] > 0
    return due[:n_moved], found[:n_moved], n_due


@inner
def _charge(labels: Array, slack: Array, drift: Array, due: Array) -> int:
    whole, n_due = len(labels) & -TILE, 0
    losses = drift[1:]  # So that -1 reads the entry before it.
    for first in range(0, whole, TILE):
        left = load(slack, first, TILE) * _DOWN - gather(losses, load(labels, first, TILE))
        store(slack, first, left)
        spent = bits(left > 0) ^ (2**TILE - 1)
        while spent:
            due[np.uint64(n_due)], n_due = first + lowest_bit(spent), n_due + 1
            spent &= spent - 1
    # The same arithmetic: under relaxed bounds, which rows are looked at decides the path, so it
    # must not depend on where a row stands.
    for i in range(whole, len(labels)):
        slack[i] = slack[i] * _DOWN - drift[labels[i] + 1]
        if not slack[i] > 0:
            due[n_due], n_due = i, n_due + 1
    return n_due


@kernel
def move_centers(
    sums: ClusterSums, centers: Array, spherical: bool, quantizer: Quantizer, drift: Array
) -> tuple[float, float]:
    """Move each centre that has rows to their mean, and note each cluster's ``drift``.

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
        shifts[c] = squared_distance(centers, c, mean, 0, quantizer.scale)
        for j in range(n_columns):
            centers[c, j] = mean[0, j]
        shifted += shifts[c]
        gain += shifts[c] * length * (sums.pairs[c, 0, n_columns] + sums.pairs[c, 1, n_columns])
    note_drift(shifts, quantizer, drift)
    return shifted, gain


@kernel
def note_drift(shifts: Array, quantizer: Quantizer, drift: Array) -> None:
    """A row loses its own centre's shift, plus the largest shift among the others."""
    largest, second, zoom = 0.0, 0.0, quantizer.zoom / quantizer.scale
    for shift in shifts:
        second = max(second, min(largest, shift))
        largest = max(largest, shift)
    for c in range(len(shifts)):
        rival = second if shifts[c] == largest else largest
        drift[c + 1] = (math.sqrt(shifts[c]) + math.sqrt(rival)) * zoom * _UP


@kernel
def relax_bounds(drift: Array, deferred: Array, relaxation: float) -> None:
    """Charge only a share of ``drift`` now, and note all of it in ``deferred`` for later."""
    if relaxation < 1:
        for c in range(len(drift)):
            deferred[c] = (deferred[c] + drift[c]) * _UP
            drift[c] *= relaxation
