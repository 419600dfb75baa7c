"""The verdict on any method's clusters, and the evidence for it."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from densemeans.engine.progress import listening
from densemeans.engine.rows import Array, Rows, frozen
from densemeans.errors import InputError
from densemeans.estimators.pipelines import ModelView
from densemeans.geometry.distances import unit_length
from densemeans.geometry.hashes import locate_rows
from densemeans.geometry.samples import Sample, draw_sample
from densemeans.selection.scene import Scene, draw_scene
from densemeans.selection.silhouette import SILHOUETTE_ROWS, Silhouette
from densemeans.selection.verdict import Verdict, judge, stability

# The rows that judge given clusters: fewer than it takes to find them. Past this many clusters,
# as in an index of vectors, nobody asks whether each is a group.
_JUDGED_ROWS, _MOST_JUDGED = 3000, 1000
_ROWS_TO_REFIT = 10  # For each cluster.


@dataclass(frozen=True)
class Evidence:
    """The verdict, each cluster's stability if that can be measured, and the silhouette."""

    verdict: Verdict
    stability: Array | None
    silhouette: float | None


def gather_evidence(
    model: ModelView, rows: Rows, labels: Any, ids: Array, known: Any, trained_on: bool
) -> Evidence | None:
    """Judge the clusters with these rising ``ids``, on a sample of the rows that have weight.

    ``labels`` and the rows' ``known`` shares need only give slices. A model that has judged itself
    is not judged again on the rows that it was ``trained_on``.
    """
    if not 1 < len(ids) <= _MOST_JUDGED:
        return None

    def at_sample(sample: Sample, values: Any) -> Array:
        return np.array(
            [values[at : at + 1][0] for at in locate_rows(rows, sample.values).tolist()]
        )

    def clusters_of(sample: Sample) -> Array:
        found = at_sample(sample, labels)
        return np.where(found < 0, -1, ids.searchsorted(found))

    sample = draw_sample(rows.fresh(), SILHOUETTE_ROWS)
    shares = None if known is None else at_sample(sample, known)
    silhouette = _silhouette(sample, clusters_of(sample), shares, model.is_spherical)
    estimator, judges = model.estimator, model.method.judges
    own = judges and ids.max() < estimator.n_clusters_
    if own and trained_on:
        verdict = Verdict(estimator.verdict_, estimator.n_parted_, estimator.borders_[ids])
        return Evidence(verdict, estimator.stability_[ids], silhouette)
    scene = draw_scene(
        rows, model.is_spherical, 1 if own else len(ids), None if own else _JUDGED_ROWS
    )
    clusters = clusters_of(scene.sample)[scene.sources]
    steady = estimator.stability_[ids] if own else _stability(model, scene, clusters, len(ids))
    return Evidence(judge(scene, clusters, len(ids), steady), steady, silhouette)


def _stability(model: ModelView, scene: Scene, clusters: Array, count: int) -> Array | None:
    """Fit the method again, if a sample can stand for the rows: a radius suits only all of them."""
    method, takes_k = model.method, model.method.heeds("n_clusters")
    ours = method.estimator and not method.is_mixed
    if not (ours and (takes_k or scene.sample.exact) and len(clusters) >= _ROWS_TO_REFIT * count):
        return None
    twin = clone(model.estimator)
    if takes_k and twin.get_params()[method.k_name] == "auto":
        twin.set_params(**{method.k_name: count})
    if method.heeds("random_state") and not isinstance(twin.random_state, int):
        twin.set_params(random_state=0)
    if "verbose" in twin.get_params():
        twin.set_params(verbose=False)
    with listening(None), warnings.catch_warnings(action="ignore"):
        try:
            return stability(clusters, count, lambda kept: twin.fit_predict(scene.values[kept]))
        except InputError:  # As when more clusters were asked for than the sample has rows.
            return None


def _silhouette(sample: Sample, clusters: Array, known: Any, spherical: bool) -> float | None:
    counted = clusters >= 0
    values = frozen(sample.values[counted], np.float64)
    values = frozen(unit_length(values)) if spherical else values
    sample = replace(sample, values=values, weights=frozen(sample.weights[counted]))
    labels = np.unique(clusters[counted], return_inverse=True)[1]
    if not counted.any() or not 0 < labels.max() < sample.copies.sum() - 1:
        return None
    if known is not None:
        sample = _with_full_spread(sample, labels, known[counted, None])
    return Silhouette(sample)(labels)


def _with_full_spread(sample: Sample, labels: Array, known: Array) -> Sample:
    """Move rows as far from their clusters' means as they would lie if they were whole.

    A filled cell sits in the middle of its cluster, which would make every cluster look tighter.
    """
    members = (labels == np.arange(labels.max() + 1)[:, None]) * sample.weights
    means = (np.einsum("ci,ij->cj", members, sample.values) / members.sum(axis=1)[:, None])[labels]
    moved = means + (sample.values - means) / np.sqrt(known, dtype=np.float64)
    return replace(sample, values=frozen(np.where(known < 1, moved, sample.values)))
