"""Finding the groups in rows: those that valleys part or, where those say too little, segments."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from densemeans.density.merging import parted_groups, united
from densemeans.density.representatives import centroids
from densemeans.engine.progress import announce, listening
from densemeans.engine.rows import Array, ArrayRows
from densemeans.geometry.nearest import label_rows
from densemeans.kmeans.fit import KMeansResult
from densemeans.kmeans.problem import Problem
from densemeans.neighbors.graph import NeighborGraph
from densemeans.seeding.starts import run_kmeans
from densemeans.selection.gaussians import gaussian_groups
from densemeans.selection.prototypes import Prototypes, outline
from densemeans.selection.scene import Scene
from densemeans.selection.segments import (
    RESOLUTION,
    modularity,
    ranked_segments,
    segments,
    without_lone,
)

FINDERS = "density", "mixture", "centres"
_MOST_SEGMENTS, _POINTS_PER_SEGMENT = 8, 3
# Up to the first dimension, a valley shows wherever groups differ, and segments could only be
# slices. From the second on, groups often overlap without one, and segments compete in full.
_FLAT, _SOLID = 2.7, 4.2
# When more groups are asked for than were found, borders with these log-odds will do.
_LENIENT = -3.0
# Groups need no k-means if their means put this share of the points right.
_COMPACT = 0.995
# Modularity's resolution for each topic, so that chained topics cost as much among many as few.
_PER_TOPIC = 0.13


@dataclass(frozen=True)
class Grouping:
    """Groups as a model and as the scene's labels. ``rivals`` are the next best numbers of them.

    ``found_by`` is one of `FINDERS`. ``again`` finds groups in the same way among a mask's points.
    """

    model: Prototypes
    labels: Array
    found_by: str
    rivals: tuple[int, ...]
    again: Callable[[Array], Array]


def find_groups(scene: Scene, least: int = 1, most: int | None = None) -> Grouping:
    """The best of ``least`` to ``most`` groups."""
    size = len(scene.points)
    announce("Looking for valleys")
    labels = np.zeros(size, np.int64)
    if size > 1 and most != 1 and not scene.unrelated:
        labels = valley_groups(scene.graph, least, most)
        if explained := _explained(scene, labels, least, most or size):
            return explained

    def outlined(*rivals: int) -> Grouping:
        model = outline(scene.projection, scene.points, labels, scene.n_jobs)
        own = model.of_points(scene.points)
        return Grouping(
            model,
            own,
            "density",
            rivals,
            lambda kept: valley_groups(scene.graph.among(kept), least, most),
        )

    n_found, share = labels.max() + 1, 0.0
    if scene.projection.spherical and n_found >= max(least, 3):
        return _topics(scene, labels, least) or outlined()
    if n_found >= max(least, 2):
        dimension = 1 / max(scene.graph.thinness.mean(), 1e-3)
        share = float(np.clip((dimension - _FLAT) / (_SOLID - _FLAT), 0, 1))
        if not share:
            return outlined()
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
            return outlined(len(best.owners))
        rivals.insert(0, int(n_found))

    def again(kept: Array) -> Array:
        return segments(scene, len(best.owners), kept).of_values(scene.values[kept])

    return Grouping(best, segmented, "mixture", tuple(rivals), again)


def _explained(scene: Scene, parted: Array, least: int, most: int) -> Grouping | None:
    """The components of a mixture that explains the points, if there is one."""

    def components(kept: Array | slice, start: Array) -> Array | None:
        found = gaussian_groups(scene.spread[kept], scene.grain, scene.graph.scatter, start[kept])
        return None if found is None else found.labels

    labels = components(slice(None), parted)
    if labels is None or not least <= labels.max() + 1 <= most:
        return None
    model = outline(scene.projection, scene.points, labels, scene.n_jobs)

    def again(kept: Array) -> Array:
        found = components(kept, labels)
        return parted[kept] if found is None else found

    n_parted = int(parted.max() + 1)
    found_by = "density" if n_parted == labels.max() + 1 else "mixture"
    rivals = (n_parted,) if n_parted >= max(least, 2) else ()
    return Grouping(model, model.of_points(scene.points), found_by, rivals, again)


def _topics(scene: Scene, parted: Array, least: int) -> Grouping | None:
    """K-means with a centre for each of the ``parted`` groups, unless those are better.

    Among embeddings valleys tell the number of topics well, but chains of rows join some of them.
    """
    size, count = len(parted), int(parted.max() + 1)
    if compactness(scene, parted) >= _COMPACT:
        return None

    def kmeans(kept: Array | slice, search: str) -> KMeansResult:
        rows = ArrayRows(scene.points[kept].astype(np.float32), None, scene.n_jobs)
        with listening(None):
            return run_kmeans(Problem(rows, count), "density", search)

    centers = kmeans(slice(None), "auto").means.astype(np.float64)
    owners = np.arange(len(centers), dtype=np.int32)
    model = without_lone(Prototypes(scene.projection, centers, owners), scene, least)
    labels, near = model.of_points(scene.points), scene.graph.indices[:, : scene.graph.count]
    pairs = np.arange(size)[:, None], near, max(RESOLUTION, _PER_TOPIC * count)
    if modularity(labels, *pairs) < modularity(parted, *pairs):
        return None
    return Grouping(model, labels, "centres", (), lambda kept: kmeans(kept, "quick").labels)


def compactness(scene: Scene, labels: Array) -> float:
    """The share of the points that are nearest to the mean of their own group."""
    means = centroids(scene.points, np.ones(len(labels)), labels)
    nearest = label_rows(ArrayRows(scene.points, None, 1), means).collect("labels")
    return float((nearest == labels).mean())


def valley_groups(graph: NeighborGraph, least: int = 1, most: int | None = None) -> Array:
    """The groups that valleys part: at most ``most``, and if need be by fainter valleys."""
    labels = parted_groups(graph)
    if labels.max() + 1 < least:
        labels, most = parted_groups(graph, lambda border: border.log_odds > _LENIENT), least
    return labels if most is None else united(graph, labels, most)
