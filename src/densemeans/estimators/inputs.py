"""Checking what users pass to an estimator, and converting it once to the engine's rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, validate_data

from densemeans.engine.dask_runner import DaskRows, is_dask, is_dask_array
from densemeans.engine.files import FileArray, FileRows
from densemeans.engine.narrow import NarrowRows, is_narrow
from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State
from densemeans.engine.sparse import SparseValues
from densemeans.errors import InputError, InputTypeError, NotFiniteError, plain_interrupts
from densemeans.estimators.coercion import as_array, as_input_errors, stand_in, unpacked_vectors
from densemeans.estimators.methods import METHODS, Method

_FLOATS = np.dtype(np.float64), np.dtype(np.float32)
_NO_WEIGHT = "every sample_weight is zero; give at least one row a positive weight"


def as_rows(
    estimator: Any, X: Any, sample_weight: Any = None, *, reset: bool, blockwise: bool = False
) -> Rows:
    """The rows of ``X``. With ``reset``, the estimator learns its columns; else they must match.

    Whether cells are finite is left to the first pass over them: run it under ``naming_columns``.
    If ``blockwise``, a large matrix of a small type is converted a block at a time.
    """
    method = estimator._method
    if reset:
        require_runner(method, X)
    sparse = method.takes == "sparse"
    return rows_of(X, sample_weight, estimator.n_jobs, sparse, estimator, reset, blockwise)


def rows_of(
    X: Any,
    sample_weight: Any,
    n_jobs: int | None,
    sparse: bool = False,
    estimator: Any = None,
    reset: bool = True,
    blockwise: bool = False,
) -> Rows:
    """As `as_rows`, for any runner, and for a function as well as for an estimator."""
    if is_dask(X):
        return _dask_rows(estimator, X, sample_weight, reset)
    if isinstance(X, Rows):
        as_matrix(estimator, np.zeros((1, X.n_columns)), reset=reset)
        return _weighted(X, sample_weight, n_jobs)
    if blockwise and is_narrow(X):
        _match_columns(estimator, X, reset)
        return NarrowRows(X, as_weights(sample_weight, len(X)), n_jobs)
    if sparse and issparse(X):
        options = {"accept_sparse": "csr", "dtype": list(_FLOATS), "ensure_all_finite": False}
        values: Any = SparseValues.of(check_array(X, **options))
        _match_columns(estimator, X, reset)
    else:
        values = as_matrix(estimator, X, reset=reset)
    return ArrayRows(values, as_weights(sample_weight, len(values)), n_jobs)


def require_runner(method: Method, X: Any) -> None:
    """Refuse rows in a file or in Dask, if the method cannot work on them there."""
    runner = "file" if isinstance(X, Rows) and not isinstance(X, ArrayRows) else "memory"
    runner = "dask" if is_dask(X) or isinstance(X, DaskRows) else runner
    if runner not in method.runners:
        able = ", ".join(m.class_name for m in METHODS.values() if runner in m.runners)
        remedy = "call partial_fit on one part at a time" if method.streams else "fit on a sample"
        raise InputError(
            f"{method.class_name} needs all rows in memory, not in Dask or a file; "
            f"load them, {remedy}, or use one of {able}"
        )


def _weighted(rows: Rows, sample_weight: Any, n_jobs: int | None) -> Rows:
    if isinstance(rows, FileRows):
        on_disk = isinstance(sample_weight, FileArray)  # Made here, from weights that were checked.
        weights = sample_weight if on_disk else as_weights(sample_weight, rows.n_rows)
        return rows.weighted(weights, n_jobs)
    if sample_weight is not None:
        raise InputError("these rows carry their own weights; leave sample_weight out")
    return rows.fresh()


def _dask_rows(estimator: Any, X: Any, sample_weight: Any, reset: bool) -> Rows:
    _match_columns(estimator, stand_in(X), reset)
    single = all(dtype == np.float32 for dtype in ([X.dtype] if is_dask_array(X) else X.dtypes))
    rows = DaskRows(X, sample_weight, _FLOATS[single], _converted_chunk)
    if sample_weight is not None and not rows.fold(_has_weight, combine=max):
        raise InputError(_NO_WEIGHT)
    return rows


def _converted_chunk(chunk: Any, weights: Any, start: int) -> tuple[Array, Array | None]:
    return _converted(chunk, start), _checked_weights(weights, len(chunk), start)


def _has_weight(block: Block, state: State) -> bool:
    return bool(block.weights.any())


def as_matrix(estimator: Any, X: Any, *, reset: bool) -> Array:
    """``X`` as float32 or float64, copied only if it is neither. ``estimator`` may be ``None``."""
    X = X if is_dask(X) else unpacked_vectors(X)
    known = {} if estimator is None else vars(estimator)
    ready = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _FLOATS
    unnamed = "feature_names_in_" not in known
    if ready and unnamed and (reset or known.get("n_features_in_") == X.shape[1]):
        # scikit-learn's checks take longer than labelling a few rows, and have nothing to say here.
        known["n_features_in_"] = X.shape[1]
        return X
    if not reset and hasattr(X, "columns"):
        _match_columns(estimator, X, reset)  # A wrong name says more than the text under it.
        return _converted(X)
    values = _converted(X)
    _match_columns(estimator, X if hasattr(X, "columns") else values, reset)
    return values


def _match_columns(estimator: Any, X: Any, reset: bool) -> None:
    if estimator is not None:
        with as_input_errors():
            validate_data(estimator, X, reset=reset, skip_check_array=True)


def _converted(X: Any, start: int = 0) -> Array:
    if is_dask(X):
        raise InputError(
            "this method needs all rows in memory, so it cannot take a Dask collection; "
            "fit it on a sample, or use KMeans, FCM or DBIKMeans"
        )
    try:
        return as_array(X, list(_FLOATS), "C")
    except InputError as error:
        with as_input_errors():
            raise _not_a_number(X, start) or error from None


def _not_a_number(X: Any, start: int) -> InputError | None:
    """An error that names the first cell of text, or of a date, if there is one."""
    cells = np.asarray(X, dtype=object)
    for column in range(cells.shape[1] if cells.ndim == 2 else 0):
        name = list(X.columns)[column] if hasattr(X, "columns") else column
        for row in np.flatnonzero(pd.isna(pd.to_numeric(cells[:, column], errors="coerce"))):
            if (cell := cells[row, column]) is pd.NA:
                return NotFiniteError(np.nan, start + int(row), name)
            if isinstance(cell, str | bytes) or hasattr(cell, "isoformat"):
                return InputError(
                    f"row {start + row}, column {name!r} holds {str(cell)[:40]!r}, "
                    "which is not a number; drop the column, or encode it with TablePreparer"
                )
            if isinstance(cell, list | tuple | dict | np.ndarray):
                return InputTypeError(
                    f"row {start + row}, column {name!r} holds a {type(cell).__name__}, but each "
                    "argument must be a string or a real number; give each value its own column"
                )
    return None


@contextmanager
def naming_columns(X: Any) -> Iterator[None]:
    """Put the column's name in an error about a cell that is not finite, and let Ctrl-C through."""
    try:
        with plain_interrupts():
            yield
    except NotFiniteError as error:
        if not hasattr(X, "columns") or not isinstance(error.column, int):
            raise
        raise NotFiniteError(error.value, error.row, list(X.columns)[error.column]) from None


def as_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """One finite weight of 0 or more per row, or ``None`` for equal weights."""
    weights = _checked_weights(sample_weight, n_rows, 0)
    if weights is not None and not weights.any():
        raise InputError(_NO_WEIGHT)
    return weights


def _checked_weights(sample_weight: Any, n_rows: int, start: int) -> Array | None:
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight has shape {weights.shape}; "
            f"give one weight for each of the {n_rows} rows"
        )
    if not (usable := (weights >= 0) & (weights < 1e100)).all():
        row = int(usable.argmin())
        raise InputError(
            f"sample_weight is {weights[row]:g} in row {start + row}; weights cannot be negative, "
            "missing or above 1e100"
        )
    return weights


def require_fitted(estimator: Any, attribute: str = "labels_") -> None:
    """Raise scikit-learn's error if ``fit`` has not been called."""
    if attribute not in vars(estimator):
        raise NotFittedError(f"this {type(estimator).__name__} is not fitted yet; call fit first")
