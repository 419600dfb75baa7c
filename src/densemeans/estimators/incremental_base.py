"""What the estimators for streams of mixed rows have in common."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from densemeans.engine.dask_runner import is_dask
from densemeans.engine.per_row import map_rows
from densemeans.engine.progress import listening, progress_bar
from densemeans.engine.rows import Array, ArrayRows, Rows
from densemeans.errors import InputError
from densemeans.estimators import incremental_inputs as mixed
from densemeans.estimators import inputs
from densemeans.estimators.base import Clusterer, Savable
from densemeans.estimators.coercion import column_names
from densemeans.estimators.completeness import Completeness, empty_rows
from densemeans.estimators.lazy import lazy_on_dask
from densemeans.fields import Each, Field, Flag, Group, Integers, Keyed, Number, Text, require
from densemeans.parameters import check_count, check_jobs
from densemeans.streaming.batch import add_votes
from densemeans.streaming.metric import MISSING_CATEGORY
from densemeans.streaming.micro_clusters import (
    NEVER,
    NONE,
    Arrivals,
    MicroClustering,
    Observations,
    locate_rows,
    refuse_infinity,
)
from densemeans.streaming.stream import FIRST_GROUPING, Stream
from densemeans.tables.schema.names import match_names

# So few take less room than the micro-clusters do, and are not worth a search after every call.
_SPARE_SPELLINGS = 1000


class OnePass(Clusterer):
    """Checks input and names results. A subclass says which stream does the work."""

    _saved: ClassVar[dict[str, Field]] = Savable._saved | {
        "labels_": Integers(None, least=-1, optional=True),
        "columns": Group(
            mixed.Schema,
            "_schema",
            names=Each(Text(), "features"),
            kinds=Each(Text(("number", "category", "date")), "features"),
        ),
        "categories": Keyed(Number(), Text(), at="_spellings"),
        "classes": Each(Field(), "classes", list, at="_classes"),
        # Models of version 0.2 give a row without values a cluster too.
        "skips_empty_rows": Flag(at="_skips_empty"),
    }
    categorical: Any
    sample_size: int
    n_jobs: int | None
    verbose: bool
    _stream: Any
    _spellings: dict[float, str]
    _classes: list[Any]

    def _new_stream(self, categorical: Array) -> Stream:
        raise NotImplementedError

    def _check_fit(self, table: Any) -> None:
        """Refuse a table that this method cannot take whole."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster all the rows, whatever their order. Labels ``y`` only serve `classify`."""
        table = mixed.as_mixed_rows(X)
        inputs.require_runner(self._method, table)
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
            completeness = self._completeness(values, sample_weight)
            rows = self._rows(values, sample_weight := completeness.weights)
            held = isinstance(rows, ArrayRows)
            stream.fit(rows, self._classes_of(y, rows.n_rows) if held else None)
        assert stream.clustering is not None
        micros = rows.collect("micros")
        if y is not None and not held:
            pairs = mixed.count_classes(micros, y, sample_weight)
            classes = self._classes_of(pairs.index.get_level_values(1), len(pairs))
            add_votes(stream.clustering, pairs.index.get_level_values(0), classes, pairs.to_numpy())
        if is_dask(table):
            self._spellings = schema.spell(table, self._codes())
        self._forget_spellings()
        clusters = stream.clustering.micros.clusters
        labels = completeness.labels(map_rows(clusters.take, micros))
        self.labels_ = labels if is_dask(labels) else np.asarray(labels)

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
        observed = self._learn(X, y, sample_weight, scored=True)
        columns = {"cluster": observed.clusters, "anomaly": observed.anomalies}
        if y is not None or self._classes:
            columns["predicted"] = np.array([*self._classes, None], object)[observed.classes]
        return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)

    @lazy_on_dask
    def predict(self, X: Any) -> Array:
        """The cluster of each row, or -1 if it has no values or the stream under 32 rows."""
        clustering, micros, _, completeness = self._locate(X)
        return (
            micros
            if clustering is None
            else completeness.labels(clustering.micros.clusters[micros])
        )

    @lazy_on_dask
    def score_samples(self, X: Any) -> Array:
        """Minus each row's anomaly: the lower, the more unusual."""
        clustering, micros, distances, _ = self._locate(X)
        return distances if clustering is None else -self._stream.anomalies(micros, distances)

    @lazy_on_dask
    def classify(self, X: Any) -> Array:
        """The commonest label among rows like each one; ``None`` if its cluster has had none."""
        clustering, micros, _, _ = self._locate(X)
        if not self._classes:
            raise InputError("this model has had no labels; fit it with y before calling classify")
        if clustering is None:
            return np.full(len(micros), None)
        classes = clustering.majorities()
        labels = np.array([*self._classes, None], object) if NONE in classes else self.classes_
        return labels[classes[micros]]

    def describe(self) -> pd.DataFrame:
        """Each cluster's size, the number of its first row (from 0), and its typical values."""
        inputs.require_fitted(self, "_stream")
        clustering, sizes = self._stream.clustering, self.cluster_sizes_
        first = np.empty(0, np.int64) if clustering is None else clustering.clusters.first_seen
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
        clustering = self._stream.clustering
        return 0 if clustering is None else len(np.unique(clustering.micros.clusters))

    @property
    def cluster_sizes_(self) -> Array:
        clustering = self._stream.clustering
        return np.empty(0) if clustering is None else clustering.clusters.counts.copy()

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
        if column_names(table):
            self.feature_names_in_ = np.array(schema.names, object)

    def _matched(self, X: Any) -> Any:
        """The model's columns of ``X``: by name if both have names, and else by position."""
        inputs.require_fitted(self, "_stream")
        table = mixed.as_mixed_rows(X)
        if hasattr(self, "feature_names_in_") and (names := column_names(table)):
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

    def _completeness(self, values: Any, weights: Any) -> Completeness:
        """Which rows have no values at all. The distance itself skips single missing ones."""
        if not self._skips_empty:
            return Completeness(None, weights)
        return empty_rows(values, self._schema.have_values, weights)

    def _rows(self, values: Any, weights: Any) -> Rows:
        if isinstance(values, np.ndarray):
            return ArrayRows(values, inputs.as_weights(weights, len(values)), self.n_jobs)
        return inputs.rows_of(values, weights, self.n_jobs)

    def _locate(self, X: Any) -> tuple[MicroClustering | None, Array, Array, Completeness]:
        values = self._values(table := self._matched(X), None)
        rows, clustering, completeness = (
            self._rows(values, None),
            self._stream.clustering,
            self._completeness(values, None),
        )
        if clustering is None:
            return None, np.full(rows.n_rows, NONE), np.full(rows.n_rows, np.nan), completeness
        with inputs.naming_columns(table):
            micros, distances = locate_rows(rows, clustering)
        return clustering, np.asarray(micros), np.asarray(distances), completeness

    def _learn(self, X: Any, y: Any, sample_weight: Any, scored: bool) -> Observations:
        if is_dask(X) or isinstance(X, Rows):
            raise InputError("a stream takes rows in memory; give it one partition at a time")
        if "_stream" not in vars(self):
            self._start(mixed.as_mixed_rows(X))
        table, stream = self._matched(X), self._stream
        values = np.asarray(self._schema.encode(table, self._spellings), np.float64)
        refuse_infinity(values)
        weights, count = inputs.as_weights(sample_weight, len(values)), len(values)
        weights = np.ones(count) if weights is None else np.array(weights)
        empty = np.flatnonzero(~self._schema.have_values(values) & self._skips_empty)
        weights[empty] = 0
        rows = Arrivals(values, weights, self._classes_of(y, count), stream.seen + np.arange(count))
        with listening(None):
            observed = stream.learn(rows, self.n_jobs, scored)
        self._forget_spellings()
        observed.clusters[empty], observed.anomalies[empty] = NONE, np.nan
        observed.classes[empty] = NONE
        self.labels_ = observed.clusters
        return observed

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

    def _check_saved(self) -> None:
        require(np.array_equal(self._stream.categorical, self._schema.categorical), "columns")
        require(len(set(self._classes)) == len(self._classes), "classes")

    def __sklearn_is_fitted__(self) -> bool:
        return "_stream" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags
