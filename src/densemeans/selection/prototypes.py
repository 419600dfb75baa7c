"""Groups of any shape as a few centres each, so that a row's nearest centre gives its group."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State, frozen, require_finite
from densemeans.geometry.distances import unit_length
from densemeans.geometry.nearest import label_block, label_rows
from densemeans.selection.scene import Projection

# No centre is the mean of fewer points, so that none gives away a row.
_FEWEST = 3
# A centre must put this many points right to earn its place, which keeps chance out of a border.
_PRICE = 0.3
_ROUNDS = 12


@dataclass(frozen=True)
class Prototypes:
    """A row belongs to the ``owners`` entry of the centre that is nearest to its projection."""

    projection: Projection
    centers: Array
    owners: Array

    def of_values(self, values: Array) -> Array:
        return self.of_points(self.projection(values))

    def of_points(self, points: Array) -> Array:
        points = frozen(points)
        return self.owners[label_block(Block(points, np.ones(len(points)), 0), self.centers)]

    def label(self, rows: Rows, spherical: bool) -> tuple[Rows, Array]:
        """The rows with ``labels`` in their state, and each group's weight."""
        rows = rows.fresh()
        return rows, rows.fold(_label_step, self, spherical, combine=np.add)


def _label_step(block: Block, state: State, model: Prototypes, spherical: bool) -> Array:
    require_finite(block)
    values = unit_length(frozen(block.values, np.float64)) if spherical else block.values
    state["labels"] = model.of_values(values)
    return np.bincount(state["labels"], block.weights, model.owners.max() + 1)


def outline(projection: Projection, points: Array, labels: Array, n_jobs: int | None) -> Prototypes:
    """Start with each group's mean, and halve the pieces that lose or take points."""
    rows, pieces, owners = ArrayRows(points, None, n_jobs), labels, np.arange(labels.max() + 1)
    trials = []
    for _ in range(_ROUNDS):
        centers = _means(points, pieces, len(owners))
        nearest = label_rows(rows, centers).collect("labels")
        wrong = owners[nearest] != labels
        trials.append((wrong.sum() + _PRICE * len(owners), centers, owners))
        # A step of Lloyd's loop within each group, as long as it leaves no piece too small.
        moved = np.where(wrong, pieces, nearest)
        while (small := np.bincount(moved, minlength=len(owners)) < _FEWEST)[
            pieces[moved != pieces]
        ].any():
            moved = np.where(small[pieces], pieces, moved)
        at_fault = np.unique([*pieces[wrong], *nearest[wrong]]).astype(int)
        pieces, parents = halved(points, moved, at_fault)
        if not len(parents):
            break
        owners = np.append(owners, owners[parents])
    _, centers, owners = min(trials, key=lambda trial: trial[0])
    return Prototypes(projection, centers, owners.astype(np.int32))


def _means(points: Array, pieces: Array, count: int) -> Array:
    size = len(pieces)
    sums = csc_array((np.ones(size), pieces, np.arange(size + 1)), (count, size)) @ points
    return sums / np.bincount(pieces, minlength=count)[:, None]


def halved(points: Array, pieces: Array, chosen: Array) -> tuple[Array, Array]:
    """Cut the chosen pieces across their longest axis. Also give the parent of each new piece."""
    count = pieces.max() + 1
    offsets = points - _means(points, pieces, count)[pieces]
    along = offsets.sum(axis=1) + offsets[:, 0] / 3
    for _ in range(3):  # Power iteration.
        axes = _means(offsets * np.sign(along)[:, None], pieces, count)
        along = np.einsum("ij,ij->i", offsets, axes[pieces])
    upper, sizes = np.bincount(pieces, along > 0, count), np.bincount(pieces)
    parents = chosen[(np.minimum(upper, sizes - upper) >= _FEWEST)[chosen]]
    numbers = np.arange(count)
    numbers[parents] = count + np.arange(len(parents))
    return np.where(along > 0, numbers[pieces], pieces), parents
