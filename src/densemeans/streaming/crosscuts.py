"""Undoing cuts that a single category makes across clusters.

Between two categories there is always a gap, so a column such as sex or site parts every tight
cluster that it runs through, even where the rows on both sides are otherwise alike.
"""

from itertools import combinations

import numpy as np

from densemeans.engine.rows import Array
from densemeans.streaming.grouping import embedded

# In standard deviations. Up to here, two like Gaussians together have a single mode.
_ALIKE = 2


def join_crosscuts(points: Array, n_numbers: int, labels: Array) -> Array:
    """Unite groups that differ in one category, which is not theirs alone, and in little else.

    If that would unite them all, the categories are the only structure, and stay.
    """
    count = labels.max() + 1
    if count < 3 or not 0 < n_numbers < points.shape[1]:
        return labels
    modes = np.array([_modes(points[labels == group, n_numbers:]) for group in range(count)])
    shared = (modes[:, None] == modes).sum(axis=1) > 1
    members = [points[labels == group] for group in range(count)]
    cuts = []
    for a, b in combinations(range(count), 2):
        differing = np.flatnonzero(modes[a] != modes[b])
        if len(differing) == 1 and shared[[a, b], differing[0]].all():
            column = n_numbers + differing[0]
            cuts.append((_separation(members[a], members[b], n_numbers, column), a, b, column))
    owners = np.arange(count)
    for separation, a, b, column in sorted(cuts):
        a, b = owners[a], owners[b]
        # The wholes are compared too, or a chain of small steps could join unlike ends.
        alike = separation < _ALIKE and a != b
        if alike and _separation(members[a], members[b], n_numbers, column) < _ALIKE:
            owners[owners == b], members[a] = a, np.concatenate([members[a], members[b]])
    owners = np.unique(owners, return_inverse=True)[1]
    return owners[labels] if owners.any() else labels


def _modes(codes: Array) -> list[float]:
    tallies = (np.unique(column, return_counts=True) for column in codes.T)
    return [levels[counts.argmax()] for levels, counts in tallies]


def _separation(first: Array, second: Array, n_numbers: int, column: int) -> float:
    """The distance between two means without a column, in standard deviations along their line."""
    both = embedded(np.delete(np.concatenate([first, second]), column, axis=1), n_numbers)
    first, second = np.split(both, [len(first)])
    line = first.mean(axis=0) - second.mean(axis=0)
    return float(2 * (line @ line) / ((first @ line).std() + (second @ line).std() + 1e-30))
