"""What the estimators for streams of mixed rows have in common."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin

from densemeans.engine.dask_runner import is_dask
from densemeans.engine.per_row import map_rows
from densemeans.engine.progress import listening, progress_bar
from densemeans.engine.rows import Array, ArrayRows, Rows
from densemeans.errors import InputError
from densemeans.estimators import incremental_inputs as mixed
from densemeans.estimators import inputs
from densemeans.estimators.gaps import Gaps, empty_rows
from densemeans.estimators.lazy import lazy_on_dask
from densemeans.parameters import check_count, check_jobs
from densemeans.streaming.batch import add_votes
from densemeans.streaming.metric import MISSING_CATEGORY
from densemeans.streaming.micro_clusters import (
    NEVER,
    NONE,
    Arrivals,
    Chart,
    Verdicts,
    locate_rows,
    refuse_infinity,
)
from densemeans.streaming.stream import FIRST_GROUPING, Stream
from densemeans.tables.schema.roles import match_names

# So few take less room than the cells do, and are not worth a search after every call.
_SPARE_SPELLINGS = 1000


class OnePass(ClusterMixin, BaseEstimator):
    """Checks input and names results. A subclass says which stream does the work."""

    categorical: Any
    sample_size: int
    n_jobs: int | None
    verbose: bool
    _spellings: dict[float, str]
    _classes: list[Any]

    def _new_stream(self, categorical: Array) -> Stream:
        raise NotImplementedError

    def _check_fit(self, table: Any) -> None:
        """Refuse a table that this method cannot take whole."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster all the rows, whatever their order. Labels ``y`` only serve `classify`."""
        table = mixed.as_table(X)
        self._check_fit(table)
        self._start(table)
        try:
            self._fit(table, y, sample_weight)
        except BaseException:
            del self._stream  # Half a model would label every row -1.
            raise
        return self

    def _fit(self, table: Any, y: Any, sample_weight: Any) -> None:
        stream, schema = self._stream, self._schema
        with progress_bar(self.verbose), inputs.naming_columns(table):
            values = self._values(table, self._spellings)
            gaps = self._gaps(values, sample_weight)
            rows = self._rows(values, sample_weight := gaps.weights)
            held = isinstance(rows, ArrayRows)
            stream.fit(rows, self._classes_of(y, rows.n_rows) if held else None)
        assert stream.chart is not None
        cells = rows.collect("cells")
        if y is not None and not held:
            pairs = mixed.count_classes(cells, y, sample_weight)
            classes = self._classes_of(pairs.index.get_level_values(1), len(pairs))
            add_votes(stream.chart, pairs.index.get_level_values(0), classes, pairs.to_numpy())
        if is_dask(table):
            self._spellings = schema.spell(table, self._codes())
        self._forget_spellings()
        clusters = stream.chart.cells.clusters
        labels = gaps.labels(map_rows(clusters.take, cells))
        self.labels_ = labels if is_dask(labels) else np.asarray(labels)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Cluster the rows, and return their labels."""
        return self.fit(X, y, sample_weight).labels_

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the next rows of a stream, and put the cluster of each in ``labels_``.

        The model depends on the rows and their order, never on how they are cut into calls.
        The first 32 rows of a stream get -1.
        """
        self._learn(X, y, sample_weight, scored=False)
        return self

    def observe(self, X: Any, y: Any = None, sample_weight: Any = None) -> pd.DataFrame:
        """As `partial_fit`, but say what each row looked like, judged by the rows before it.

        Returns
        -------
        DataFrame
            ``cluster``; ``anomaly``, which is higher for more unusual rows; and, once the model
            has had labels, the ``predicted`` one.
        """
        verdicts = self._learn(X, y, sample_weight, scored=True)
        columns = {"cluster": verdicts.clusters, "anomaly": verdicts.anomalies}
        if y is not None or self._classes:
            columns["predicted"] = np.array([*self._classes, None], object)[verdicts.classes]
        return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)

    @lazy_on_dask
    def predict(self, X: Any) -> Array:
        """The cluster of each row, or -1 if it has no values or the stream under 32 rows."""
        chart, cells, _, gaps = self._locate(X)
        return cells if chart is None else gaps.labels(chart.cells.clusters[cells])

    @lazy_on_dask
    def score_samples(self, X: Any) -> Array:
        """Minus each row's anomaly: the lower, the more unusual."""
        chart, cells, distances, _ = self._locate(X)
        return distances if chart is None else -self._stream.anomalies(cells, distances)

    @lazy_on_dask
    def classify(self, X: Any) -> Array:
        """The commonest label among rows like each one; ``None`` if its cluster has had none."""
        chart, cells, _, _ = self._locate(X)
        if not self._classes:
            raise InputError("this model has had no labels; fit it with y before calling classify")
        if chart is None:
            return np.full(len(cells), None)
        classes = chart.majorities()
        labels = np.array([*self._classes, None], object) if NONE in classes else self.classes_
        return labels[classes[cells]]

    def describe(self) -> pd.DataFrame:
        """Each cluster's size, the number of its first row (from 0), and its typical values."""
        inputs.require_fitted(self, "_stream")
        chart, sizes = self._stream.chart, self.cluster_sizes_
        first = np.empty(0, np.int64) if chart is None else chart.clusters.first_seen
        whole = np.array_equal(sizes, sizes.round()) and sizes.sum() < 2**53
        columns = {"size": sizes.astype(np.int64) if whole else sizes, "first_seen": first}
        for name, values in self._typical().items():
            columns[name + " (column)" * (name in ("size", "first_seen"))] = values
        return pd.DataFrame(columns).rename_axis("cluster")[first != NEVER]

    def _typical(self) -> dict[str, Array]:
        schema, columns = self._schema, {}
        spellings = self._spellings | {MISSING_CATEGORY: None}
        for name, kind, values in zip(
            schema.names, schema.kinds, self._stream.typical().T, strict=True
        ):
            if kind != "date":
                spelled = np.array([spellings.get(code) for code in values.tolist()], object)
                columns[name] = values if kind == "number" else spelled
        return columns

    @property
    def n_clusters_(self) -> int:
        chart = self._stream.chart
        return 0 if chart is None else len(np.unique(chart.cells.clusters))

    @property
    def cluster_sizes_(self) -> Array:
        chart = self._stream.chart
        return np.empty(0) if chart is None else chart.clusters.counts.copy()

    @property
    def cluster_centers_(self) -> Array:
        return pd.DataFrame(self._typical()).to_numpy()

    @property
    def new_clusters_(self) -> range:
        settled, count = self._stream.n_settled, len(self.cluster_sizes_)
        return range(count if settled is None else settled, count)

    @property
    def n_samples_seen_(self) -> int:
        return self._stream.seen

    @property
    def kinds_(self) -> tuple[str, ...]:
        return self._schema.kinds

    @property
    def classes_(self) -> Array:
        return pd.Series(self._classes).to_numpy()

    def _start(self, table: Any) -> None:
        check_count("sample_size", self.sample_size, FIRST_GROUPING)
        check_jobs(self.n_jobs)
        schema = mixed.learn_schema(table, self.categorical)
        self._stream, self._schema = self._new_stream(schema.categorical), schema
        self._spellings, self._classes, self._skips_empty = {}, [], True
        self.n_features_in_ = len(schema.names)
        self.__dict__.pop("feature_names_in_", None)
        if mixed.column_names(table):
            self.feature_names_in_ = np.array(schema.names, object)

    def _matched(self, X: Any) -> Any:
        """The model's columns of ``X``: by name if both have names, and else by position."""
        inputs.require_fitted(self, "_stream")
        table = mixed.as_table(X)
        if hasattr(self, "feature_names_in_") and (names := mixed.column_names(table)):
            wanted = match_names(self._schema.names, names)
            return table if wanted == names else table.set_axis(names, axis=1)[wanted]
        if (width := mixed.width_of(table)) != self.n_features_in_:
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input; give the columns that it was fitted on"
            )
        return table

    def _values(self, table: Any, spellings: dict[float, str] | None) -> Any:
        if isinstance(table, Rows):
            return table
        if is_dask(table):
            return self._schema.encode_lazily(table)
        return self._schema.encode(table, spellings)

    def _gaps(self, values: Any, weights: Any) -> Gaps:
        """Which rows have no values at all. The distance itself skips single gaps."""
        if "_skips_empty" not in vars(self):  # Models of version 0.2 give those a cluster too.
            return Gaps(None, weights)
        return empty_rows(values, self._schema.have_values, weights)

    def _rows(self, values: Any, weights: Any) -> Rows:
        if isinstance(values, np.ndarray):
            return ArrayRows(values, inputs.as_weights(weights, len(values)), self.n_jobs)
        return inputs.as_rows(None, values, weights, reset=True, n_jobs=self.n_jobs)

    def _locate(self, X: Any) -> tuple[Chart | None, Array, Array, Gaps]:
        values = self._values(table := self._matched(X), None)
        rows, chart, gaps = self._rows(values, None), self._stream.chart, self._gaps(values, None)
        if chart is None:
            return None, np.full(rows.n_rows, NONE), np.full(rows.n_rows, np.nan), gaps
        with inputs.naming_columns(table):
            cells, distances = locate_rows(rows, chart)
        return chart, np.asarray(cells), np.asarray(distances), gaps

    def _learn(self, X: Any, y: Any, sample_weight: Any, scored: bool) -> Verdicts:
        if is_dask(X) or isinstance(X, Rows):
            raise InputError("a stream takes rows in memory; give it one partition at a time")
        if "_stream" not in vars(self):
            self._start(mixed.as_table(X))
        table, stream = self._matched(X), self._stream
        values = np.asarray(self._schema.encode(table, self._spellings), np.float64)
        refuse_infinity(values)
        weights, count = inputs.as_weights(sample_weight, len(values)), len(values)
        weights = np.ones(count) if weights is None else np.array(weights)
        empty = np.flatnonzero(~self._schema.have_values(values) & ("_skips_empty" in vars(self)))
        weights[empty] = 0
        rows = Arrivals(values, weights, self._classes_of(y, count), stream.seen + np.arange(count))
        with listening(None):
            verdicts = stream.learn(rows, self.n_jobs, scored)
        self._forget_spellings()
        verdicts.clusters[empty], verdicts.anomalies[empty] = NONE, np.nan
        verdicts.classes[empty] = NONE
        self.labels_ = verdicts.clusters
        return verdicts

    def _classes_of(self, y: Any, n_rows: int) -> Array:
        if y is None:
            return np.full(n_rows, NONE)
        classes = mixed.number_classes(y, n_rows, self._classes)
        self._stream.allow_classes(len(self._classes))
        return classes

    def _codes(self) -> set[float]:
        held = [values[:, self._schema.categorical] for values in self._stream.kept_values()]
        return set(np.unique(np.concatenate(held)).tolist())

    def _forget_spellings(self) -> None:
        """Keep only the categories that the model holds, so that memory is bounded."""
        if len(self._spellings) > _SPARE_SPELLINGS:
            codes = self._codes()
            self._spellings = {c: text for c, text in self._spellings.items() if c in codes}

    def __sklearn_is_fitted__(self) -> bool:
        return "_stream" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags
