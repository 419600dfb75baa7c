"""The table of methods, and what each can do. Importing it loads nothing heavy.

The package's exports, the commands, `compare`, the report and storage all read it.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

from densemeans.seeding.methods import NAMES


@dataclass(frozen=True)
class Option:
    """A parameter that ``densemeans fit`` sets.

    ``kind`` is a tuple of choices, ``int`` from ``least`` on, or ``float`` above ``least``.
    """

    name: str
    kind: type | tuple[str, ...]
    help: str
    metavar: str | None = None
    least: float = 0
    most: float | None = None
    auto: bool = False
    #: By default, the name with dashes.
    flags: tuple[str, ...] = ()

    @property
    def choices(self) -> tuple[str, ...]:
        return self.kind if isinstance(self.kind, tuple) else ()


class SoftLabels(NamedTuple):
    """What a row has in every cluster: its ``name``, the fitted attribute and the method."""

    name: str
    attribute: str
    method: str


@dataclass(frozen=True)
class Method:
    """What a method can do.

    Attributes
    ----------
    name : str
        As in ``--method`` and `compare`.
    estimator : str
        The class, as "module:Class" within this package. Saved files name it by the last part.
    options : tuple of Option
    takes : {"numbers", "sparse", "mixed"}
        A dense matrix; a sparse one too; or columns as they are, with text and missing values.
    runners : tuple of {"memory", "file", "dask"}
        Where the rows of a fit may be.
    predicts : bool
        Whether it labels new rows. All of ours do.
    soft_labels : SoftLabels, optional
    centers : bool
        Whether ``cluster_centers_`` lie in the space of the matrix.
    nearest_center : bool
        Whether a row's label is always its nearest centre, as in k-means.
    prototypes : bool
        Whether a row's label is that of the nearest of several centres for each cluster.
    outlier_score : bool
        Whether ``score_samples`` is lower for more unusual rows.
    streams : bool
        Whether it has ``observe``.
    judges : bool
        Whether it has ``verdict_``, ``n_parted_``, ``borders_`` and ``stability_``.
    figures : tuple of str
        The fitted numbers that a summary gives, without their underscore.
    k_name : str
        The estimator's own name for the option ``n_clusters``.
    """

    name: str
    estimator: str
    options: tuple[Option, ...] = ()
    takes: str = "numbers"
    runners: tuple[str, ...] = ("memory",)
    predicts: bool = True
    soft_labels: SoftLabels | None = None
    centers: bool = False
    nearest_center: bool = False
    prototypes: bool = False
    outlier_score: bool = False
    streams: bool = False
    judges: bool = False
    figures: tuple[str, ...] = ()
    k_name: str = "n_clusters"

    @property
    def class_name(self) -> str:
        return self.estimator.partition(":")[2]

    @property
    def module(self) -> str:
        return "estimators." + self.estimator.partition(":")[0]

    @property
    def estimator_class(self) -> Any:
        return getattr(import_module(f"densemeans.{self.module}"), self.class_name)

    @property
    def is_mixed(self) -> bool:
        return self.takes == "mixed"

    def build(self, **options: Any) -> Any:
        """An estimator with these options, and any other parameters."""
        named = {self.k_name if key == "n_clusters" else key: v for key, v in options.items()}
        return self.estimator_class(**named)

    def heeds(self, option: str) -> bool:
        return any(option == own.name for own in self.options)


N_CLUSTERS = Option(
    "n_clusters",
    int,
    "The number of clusters, or a range as in 3-8.  [default: auto]",
    least=1,
    auto=True,
    flags=("-k", "--clusters"),
)
INIT = Option("init", NAMES, f"The seeding: {', '.join(NAMES)}.", "NAME")
SEARCH = Option(
    "search", ("auto", "off", "quick", "thorough"), "How long k-means looks for a better answer."
)
METRIC = Option(
    "metric", ("euclidean", "cosine"), "The distance of auto, kmeans, dbscan and hdbscan."
)
SEED = Option(
    "random_state",
    int,
    "The seed of a random seeding.  [default: 0]",
    most=2**32 - 1,
    flags=("--seed",),
)
FUZZIFIER = Option("m", float, "The fuzziness of a fuzzy method.", "M", least=1, auto=True)
EPS = Option("eps", float, "The radius of dbscan, after scaling.", "R", auto=True)
MIN_SAMPLES = Option(
    "min_samples", int, "The rows near a row that make it dense, in dbscan and hdbscan.", least=1
)
MIN_CLUSTER_SIZE = Option(
    "min_cluster_size", int, "The fewest rows in a cluster of hdbscan.  [default: 5]", least=2
)
COVARIANCE_TYPE = Option(
    "covariance_type",
    ("full", "tied", "diag", "spherical"),
    "The shapes that the clusters of gmm may have.  [default: full]",
)

MEMBERSHIPS = SoftLabels("membership", "memberships_", "predict_proba")
TYPICALITIES = SoftLabels("typicality", "typicalities_", "predict_typicality")
ANYWHERE = ("memory", "file", "dask")


def _fuzzy(name: str, estimator: str, runners: tuple[str, ...], soft: SoftLabels) -> Method:
    options, figures = (N_CLUSTERS, INIT, SEED, FUZZIFIER), ("objective", "m", "n_iter")
    home = f"fuzzy:{estimator}"
    return Method(
        name, home, options, runners=runners, soft_labels=soft, centers=True, figures=figures
    )


_TABLE = (
    Method(
        "auto",
        "auto:AutoCluster",
        (N_CLUSTERS, METRIC),
        runners=ANYWHERE,
        prototypes=True,
        judges=True,
    ),
    Method(
        "kmeans",
        "kmeans:KMeans",
        (N_CLUSTERS, INIT, SEARCH, METRIC, SEED),
        takes="sparse",
        runners=ANYWHERE,
        centers=True,
        nearest_center=True,
        figures=("inertia", "n_iter"),
    ),
    _fuzzy("fcm", "FCM", ANYWHERE, MEMBERSHIPS),
    _fuzzy("weighted-fcm", "WeightedFCM", ANYWHERE, MEMBERSHIPS),
    _fuzzy("fcms", "FCMS", ("memory",), MEMBERSHIPS),
    _fuzzy("flicm", "FLICM", ("memory",), MEMBERSHIPS),
    _fuzzy("dlfcm", "DLFCM", ("memory",), MEMBERSHIPS),
    _fuzzy("kfcm", "KFCM", ANYWHERE, MEMBERSHIPS),
    _fuzzy("pcm", "PCM", ANYWHERE, TYPICALITIES),
    _fuzzy("kpcm", "KPCM", ANYWHERE, TYPICALITIES),
    Method(
        "gmm",
        "mixture:GaussianMixture",
        (N_CLUSTERS, COVARIANCE_TYPE),
        runners=ANYWHERE,
        soft_labels=MEMBERSHIPS,
        centers=True,
        outlier_score=True,
        figures=("lower_bound", "n_iter"),
        k_name="n_components",
    ),
    Method("dbscan", "dbscan:DBSCAN", (EPS, MIN_SAMPLES, METRIC), figures=("eps",)),
    Method("hdbscan", "hdbscan:HDBSCAN", (MIN_CLUSTER_SIZE, MIN_SAMPLES, METRIC)),
    Method(
        "dbik",
        "incremental:DBIKMeans",
        takes="mixed",
        runners=ANYWHERE,
        outlier_score=True,
        streams=True,
        figures=("eps",),
    ),
    Method(
        "ikmeans",
        "incremental:IKMeans",
        (N_CLUSTERS,),
        takes="mixed",
        outlier_score=True,
        streams=True,
    ),
)
METHODS = {method.name: method for method in _TABLE}
FUZZY = {m.name: m.class_name for m in _TABLE if m.module == "estimators.fuzzy"}
_BY_CLASS = {(f"densemeans.{m.module}", m.class_name): m for m in _TABLE}
OPTIONS = {option.name: option for method in _TABLE for option in method.options}


def method_of(estimator: Any) -> Method | None:
    """The method of one of our estimators, or of a subclass of one."""
    for base in type(estimator).__mro__:
        if method := _BY_CLASS.get((base.__module__, base.__name__)):
            return method
    return None
