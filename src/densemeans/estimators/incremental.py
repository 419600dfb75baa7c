"""Estimators for tables and streams whose rows hold numbers, categories and missing values."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from densemeans.engine.rows import Array, Rows
from densemeans.estimators.incremental_base import OnePass
from densemeans.fields import Field
from densemeans.parameters import check_count, check_enough_rows
from densemeans.streaming.dbik import DensityStream
from densemeans.streaming.ikmeans import CentreStream
from densemeans.streaming.saved import CENTRE_STREAM, DENSITY_STREAM
from densemeans.streaming.stream import Stream


@dataclass(eq=False, repr=False, kw_only=True)
class DBIKMeans(OnePass):
    """Clusters of any shape and number in mixed columns, in bounded memory (after Si 2016).

    A sample is grouped by density, and its rows become *micro-clusters*. Every other row takes the
    cluster of its nearest micro-cluster. Rows far from all micro-clusters become micro-clusters
    too, of a new cluster if they lie close together. `fit` also takes Dask collections;
    `partial_fit` and `observe` follow a stream.

    Parameters
    ----------
    sample_size : int, default=2000
        The distinct rows that set the scales and the first clusters.
    max_cells : int, default=4000
        The most micro-clusters to keep. It bounds the memory and the time per row.
    categorical : list of str or int, optional
        Columns of numbers to read as categories. Text and booleans always are; dates are unused.
    n_jobs : int or None, default=None
        Threads to use. ``None`` is every core, or ``OMP_NUM_THREADS`` if that is set.
    verbose : bool, default=False
        Show a progress bar on standard error during `fit`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The clusters of the rows of the last call. `fit` numbers them by falling size; a stream
        never renumbers or reuses an id.
    n_clusters_ : int
    cluster_sizes_, cluster_centers_ : ndarray
        For each id, its weight and its typical values. `describe` gives them as a table.
    new_clusters_ : range
        The ids of the clusters that appeared after the sample phase.
    eps_ : float
        The sample's median neighbour radius, in scaled units.
    kinds_ : tuple of str
        How each column is read: "number", "category" or "date".
    n_cells_, n_samples_seen_ : int
    classes_ : ndarray
        The labels seen in ``y``, in order of arrival.

    Examples
    --------
    >>> import pandas as pd
    >>> from densemeans import DBIKMeans
    >>> calls = pd.DataFrame({"service": ["web"] * 30 + ["mail"] * 20, "bytes": range(50)})
    >>> model = DBIKMeans().fit(calls)
    >>> model.describe().reset_index(drop=True)
       size  first_seen service  bytes
    0    30           0     web   14.0
    1    20          30    mail   39.0
    >>> model.predict(pd.DataFrame({"bytes": [None], "service": ["mail"]})).tolist()
    [1]
    """

    _saved: ClassVar[dict[str, Field]] = OnePass._saved | {"stream": DENSITY_STREAM}

    sample_size: int = 2000
    max_cells: int = 4000
    categorical: Sequence[str | int] | None = None
    n_jobs: int | None = None
    verbose: bool = False

    @property
    def eps_(self) -> float:
        return self._stream.eps

    @property
    def n_cells_(self) -> int:
        return 0 if self._stream.clustering is None else len(self._stream.clustering.micros)

    def _new_stream(self, categorical: Array) -> Stream:
        check_count("max_cells", self.max_cells, self.sample_size)
        return DensityStream(categorical, int(self.sample_size), max_cells=int(self.max_cells))


@dataclass(eq=False, repr=False)
class IKMeans(OnePass):
    """Incremental k-means on mixed columns: the baseline for DBIK-means in Si (2016).

    After ``n_clusters`` seeds, each row moves its nearest centre's running mean, or mode. After the
    sample, a row farther from every centre than its mean pairwise distance, and than twice the
    radius that holds 99% of it, starts a new cluster, up to 256. `fit` takes the rows in the order
    of their hashes, and labels them by the final centres.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of seeds. The pass may add clusters. The sample has at least twice as many rows.
    sample_size, categorical, n_jobs, verbose
        As for `DBIKMeans`, whose methods and attributes it shares, apart from the micro-clusters
        and Eps.

    Attributes
    ----------
    threshold_ : float
        The distance at which a row starts a new cluster, in scaled units.

    Examples
    --------
    >>> from densemeans import IKMeans
    >>> rows = [[1.0, "a"], [2.0, "a"], [3.0, "a"], [20.0, "b"], [21.0, "b"]]
    >>> IKMeans(2).fit(rows).labels_.tolist()
    [0, 0, 0, 1, 1]
    """

    _saved: ClassVar[dict[str, Field]] = OnePass._saved | {"stream": CENTRE_STREAM}

    n_clusters: int = 8
    _: KW_ONLY
    sample_size: int = 2000
    categorical: Sequence[str | int] | None = None
    n_jobs: int | None = None
    verbose: bool = False

    @property
    def threshold_(self) -> float:
        return self._stream.threshold

    def _new_stream(self, categorical: Array) -> Stream:
        check_count("n_clusters", self.n_clusters)
        k = int(self.n_clusters)
        return CentreStream(categorical, max(int(self.sample_size), 2 * k), n_clusters=k)

    def _check_fit(self, table: Any) -> None:
        check_count("n_clusters", self.n_clusters)
        check_enough_rows(self.n_clusters, table.n_rows if isinstance(table, Rows) else len(table))
