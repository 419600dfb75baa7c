"""Each fuzzy method as a choice of pieces, and the settings that the pieces read."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from densemeans.engine.rows import Array, Rows
from densemeans.errors import Argument, InputError
from densemeans.fuzzy.defaults import typical_costs
from densemeans.fuzzy.independent import Independent
from densemeans.fuzzy.loop import iterate
from densemeans.fuzzy.rules import Rule
from densemeans.fuzzy.tiles import Units
from densemeans.kmeans.problem import Problem
from densemeans.parameters import check_count, check_number
from densemeans.seeding.starts import run_kmeans, starts

# Found on overlapping Gaussians: with a larger m, possibilistic centres drift together.
POSSIBILISTIC_M = 1.2
# Each real parameter, and its least value. Widths are squared, and must not vanish.
_LEAST = {
    "tol": 0.0,
    "alpha": 0.0,
    "smoothing": 0.0,
    "density_width": 1e-6,
    "kernel_width": 1e-6,
    "eta_factor": 1e-6,
}


@dataclass(frozen=True)
class Variant:
    """The pieces that set a method apart from FCM."""

    dense: bool = False  # Rows weigh by their density.
    blended: bool = False  # The neighbours' distances add to a row's own.
    coupled: bool = False  # The neighbours' memberships add to a row's costs.
    kernel: bool = False
    possibilistic: bool = False

    @property
    def has_neighbors(self) -> bool:
        """Whether a row's costs depend on other rows."""
        return self.blended or self.coupled


METHODS = {
    "fcm": Variant(),
    "weighted-fcm": Variant(dense=True),
    "fcms": Variant(blended=True),
    "flicm": Variant(coupled=True),
    "dlfcm": Variant(dense=True, coupled=True),
    "kfcm": Variant(kernel=True),
    "pcm": Variant(possibilistic=True),
    "kpcm": Variant(kernel=True, possibilistic=True),
}


@dataclass(frozen=True)
class FuzzySettings:
    """The estimators' parameters of the same names. ``None`` stands for "auto"."""

    m: float | None = None
    max_iter: int = 500
    tol: float = 1e-5
    n_neighbors: int = 8
    smoothing: float | None = None
    alpha: float = 1.0
    density_width: float = 0.05
    kernel_width: float = 1.0
    eta_factor: float = 0.5


def as_settings(params: dict[str, Any]) -> FuzzySettings:
    """Check those of the parameters that the fuzzy loop reads."""
    chosen: dict[str, Any] = {}
    for name, value in params.items():
        if name in ("max_iter", "n_neighbors"):
            check_count(name, value)
            chosen[name] = int(value)
        elif name in _LEAST:
            check_number(name, value, _LEAST[name], also=["auto"] * (name == "smoothing"))
            chosen[name] = None if isinstance(value, str) else float(value)
    if not (isinstance(m := params["m"], str) and m == "auto"):
        try:
            check_number("m", m, 1 + 1e-12)
        except InputError:
            raise InputError(
                Argument("m"), f" must be a number above 1 or 'auto', not {m!r}"
            ) from None
        chosen["m"] = float(m)
    return FuzzySettings(**chosen)


def starting_centers(problem: Problem, init: Any = "k-means", random_state: Any = None) -> Array:
    """The default k-means' centres, or those of any seeding."""
    if isinstance(init, str) and init == "k-means":
        return run_kmeans(problem).means
    return next(starts(problem, init, 1, random_state))


def without_copies(problem: Problem) -> Rows:
    """The rows to iterate on: the distinct ones, weighted, if the sample shows them to be few."""
    sample = problem.sample()
    few = sample.exact and 2 * len(sample.weights) <= problem.rows.n_rows
    return sample.rows(problem.rows.n_jobs) if few else problem.rows


class FuzzyProblem(NamedTuple):
    """What every attempt at a fit shares, whatever its m."""

    problem: Problem
    units: Units
    method: Variant
    settings: FuzzySettings
    start: Array


def make_rule(fuzzy: FuzzyProblem, m: float) -> tuple[Rule, Array]:
    """The method's rule, and its start. A possibilistic one takes both from FCM with this m."""
    problem, units, method, settings, start = fuzzy
    decay = 0.5 / (settings.kernel_width * units.spread) ** 2 if method.kernel else 0.0
    if not method.possibilistic:
        return Rule(m, decay), start
    fcm = Independent(without_copies(problem).fresh(), units, Rule(m))
    start = iterate(fcm, start, settings.max_iter, settings.tol)[0]
    etas = settings.eta_factor * typical_costs(problem.sample(), units, start, decay)
    return replace(fcm.rule, m=settings.m or POSSIBILISTIC_M, decay=decay, etas=etas), start
