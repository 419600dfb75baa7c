"""What the fuzzy and possibilistic estimators share."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

from sklearn.exceptions import ConvergenceWarning

from densemeans.engine.progress import progress_bar
from densemeans.engine.rows import Array
from densemeans.estimators import inputs
from densemeans.estimators.base import Clusterer
from densemeans.estimators.centers import CENTER_FIELDS, resolve_n_clusters, warn_if_fewer
from densemeans.estimators.completeness import Completeness, split_known
from densemeans.estimators.lazy import lazy_on_dask
from densemeans.fields import (
    POSITIVE,
    Count,
    Doubles,
    Field,
    Floats,
    Group,
    Integers,
    Number,
    require,
)
from densemeans.fuzzy.fit import fit_rows
from densemeans.fuzzy.loop import Assignment
from densemeans.fuzzy.methods import METHODS, as_settings, starting_centers
from densemeans.fuzzy.model import Model, Training, assign
from densemeans.fuzzy.rules import Rule
from densemeans.fuzzy.solvers import Partition
from densemeans.fuzzy.tiles import Units
from densemeans.kmeans.problem import Problem
from densemeans.parameters import check_count, check_jobs


def _model_of(units: Units, training: Training | None, **rule: Any) -> Model:
    if training is not None:
        rising = (training.hashes[:-1] <= training.hashes[1:]).all()
        require(training.weights.any() and rising, "rule.training")
    return Model(units, Rule(**rule), training)


_RULE = Group(
    _model_of,
    at="_model",
    m=Number(1 + 1e-12, at="rule.m"),
    decay=Number(0, at="rule.decay"),
    etas=Doubles(None, least=0, at="rule.etas"),
    units=Group(
        Units, "frame", origin=Doubles("features"), scale=Number(POSITIVE), spread=Number()
    ),
    training=Group(
        Training,
        optional=True,
        values=Floats("training rows", "features"),
        weights=Doubles("training rows", least=0),
        memberships=Floats("training rows", "clusters", least=0, most=1 + 1e-6),
        labels=Integers("training rows", least=0, below="clusters"),
        n_neighbors=Count(1),
        strength=Number(0),
        reach=Number(0, optional=True),
    ),
)
_SOFT_LABELS = Floats(None, "clusters", finite=False, optional=True)


def _recounted(found: Partition, completeness: Completeness, by_size: bool) -> Partition:
    """The partition with rows counted in full, and without the rows that have no values."""
    if completeness.known is None:
        return found
    result = found.assignment
    order, sizes = completeness.recount(result.labels, result.sizes, by_size)
    degrees, labels = (
        completeness.degrees(result.memberships, order),
        completeness.labels(result.labels, order),
    )
    result = Assignment(result.centers[order], degrees, labels, sizes, result.objective)
    return replace(found, assignment=result, model=found.model.reordered(order))


@dataclass(eq=False, repr=False)
class SoftClusterer(Clusterer):
    """A method of the fuzzy family. :class:`FCM` describes the parameters."""

    _saved: ClassVar[dict[str, Field]] = CENTER_FIELDS | {
        "rule": _RULE,
        "m_": Number(),
        **dict.fromkeys(
            ["objective_", "partition_coefficient_", "partition_entropy_", "xie_beni_"],
            Number(finite=False),
        ),
    }

    n_clusters: int | str = 3
    _: KW_ONLY
    m: float | str = "auto"
    init: Any = "k-means"
    max_iter: int = 500
    tol: float = 1e-5
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``. A whole-number weight acts as that many copies of its row."""
        method, settings = METHODS[self._method.name], as_settings(self.get_params(deep=False))
        check_count("n_clusters", self.n_clusters, also=["auto"])
        check_jobs(self.n_jobs)
        X, completeness = split_known(X, sample_weight)
        rows = inputs.as_rows(self, X, completeness.weights, reset=True)
        with inputs.naming_columns(X), progress_bar(self.verbose):
            problem = Problem(rows, resolve_n_clusters(self, rows))
            start = starting_centers(problem, self.init, self.random_state)
            given = not isinstance(self.init, str) and not callable(self.init)
            found = fit_rows(problem, method, settings, start, given_start=given)
        self.initial_centers_ = start.astype(rows.dtype)
        self._name_results(_recounted(found, completeness, by_size=not given))
        warn_if_fewer(self.n_clusters_, problem.n_clusters)
        if found.validity.merged:
            warnings.warn(self._merger_message(found), ConvergenceWarning, stacklevel=2)
        return self

    @lazy_on_dask
    def predict(self, X: Any) -> Array:
        """The cluster to which each row belongs most; of several, the one nearest to it."""
        return self._assign(X)[1]

    def _assign(self, X: Any) -> tuple[Array, Array]:
        inputs.require_fitted(self, "cluster_centers_")
        X, completeness = split_known(X)
        with inputs.naming_columns(X):
            rows = inputs.as_rows(self, X, reset=False)
            degrees, labels = assign(self._model, self.cluster_centers_, rows)
        return completeness.degrees(degrees), completeness.labels(labels)

    def _name_results(self, found: Partition) -> None:
        result, validity = found.assignment, found.validity
        self.cluster_centers_, self.cluster_sizes_ = result.centers, result.sizes
        self.labels_, self.objective_ = result.labels, float(result.objective)
        self.n_clusters_, self.n_iter_ = len(result.centers), found.n_iter
        self._model, self.m_ = found.model, found.model.rule.m
        self.partition_coefficient_ = validity.coefficient
        self.partition_entropy_, self.xie_beni_ = validity.entropy, validity.xie_beni

    def _check_saved(self) -> None:
        n_etas = self.n_clusters_ * METHODS[self._method.name].possibilistic
        require(len(self._model.rule.etas) == n_etas, "rule.etas")

    def _merger_message(self, found: Partition) -> str:
        remedy = (
            f"use m={found.better_m:g} or m='auto'"
            if found.better_m
            else "try fewer clusters or another init"
        )
        return f"with m={self.m_:g} some centres coincide, so their clusters mean nothing; {remedy}"


class FuzzyClusterer(SoftClusterer):
    """A method whose memberships sum to 1."""

    _saved: ClassVar[dict[str, Field]] = SoftClusterer._saved | {"memberships_": _SOFT_LABELS}

    @lazy_on_dask
    def predict_proba(self, X: Any) -> Array:
        """Each row's membership of each cluster."""
        return self._assign(X)[0]

    def _name_results(self, found: Partition) -> None:
        super()._name_results(found)
        self.memberships_ = found.assignment.memberships


class SmoothingClusterer(FuzzyClusterer):
    """A method in which neighbours draw a row to their own clusters."""

    @property
    def smoothing_(self) -> float:
        """The factor on the neighbours' term that the fit used."""
        inputs.require_fitted(self, "cluster_centers_")
        return self._model.training.strength if self._model.training else 0.0


class PossibilisticClusterer(SoftClusterer):
    """A method that judges each cluster alone, so that an outlier is typical of none."""

    _saved: ClassVar[dict[str, Field]] = SoftClusterer._saved | {
        "typicalities_": _SOFT_LABELS,
        "eta_": Doubles("clusters", finite=False),
    }

    @lazy_on_dask
    def predict_typicality(self, X: Any) -> Array:
        """How typical each row is of each cluster, from 0 to 1."""
        return self._assign(X)[0]

    def _name_results(self, found: Partition) -> None:
        super()._name_results(found)
        self.typicalities_ = found.assignment.memberships
        rule, unit = found.model.rule, 1 / found.model.frame.scale
        self.eta_ = rule.etas if rule.decay else rule.etas * unit * unit
