"""The distinct rows of a table, in an order that their values decide.

Whatever is computed from them is then the same for any order of the rows, and for copies and
weights alike.
"""

from dataclasses import dataclass

import numpy as np

from densemeans.engine.rows import Array, ArrayRows, frozen
from densemeans.geometry.hashes import hash_rows
from densemeans.geometry.survey import bounding_box
from densemeans.neighbors.tree import Frame, Tree, build_tree, frame_around


@dataclass(frozen=True)
class Points:
    """Distinct rows of positive weight, in float64. A point's number is its position in the tree.

    ``of_row`` is each row's point, or -1 for a row of no weight.
    """

    values: Array
    weights: Array
    of_row: Array
    frame: Frame
    tree: Tree
    n_jobs: int | None


def distinct_points(rows: ArrayRows) -> Points:
    """Merge the copies of each row, and put the result in a tree. Cells must be finite."""
    bounding_box(rows)  # Names a bad cell by its own row.
    order, new = _group_copies(frozen(rows.values, np.float64), rows.weights)
    groups, weights = new.cumsum() - 1, rows.weights[order]
    if not new.all() and (weights != weights.round()).any():
        weights = weights[np.lexsort((weights, groups))]  # Fractions must add up in one order.
    # Adding zero turns -0.0, a copy of 0.0, into that.
    values = frozen(rows.values.take(order[new], axis=0) + 0.0, np.float64)
    frame = frame_around(values, values, rows.n_jobs)
    tree = build_tree(values, frame, rows.n_jobs)

    numbers = np.arange(len(values))
    positions, of_row = np.empty_like(numbers), np.full(rows.n_rows, -1)
    positions[tree.order] = numbers
    of_row[order] = positions[groups]
    values, weights = values.take(tree.order, axis=0), np.bincount(groups, weights)[tree.order]
    return Points(frozen(values), weights, of_row, frame, tree._replace(order=numbers), rows.n_jobs)


def _group_copies(values: Array, weights: Array) -> tuple[Array, Array]:
    """The rows that have weight, with copies side by side, and which of them start a group."""
    hashes = hash_rows(values)
    order = hashes.argsort()
    if not weights.all():
        order = order[weights[order] > 0]
    hashes = hashes[order]
    new = np.append(True, hashes[1:] != hashes[:-1])
    again = np.flatnonzero(~new)
    if (values.take(order[again], axis=0) != values.take(order[again - 1], axis=0)).any():
        order = order[np.lexsort(values[order].T)]  # Different rows share a hash.
        new[1:] = (values[order[1:]] != values[order[:-1]]).any(axis=1)
    return order, new
