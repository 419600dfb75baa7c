"""The Gaussian mixture estimator."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from densemeans.engine.progress import progress_bar
from densemeans.engine.rows import Array, Rows
from densemeans.estimators import inputs
from densemeans.estimators.base import Clusterer
from densemeans.estimators.centers import warn_if_fewer
from densemeans.estimators.completeness import split_known
from densemeans.estimators.lazy import lazy_on_dask
from densemeans.fields import (
    POSITIVE,
    Count,
    Doubles,
    Field,
    Flag,
    Floats,
    Group,
    Integers,
    Number,
    Text,
    require,
)
from densemeans.mixture import results
from densemeans.mixture.fit import MixtureSettings, fit_rows
from densemeans.mixture.model import KINDS, ColumnUnits, Mixture
from densemeans.mixture.n_components import BicSelection, aic, bic
from densemeans.mixture.starts import checked_start
from densemeans.parameters import (
    check_choice,
    check_count,
    check_enough_rows,
    check_jobs,
    check_number,
)

_INIT_PARAMS = ("kmeans", "k-means++", "random", "random_from_data")


def _mixture_of(matrices: Array | None, variances: Array | None, **parts: Any) -> Mixture:
    covariances = variances if matrices is None else matrices
    if covariances is None or (matrices is not None and variances is not None):
        raise ValueError("mixture must hold either matrices or variances")
    return Mixture(covariances=covariances, **parts)


_MIXTURE = Group(
    _mixture_of,
    at="_mixture",
    covariance_type=Text(tuple(KINDS)),
    units=Group(
        ColumnUnits, origin=Doubles("features"), scales=Doubles("features", least=POSITIVE)
    ),
    weights=Doubles("clusters", least=POSITIVE, most=1 + 1e-6),
    means=Doubles("clusters", "features"),
    matrices=Doubles(None, "features", "features", optional=True),
    variances=Doubles("clusters", "features", optional=True),
)


@dataclass(eq=False, repr=False)
class GaussianMixture(Clusterer):
    """Clusters of any size, elongation and tilt, and the density of the rows.

    EM starts from k-means, and a search on a sample takes the place of restarts. The answer is
    the same each time, and no component can collapse onto a point.

    Parameters
    ----------
    n_components : int or "auto", default=1
        With "auto" the number is chosen by BIC on a sample, and ``selection_`` tells how.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A matrix for each component; one matrix for all; a variance for each component and column;
        or one for each component.
    tol : float, default=1e-3
        EM on all rows stops when the mean log-likelihood moves by less than this.
    reg_covar : float or "auto", default="auto"
        A number is added to each covariance's diagonal. "auto" adds nothing, but lets no component
        be narrower than the steps in which the columns were recorded, whatever their units.
    max_iter : int, default=100
        The most iterations on all rows.
    search : {"auto", "off"}, default="auto"
        "off" is plain EM from k-means, as is any fit with a given start.
    n_init, init_params
        Accepted for scikit-learn's sake. They have no effect.
    weights_init, means_init, precisions_init : array, optional
        Parts of a start, in the shapes of the attributes. The components then keep their order.
    random_state : int, RandomState or Generator, optional
        Only `sample` draws from it.
    n_jobs : int, optional
        The number of threads, which does not change the answer.
    verbose : bool, default=False
        Whether to draw a progress bar.

    Attributes
    ----------
    weights_ : array of shape (n_clusters_,)
    means_, cluster_centers_ : array of shape (n_clusters_, n_features_in_)
    covariances_, precisions_, precisions_cholesky_ : array
        Of shape (k, d, d) if full, (d, d) if tied, (k, d) if diag, and (k,) if spherical.
    labels_ : array of shape (n_rows,)
        Each row's likeliest component. They are numbered by falling size.
    memberships_ : array of shape (n_rows, n_clusters_)
    n_clusters_ : int
    cluster_sizes_ : array of shape (n_clusters_,)
        The weight of the rows with each label.
    converged_ : bool
    n_iter_ : int
        The iterations on all rows, after the search.
    lower_bound_ : float
        The mean log-likelihood in the last of them.
    selection_ : BicSelection
        Only with ``n_components="auto"``.

    Examples
    --------
    >>> X = [[0.0], [0.4], [0.5], [0.6], [1.0], [8.0], [9.0], [11.0], [12.0]]
    >>> model = GaussianMixture(2).fit(X)
    >>> model.means_.round(2).tolist(), model.covariances_.round(2).tolist()
    ([[0.5], [10.0]], [[[0.1]], [[2.5]]])
    >>> model.predict([[4.0]]).tolist()
    [1]
    """

    _saved: ClassVar[dict[str, Field]] = Clusterer._saved | {
        "n_clusters_": Count(1, "clusters"),
        "mixture": _MIXTURE,
        "memberships_": Floats(None, "clusters", finite=False, optional=True),
        "converged_": Flag(),
        "n_iter_": Count(),
        "lower_bound_": Number(finite=False),
        "selection_": Group(
            BicSelection,
            optional=True,
            candidates=Integers("candidates"),
            bics=Doubles("candidates", finite=False),
            n_clusters=Count(1),
            runner_up=Count(1, optional=True),
        ),
    }

    n_components: int | str = 1
    _: KW_ONLY
    covariance_type: str = "full"
    tol: float = 1e-3
    reg_covar: float | str = "auto"
    max_iter: int = 100
    search: str = "auto"
    n_init: int = 1
    init_params: str = "kmeans"
    weights_init: Any = None
    means_init: Any = None
    precisions_init: Any = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the rows of ``X``. A whole-number weight acts as that many copies of its row."""
        settings = self._settings()
        X, completeness = split_known(X, sample_weight)
        rows = inputs.as_rows(self, X, completeness.weights, reset=True)
        k, given = settings.n_components, (self.weights_init, self.means_init, self.precisions_init)
        check_enough_rows(k or 1, rows.n_rows)
        start = checked_start(*given, self.covariance_type, k, rows.n_columns)
        with inputs.naming_columns(X), progress_bar(self.verbose):
            found = fit_rows(rows, settings, start)
        run, result = found.run, found.assignment
        order, self.cluster_sizes_ = completeness.recount(
            result.labels, result.sizes, by_size=not start.given
        )
        self._mixture, self.n_clusters_ = run.mixture.take(order), len(order)
        self.labels_ = completeness.labels(result.labels, order)
        self.memberships_ = completeness.degrees(result.memberships, order)
        self.converged_, self.n_iter_ = run.converged, run.n_iter
        self.lower_bound_ = run.log_likelihood
        self.__dict__.pop("selection_", None)
        if found.selection:
            self.selection_ = found.selection
        warn_if_fewer(self.n_clusters_, k or 1)
        if self.max_iter and not run.converged:
            message = f"EM had not converged after {run.n_iter} iterations; raise max_iter or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @lazy_on_dask
    def predict(self, X: Any) -> Array:
        """The likeliest component of each row."""
        X, completeness = split_known(X)
        return completeness.labels(self._apply(results.labels_of, X))

    @lazy_on_dask
    def predict_proba(self, X: Any) -> Array:
        """Each row's chance of coming from each component."""
        X, completeness = split_known(X)
        return completeness.degrees(self._apply(results.memberships_of, X))

    @lazy_on_dask
    def score_samples(self, X: Any) -> Array:
        """The logarithm of the density at each row. It is lower for more unusual rows."""
        return self._apply(results.scores_of, split_known(X)[0])

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of the rows."""
        return self._likelihood(X, sample_weight)[0]

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion on these rows. Lower is better."""
        return bic(*self._likelihood(X, sample_weight), self._mixture.n_parameters)

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion on these rows. Lower is better."""
        return aic(*self._likelihood(X, sample_weight), self._mixture.n_parameters)

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Random rows from the mixture, and the component of each."""
        check_count("n_samples", n_samples)
        rng = self.random_state
        rng = rng if isinstance(rng, np.random.Generator) else check_random_state(rng)
        return results.draw_rows(self._fitted, n_samples, rng)

    @property
    def weights_(self) -> Array:
        return self._fitted.weights

    @property
    def means_(self) -> Array:
        return self._fitted.units.leave(self._fitted.means)

    cluster_centers_ = means_

    @property
    def covariances_(self) -> Array:
        return self._fitted.plain_covariances()

    @property
    def precisions_(self) -> Array:
        return self._fitted.plain_precisions()

    @property
    def precisions_cholesky_(self) -> Array:
        return self._fitted.plain_factors()

    @property
    def _fitted(self) -> Mixture:
        inputs.require_fitted(self, "_mixture")
        return self._mixture

    def _apply(self, function: Callable[[Rows, Mixture], Any], X: Any, weights: Any = None) -> Any:
        mixture = self._fitted
        with inputs.naming_columns(X):
            return function(inputs.as_rows(self, X, weights, reset=False), mixture)

    def _likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        X, completeness = split_known(X, sample_weight)
        return self._apply(results.likelihood, X, completeness.weights)

    def _settings(self) -> MixtureSettings:
        check_count("n_components", self.n_components, also=["auto"])
        check_choice("covariance_type", self.covariance_type, KINDS)
        check_number("tol", self.tol)
        check_number("reg_covar", self.reg_covar, also=["auto"])
        check_count("max_iter", self.max_iter, least=0)
        check_choice("search", self.search, ("auto", "off"))
        check_count("n_init", self.n_init)
        check_choice("init_params", self.init_params, _INIT_PARAMS)
        check_jobs(self.n_jobs)
        k = None if self.n_components == "auto" else int(self.n_components)
        floor = None if self.reg_covar == "auto" else float(self.reg_covar)
        search = self.search == "auto"
        return MixtureSettings(k, self.covariance_type, floor, self.max_iter, self.tol, search)

    def _check_saved(self) -> None:
        require(self._mixture.is_sound(), "mixture")
