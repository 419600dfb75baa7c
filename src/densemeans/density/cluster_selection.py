"""Choosing flat clusters from the condensed tree (Campello, Moulavi and Sander 2013)."""

from dataclasses import dataclass

import numpy as np

from densemeans.density.condensed_tree import CondensedTree
from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array


@dataclass(frozen=True)
class SelectionRule:
    """How clusters are chosen."""

    leaves: bool = False  # Take the tree's leaves, rather than the most stable clusters.
    epsilon: float = 0.0  # Undo splits below this level.
    max_size: float = np.inf  # Pass over heavier clusters, however stable.
    allow_root: bool = False


def stabilities(tree: CondensedTree, weights: Array) -> Array:
    """Each cluster's excess of mass: Σ weight × (density on leaving − density at birth).

    Density is 1 / level, here in units of the root's last, which keeps the sums in range.
    """
    count, unit = len(tree.parents), tree.deaths[-1] or 1.0
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        born = unit / tree.births
        of_points = weights * (unit / tree.exits - born[tree.homes])
        of_children = tree.sizes[:-1] * (born[:-1] - born[tree.parents[:-1]])
    leaving = np.bincount(tree.homes, of_points, count)
    return leaving + np.bincount(tree.parents[:-1], of_children, count)


def select_clusters(tree: CondensedTree, weights: Array, rule: SelectionRule) -> Array:
    """For each cluster of the tree, the chosen one that contains it, or -1."""
    if not len(tree.parents):
        return tree.parents
    if rule.leaves:
        chosen = np.bincount(tree.parents[:-1], minlength=len(tree.parents)) == 0
        chosen[-1] = False
    else:
        chosen = tree.sizes <= rule.max_size
        # The root sheds its noise if it is chosen, so only its children count towards its size.
        root_size = tree.sizes[tree.parents == len(chosen) - 1].sum()
        chosen[-1] = rule.allow_root and root_size <= rule.max_size
        _keep_stable(tree.parents, stabilities(tree, weights), chosen)
    return _owners(tree.parents, tree.births < rule.epsilon, chosen, bool(rule.allow_root))


@kernel
def _keep_stable(parents: Array, stability: Array, chosen: Array) -> None:
    """Drop each cluster that is less stable than the best choice among its descendants."""
    below = np.empty(len(parents))
    for cluster in range(len(parents)):
        below[cluster] = 0.0
    for cluster in range(len(parents)):
        if below[cluster] > stability[cluster]:
            chosen[cluster] = False
        if parents[cluster] >= 0:
            below[parents[cluster]] += stability[cluster] if chosen[cluster] else below[cluster]


@kernel
def _owners(parents: Array, too_close: Array, chosen: Array, allow_root: bool) -> Array:
    """Choose the parents of chosen clusters that are too close, and then keep the topmost."""
    root, owners = len(parents) - 1, np.empty(len(parents), np.int64)
    for cluster in range(root):
        if chosen[cluster] and too_close[cluster] and (allow_root or parents[cluster] != root):
            chosen[parents[cluster]] = True
    for cluster in range(root, -1, -1):
        above = owners[parents[cluster]] if cluster < root else -1
        owners[cluster] = cluster if above < 0 and chosen[cluster] else above
    return owners
