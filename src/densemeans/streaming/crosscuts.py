"""Undoing cuts that a single category makes across clusters.

A mismatch is as far as a number's whole range, so a column such as sex or site parts every cluster
that it runs through, even where the rows on both sides are otherwise alike.
"""

from itertools import combinations

import numpy as np

from densemeans.density.valleys import embedded
from densemeans.engine.rows import Array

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
    places, sources = embedded(points, n_numbers)
    members = [places[labels == group] for group in range(count)]
    cuts = []
    for a, b in combinations(range(count), 2):
        differing = np.flatnonzero(modes[a] != modes[b])
        if len(differing) == 1 and shared[[a, b], differing[0]].all():
            others = sources != n_numbers + differing[0]
            cuts.append((_separation(members[a], members[b], others), a, b, others))
    owners = np.arange(count)
    for separation, a, b, others in sorted(cuts, key=lambda cut: cut[:3]):
        a, b = owners[a], owners[b]
        # The wholes are compared too, or a chain of small steps could join unlike ends.
        if separation < _ALIKE and a != b and _separation(members[a], members[b], others) < _ALIKE:
            owners[owners == b], members[a] = a, np.concatenate([members[a], members[b]])
    owners = np.unique(owners, return_inverse=True)[1]
    return owners[labels] if owners.any() else labels


def _modes(codes: Array) -> list[float]:
    tallies = (np.unique(column, return_counts=True) for column in codes.T)
    return [levels[counts.argmax()] for levels, counts in tallies]


def _separation(first: Array, second: Array, columns: Array) -> float:
    """The distance between two means in these columns, in standard deviations along their line."""
    line = (first.mean(axis=0) - second.mean(axis=0)) * columns
    return float(2 * (line @ line) / ((first @ line).std() + (second @ line).std() + 1e-30))
