"""The transformer that turns a mixed table into a matrix fit for distances."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from densemeans.engine.cluster import is_dask
from densemeans.errors import InputError
from densemeans.tables.partitions import prepare_lazily, summarise_partitions
from densemeans.tables.preparing import pick, plan_steps, prepare, restore
from densemeans.tables.roles import Role
from densemeans.tables.summaries import Summary, merge, summarise


class TablePreparer(TransformerMixin, BaseEstimator):
    """Turn a table of numbers, categories and gaps into a matrix, without dropping a row.

    Identifiers, dates, free text and constants are left out. Missing numbers, and codes for them
    such as -999, become the median. Categories are one-hot encoded, with rare ones pooled.

    Parameters
    ----------
    scale : {"auto", "none", "standard", "minmax"}, default="auto"
        "auto" compresses long tails, standardises and clips at ±4, but keeps the proportions of
        columns that plainly share a unit.
    columns : list of str, optional
        Use exactly these columns. An array's columns are named x0, x1 and so on.
    ignore : list of str, optional
        Leave these columns out.

    Attributes
    ----------
    columns_ : list of str
        The input columns that are used.
    notes_ : dict
        For every input column, what was done to it or why it was left out.
    roles_ : tuple of Role
        Every input column's kind and missing-value codes.
    steps_ : tuple of Step
        Every input column's preparation.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": [1, 2, 3], "age": [30, None, 50], "plan": ["a", "b", "a"]})
    >>> preparer = TablePreparer().fit(table)
    >>> preparer.get_feature_names_out().tolist()
    ['age', 'plan=a', 'plan=b']
    >>> preparer.notes_["age"]
    'standardised; 1 missing filled with the median, 40'
    """

    def __init__(
        self,
        scale: str = "auto",
        *,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
    ) -> None:
        self.scale = scale
        self.columns = columns
        self.ignore = ignore

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn how to prepare each column of a pandas, Polars or Dask table, or of an array."""
        if is_dask(X):
            names = self._table(_stand_in(X), reset=True).columns
            self.fit_summary(summarise_partitions(X, list(names)))
        else:
            self.fit_summary(summarise(self._table(X, reset=True)))
        if not _has_names(X):
            del self.feature_names_in_
        return self

    def fit_blocks(self, blocks: Iterable[pd.DataFrame]) -> Self:
        """Fit on a table given in blocks, in one pass, with exactly the result of `fit`."""
        return self.fit_summary(reduce(merge, map(summarise, blocks), Summary(0, {})))

    def fit_summary(self, summary: Summary) -> Self:
        """Fit on the merged summaries of a table's blocks, wherever those were made."""
        self.steps_ = plan_steps(summary, self.scale, _names(self.columns), _names(self.ignore))
        self.columns_ = [step.role.name for step in self.steps_ if step.features]
        self.notes_ = {step.role.name: step.note for step in self.steps_}
        self.n_features_in_ = len(self.steps_)
        self.feature_names_in_ = np.array(list(self.notes_), dtype=object)
        return self

    @property
    def roles_(self) -> tuple[Role, ...]:
        return tuple(step.role for step in self.steps_)

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Return the rows as a C-contiguous matrix, lazy for Dask. Columns are matched by name."""
        check_is_fitted(self)
        if is_dask(X):
            names = self._table(_stand_in(X), reset=False).columns
            return prepare_lazily(self.steps_, X, list(names))
        return prepare(self.steps_, self._table(X, reset=False))

    def inverse_transform(self, X: Any) -> pd.DataFrame:
        """Return prepared rows or centres in the original units; clipping is not undone."""
        check_is_fitted(self)
        return restore(self.steps_, np.asarray(X, dtype=np.float64))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the matrix's columns: ``age`` for a number, ``plan=basic`` for a category."""
        check_is_fitted(self)
        names = list(self.notes_) if input_features is None else list(input_features)
        if hasattr(self, "feature_names_in_") and names != list(self.notes_):
            raise InputError("input_features is not equal to feature_names_in_")
        if len(names) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to {self.n_features_in_}")
        features = [
            name + feature.removeprefix(step.role.name)
            for name, step in zip(names, self.steps_, strict=True)
            for feature in step.features
        ]
        return np.array(features, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        if hasattr(X, "to_pandas"):
            X = X.to_pandas()
        if _has_names(X) and (reset or hasattr(self, "feature_names_in_")):
            names = pd.Index(map(str, X.columns))
            if names.has_duplicates:
                twice = names[names.duplicated()][0]
                raise InputError(f"two columns are named {twice!r}; rename one")
            return X.set_axis(names, axis=1)
        if not isinstance(X, pd.DataFrame):
            dtype = object if isinstance(X, list) else None  # NumPy turns mixed rows into text
            X = pd.DataFrame(check_array(X, dtype=dtype, ensure_all_finite=False), copy=False)
        if reset:
            return X.set_axis([f"x{place}" for place in range(X.shape[1])], axis=1)
        validate_data(self, X, reset=False, skip_check_array=True)
        return X.set_axis(list(self.notes_), axis=1)


class ColumnPicker(TablePreparer):
    """Give the columns that `TablePreparer` would use as they are, for methods of mixed tables.

    Only codes for a missing value, such as -999, change: they become NaN.
    """

    def transform(self, X: Any) -> Any:
        """Return the columns in use as a DataFrame."""
        check_is_fitted(self)
        return pick(self.steps_, self._table(X, reset=False))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the columns in use."""
        check_is_fitted(self)
        return np.array(self.columns_, dtype=object)


def _stand_in(X: Any) -> Any:
    """A table in memory with the columns of a Dask collection."""
    if X.ndim != 2:
        raise InputError(f"X has {X.ndim} dimensions; give a table of rows and columns")
    return X._meta if hasattr(X, "columns") else np.zeros((1, X.shape[1]))


def _has_names(X: Any) -> bool:
    names = list(getattr(X, "columns", ()))
    return names != list(range(len(names)))


def _names(names: Sequence[str] | None) -> list[str] | None:
    if names is None:
        return None
    return [names] if isinstance(names, str) else [str(name) for name in names]
