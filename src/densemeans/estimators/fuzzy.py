"""The fuzzy and possibilistic estimators."""

from dataclasses import dataclass

from densemeans.estimators.fuzzy_base import (
    FuzzyClusterer,
    PossibilisticClusterer,
    SmoothingClusterer,
)


class FCM(FuzzyClusterer):
    """Fuzzy c-means (Dunn 1973; Bezdek 1981): each row belongs to every cluster in part.

    Parameters
    ----------
    n_clusters : int or "auto", default=3
        With "auto" the number is chosen as :class:`KMeans` chooses it.
    m : float above 1 or "auto", default="auto"
        The fuzzifier: near 1, memberships are crisp. "auto" is 2, or less where that would make
        centres meet, as it does in many columns. If a given m does, a warning names a better one.
    init : str, array of shape (n_clusters, n_features) or callable, default="k-means"
        "k-means" starts from the default :class:`KMeans`. Any of its seedings can be named too.
    max_iter : int, default=500
    tol : float, default=1e-5
        Stop when no centre moves by this share of the rows' spread, the root of their total
        variance, and no membership by more than 1e-4.
    random_state : int, RandomState, Generator or None, default=None
        Matters only to a random ``init``.
    n_jobs : int or None, default=None
        Threads to use. ``None`` is every core, or ``OMP_NUM_THREADS`` if that is set.
    verbose : bool, default=False
        Show a progress bar on standard error.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        By falling size, unless ``init`` is an array, which keeps its order.
    memberships_ : ndarray of shape (n_samples, n_clusters_)
    labels_ : ndarray of shape (n_samples,)
    cluster_sizes_, initial_centers_, n_clusters_, n_iter_
        As in :class:`KMeans`.
    m_ : float
        The fuzzifier that was used.
    objective_ : float
        The weighted sum of uᵐ times the method's cost, which here is the squared distance.
    partition_coefficient_, partition_entropy_, xie_beni_ : float
        Crisp, well separated clusters have a coefficient near 1, and the other two near 0.

    Examples
    --------
    >>> from densemeans import FCM
    >>> model = FCM(2, m=2).fit([[0], [0], [4]])
    >>> model.predict_proba([[1], [2]]).round(2).tolist()
    [[0.9, 0.1], [0.5, 0.5]]
    """


@dataclass(eq=False, repr=False, kw_only=True)
class WeightedFCM(FuzzyClusterer):
    """FCM in which rows weigh by their density (Liu, Zeng and Lü 2004), so outliers pull less.

    Other parameters and the attributes are those of :class:`FCM`.

    Parameters
    ----------
    density_width : float, default=0.05
        Rows closer than this share of the spread add about equally to a density.

    Examples
    --------
    >>> from densemeans import WeightedFCM
    >>> WeightedFCM(2).fit_predict([[0], [1], [2], [3], [20], [21], [22]]).tolist()
    [0, 0, 0, 0, 1, 1, 1]
    """

    density_width: float = 0.05


@dataclass(eq=False, repr=False, kw_only=True)
class FCMS(FuzzyClusterer):
    """FCM in which a row's cost includes its neighbours' distances (Ahmed et al. 2002).

    Other parameters and the attributes are those of :class:`FCM`. The fitted model keeps the
    training rows, to find the neighbours of new ones.

    Parameters
    ----------
    n_neighbors : int, default=8
        How many of the nearest training rows are a row's neighbours.
    alpha : float, default=1.0
        The weight of the neighbours' mean squared distance, beside the row's own.

    Examples
    --------
    >>> from densemeans import FCMS
    >>> FCMS(2, n_neighbors=2).fit_predict([[0], [1], [2], [3], [20], [21], [22]]).tolist()
    [0, 0, 0, 0, 1, 1, 1]
    """

    n_neighbors: int = 8
    alpha: float = 1.0


