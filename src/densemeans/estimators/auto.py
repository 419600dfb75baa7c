"""The estimator that needs no options."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from densemeans.engine.per_row import map_rows
from densemeans.engine.progress import announce, listening, progress_bar
from densemeans.engine.rows import Array, Rows
from densemeans.errors import Argument, InputError
from densemeans.estimators import inputs
from densemeans.estimators.base import Clusterer
from densemeans.estimators.centers import warn_if_fewer
from densemeans.estimators.completeness import split_known
from densemeans.estimators.lazy import lazy_on_dask
from densemeans.estimators.methods import METRIC
from densemeans.fields import (
    Booleans,
    Count,
    Doubles,
    Each,
    Field,
    Flag,
    Group,
    Integers,
    Text,
    require,
)
from densemeans.geometry.samples import round_bits
from densemeans.geometry.survey import bounding_box
from densemeans.parameters import check_choice, check_count, check_enough_rows, check_jobs
from densemeans.selection.groups import FINDERS, find_groups
from densemeans.selection.prototypes import Prototypes
from densemeans.selection.scene import Projection, draw_scene
from densemeans.selection.verdict import KINDS, judge, stability


@dataclass(eq=False, repr=False)
class AutoCluster(Clusterer):
    """Finds the groups that are there, of any shape and number, or says that there are none.

    Groups are what valleys of density part, or what a mixture of Gaussians explains. Rows without
    groups are divided into a few segments. Columns that go with nothing are ignored.

    Parameters
    ----------
    n_clusters : "auto", int or (int, int), default="auto"
        The number of clusters, or the least and the most.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" compares the rows' directions, as suits embeddings.
    n_jobs : int or None, default=None
        Threads to use. ``None`` is every core, or ``OMP_NUM_THREADS`` if that is set.
    verbose : bool, default=False
        Show a progress bar on standard error.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        By falling size. -1 only for a row in which `TablePreparer` found no value.
    n_clusters_ : int
    cluster_sizes_ : ndarray of shape (n_clusters_,)
    verdict_ : {"clear", "overlapping", "none"}
        With "none", the clusters are only a way to divide the rows.
    found_by_ : {"density", "mixture", "centres"}
        Valleys, Gaussians, or for embeddings k-means with a centre for each valley group.
    borders_ : ndarray of shape (n_clusters_,)
        How strongly near rows link each cluster to its closest neighbour, as a share of the links
        across its inside: 0 for an empty gap, and 1 for a cut through one group.
    n_parted_ : int
        The groups that remain if clusters with no sure border between them are united.
    stability_ : ndarray of shape (n_clusters_,)
        From 0 to 1: how well each cluster comes again when a fifth of the rows are left out.
    alternatives_ : tuple of int
        The next best values of ``n_clusters``.
    relevant_features_ : ndarray of shape (n_features,)
        Whether each column was used.

    Examples
    --------
    >>> import numpy as np
    >>> from densemeans import AutoCluster
    >>> angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    >>> ring = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> model = AutoCluster().fit(np.concatenate([ring, 3 * ring]))
    >>> model.cluster_sizes_.tolist(), model.verdict_
    ([200.0, 200.0], 'clear')
    >>> AutoCluster().fit(ring).verdict_
    'none'
    """

    _saved: ClassVar[dict[str, Field]] = Clusterer._saved | {
        "metric": Text(METRIC.choices),
        "prototypes": Group(
            Prototypes,
            "_prototypes",
            projection=Group(
                Projection,
                origin=Doubles("features"),
                axes=Doubles("features", "components"),
                spherical=Flag(),
                whitening=Doubles("components", "coordinates", optional=True),
            ),
            centers=Doubles("centres", "coordinates"),
            owners=Integers("centres", least=0, below="clusters"),
        ),
        "verdict_": Text(KINDS),
        "found_by_": Text(FINDERS),
        "borders_": Doubles("clusters", finite=False),
        "n_parted_": Count(),
        "stability_": Doubles("clusters", finite=False),
        "alternatives_": Each(Count(1)),
        "relevant_features_": Booleans("features", finite=False),
    }

    n_clusters: int | str | tuple[int, int] = "auto"
    _: KW_ONLY
    metric: str = "euclidean"
    n_jobs: int | None = None
    verbose: bool = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``. A whole-number weight acts as that many copies of its row."""
        least, most = self._range()
        check_choice("metric", self.metric, METRIC.choices)
        check_jobs(self.n_jobs)
        X, completeness = split_known(X, sample_weight)
        rows = inputs.as_rows(self, X, completeness.weights, reset=True)
        check_enough_rows(least, rows.n_rows)
        with inputs.naming_columns(X), progress_bar(self.verbose):
            bounding_box(rows)  # Names any cell that is not finite.
            scene = draw_scene(rows, self.metric == "cosine", least)
            found = find_groups(scene, least, most)
            announce("Labelling")
            labelled, sizes = found.model.label(rows, self.metric == "cosine")
            labels = labelled.collect("labels")
            sizes = completeness.recount(labels, round_bits(sizes, 40), by_size=False)[1]
            order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
            numbers = np.full(len(sizes), -1, np.int32)
            numbers[order] = range(len(order))
            announce("Judging")
            with listening(None):
                own = numbers[found.labels]
                self.stability_ = stability(own, len(order), found.again)
            verdict = judge(scene, own, len(order), self.stability_)
        owners = numbers[found.model.owners]
        kept = owners >= 0
        self._prototypes = replace(
            found.model, centers=found.model.centers[kept], owners=owners[kept]
        )
        self.labels_ = completeness.labels(map_rows(numbers.take, labels))
        self.n_clusters_, self.cluster_sizes_ = len(order), sizes[order]
        self.verdict_, self.n_parted_, self.borders_ = (
            verdict.kind,
            verdict.n_parted,
            verdict.borders,
        )
        self.found_by_ = found.found_by
        self.alternatives_ = tuple(k for k in dict.fromkeys(found.rivals) if k != len(order))[:2]
        self.relevant_features_ = scene.columns
        warn_if_fewer(len(order), least)
        return self

    @lazy_on_dask
    def predict(self, X: Any) -> Array:
        """The cluster of each row."""
        inputs.require_fitted(self, "_prototypes")
        X, completeness = split_known(X)
        with inputs.naming_columns(X):
            rows: Rows = inputs.as_rows(self, X, reset=False)
            labelled = self._prototypes.label(rows, self.metric == "cosine")[0]
        return completeness.labels(labelled.collect("labels"))

    def _range(self) -> tuple[int, int | None]:
        wanted = self.n_clusters
        if not isinstance(wanted, tuple | list):
            check_count("n_clusters", wanted, also=["auto"])
            return (1, None) if wanted == "auto" else (int(wanted), int(wanted))
        for count in wanted:
            check_count("n_clusters", count)
        if len(wanted) != 2 or wanted[0] > wanted[1]:
            raise InputError(Argument("n_clusters"), f" must be a least and a most, not {wanted!r}")
        return int(wanted[0]), int(wanted[1])

    def _check_saved(self) -> None:
        centers, projection = self._prototypes.centers, self._prototypes.projection
        width = projection(projection.origin[None]).shape[1]
        require(centers.size and centers.shape[1] == width, "prototypes")
