"""Finding the groups in rows: those that valleys part or, where those say too little, segments."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from densemeans.density.merging import parted_groups, united
from densemeans.engine.progress import announce, listening
from densemeans.engine.rows import Array
from densemeans.neighbors.graph import NeighborGraph
from densemeans.selection.prototypes import Prototypes, outline
from densemeans.selection.scene import Scene
from densemeans.selection.segments import RESOLUTION, modularity, ranked_segments, segments

_MOST_SEGMENTS, _POINTS_PER_SEGMENT = 8, 3
# Up to the first dimension, a valley shows wherever groups differ, and segments could only be
# slices. From the second on, groups often overlap without one, and segments compete in full.
_FLAT, _SOLID = 2.7, 4.2
# When more groups are asked for than were found, borders with these log-odds will do.
_LENIENT = -3.0


@dataclass(frozen=True)
class Grouping:
    """Groups as a model and as the scene's labels. ``rivals`` are the next best numbers of them."""

    model: Prototypes
    labels: Array
    by_density: bool
    rivals: tuple[int, ...]


def find_groups(scene: Scene, least: int = 1, most: int | None = None) -> Grouping:
    """The best of ``least`` to ``most`` groups."""
    size = len(scene.points)
    announce("Looking for valleys")
    labels = np.zeros(size, np.int64)
    if size > 1 and most != 1 and not scene.unrelated:
        labels = valley_groups(scene.graph, least, most)
    n_found, share = labels.max() + 1, 0.0
    if n_found >= max(least, 2):
        dimension = 1 / max(scene.graph.thinness.mean(), 1e-3)
        share = float(np.clip((dimension - _FLAT) / (_SOLID - _FLAT), 0, 1))
        if not share:
            return _outlined(scene, labels, ())
    first = min(max(least, 2), most or size, size)
    last = min(most or _MOST_SEGMENTS, first + _MOST_SEGMENTS, size // _POINTS_PER_SEGMENT)
    announce("Fitting mixtures")
    with listening(None):
        best, *others = ranked_segments(scene, range(first, max(first, last) + 1))
    segmented, rivals = best.of_values(scene.values), [len(model.owners) for model in others[:2]]
    if share:
        near = scene.graph.indices[:, : scene.graph.count]
        pairs = np.arange(size)[:, None], near, share * RESOLUTION
        if modularity(labels, *pairs) >= modularity(segmented, *pairs):
            return _outlined(scene, labels, (len(best.owners),))
        rivals.insert(0, int(n_found))
    return Grouping(best, segmented, False, tuple(rivals))


def valley_groups(graph: NeighborGraph, least: int = 1, most: int | None = None) -> Array:
    """The groups that valleys part: at most ``most``, and if need be by fainter valleys."""
    labels = parted_groups(graph)
    if labels.max() + 1 < least:
        labels, most = parted_groups(graph, lambda border: border.log_odds > _LENIENT), least
    return labels if most is None else united(graph, labels, most)


def regrouping(
    scene: Scene, found: Grouping, least: int, most: int | None
) -> Callable[[Array], Array]:
    """A function that finds groups in the same way again, among the points in a mask."""
    if found.by_density:
        return lambda kept: valley_groups(scene.graph.among(kept), least, most)
    count = len(found.model.owners)
    return lambda kept: segments(scene, count, kept).of_values(scene.values[kept])


def _outlined(scene: Scene, labels: Array, rivals: tuple[int, ...]) -> Grouping:
    model = outline(scene.projection, scene.points, labels, scene.n_jobs)
    return Grouping(model, model.of_values(scene.values), True, rivals)