@dataclass(eq=False, repr=False, kw_only=True)
class FLICM(SmoothingClusterer):
    """FCM in which neighbours draw a row to their own clusters (Krinidis and Chatzis 2010).

    Other parameters and the attributes are those of :class:`FCM`. The fitted model keeps the
    training rows, to find the neighbours of new ones.

    Parameters
    ----------
    n_neighbors : int, default=8
        How many of the nearest training rows are a row's neighbours.
    smoothing : float or "auto", default="auto"
        A factor on the neighbours' term; 0 removes it. "auto" is 1, or less where that would let
        one cluster swallow the others, as in many columns or tiny clusters. See ``smoothing_``.

    Examples
    --------
    >>> from densemeans import FLICM
    >>> FLICM(2).fit_predict([[0], [1], [2], [3], [20], [21], [22]]).tolist()
    [0, 0, 0, 0, 1, 1, 1]
    """

    n_neighbors: int = 8
    smoothing: float | str = "auto"


@dataclass(eq=False, repr=False, kw_only=True)
class DLFCM(SmoothingClusterer):
    """FLICM with density weights (Wu 2018, doi:10.11907/rjdk.172554), for rows with outliers.

    Other parameters and the attributes are those of :class:`FCM`. The fitted model keeps the
    training rows, to find the neighbours of new ones.

    Parameters
    ----------
    n_neighbors : int, default=8
        How many of the nearest training rows are a row's neighbours.
    smoothing : float or "auto", default="auto"
        A factor on the neighbours' term; 0 removes it. "auto" is 1, or less where that would let
        one cluster swallow the others, as in many columns or tiny clusters. See ``smoothing_``.
    density_width : float, default=0.05
        Rows closer than this share of the spread add about equally to a density.

    Examples
    --------
    >>> from densemeans import DLFCM
    >>> DLFCM(2).fit_predict([[0], [1], [2], [3], [20], [21], [22]]).tolist()
    [0, 0, 0, 0, 1, 1, 1]
    """

    n_neighbors: int = 8
    smoothing: float | str = "auto"
    density_width: float = 0.05


@dataclass(eq=False, repr=False, kw_only=True)
class KFCM(FuzzyClusterer):
    """FCM with a Gaussian kernel's distance, under which far rows hardly pull on a centre.

    Other parameters and the attributes are those of :class:`FCM`.

    Parameters
    ----------
    kernel_width : float, default=1.0
        The Gaussian kernel's standard deviation, as a share of the rows' spread.

    Examples
    --------
    >>> from densemeans import KFCM
    >>> KFCM(2).fit_predict([[0], [1], [2], [3], [20], [21], [22]]).tolist()
    [0, 0, 0, 0, 1, 1, 1]
    """

    kernel_width: float = 1.0


@dataclass(eq=False, repr=False, kw_only=True)
class PCM(PossibilisticClusterer):
    """Possibilistic c-means (Krishnapuram and Keller 1993), started from FCM.

    As :class:`FCM`, but with ``typicalities_``, which need not sum to 1, in place of memberships,
    and each cluster's reach in ``eta_``. ``m="auto"`` is 1.2.

    Parameters
    ----------
    eta_factor : float, default=0.5
        Typicality is one half at this share of a cluster's median cost.

    Examples
    --------
    >>> from densemeans import PCM
    >>> model = PCM(2).fit([[0], [1], [2], [3], [20], [21], [22]])
    >>> model.predict_typicality([[21], [90]]).round(2).tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """

    eta_factor: float = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class KPCM(PossibilisticClusterer):
    """PCM with a Gaussian kernel's distance.

    As :class:`FCM`, but with ``typicalities_``, which need not sum to 1, in place of memberships,
    and each cluster's reach in ``eta_``. ``m="auto"`` is 1.2.

    Parameters
    ----------
    eta_factor : float, default=0.5
        Typicality is one half at this share of a cluster's median cost.
    kernel_width : float, default=1.0
        The Gaussian kernel's standard deviation, as a share of the rows' spread.

    Examples
    --------
    >>> from densemeans import KPCM
    >>> model = KPCM(2).fit([[0], [1], [2], [3], [20], [21], [22]])
    >>> model.predict_typicality([[21], [90]]).round(2).tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """

    eta_factor: float = 0.5
    kernel_width: float = 1.0
