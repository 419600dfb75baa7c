"""Turning whatever holds a user's rows into a pandas DataFrame or a NumPy array."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils.validation import check_array

from densemeans.engine.dask_runner import is_dask_array
from densemeans.errors import InputError, InputTypeError
from densemeans.tables.schema.vectors import sole_matrix


def as_frame(X: Any) -> pd.DataFrame:
    """Any table as a pandas DataFrame. The columns of an array are only numbered."""
    X = as_pandas(X)
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(as_array(X), copy=False)


def unpacked_vectors(X: Any) -> Any:
    """A column of vectors, alone or as a table's only one, as a matrix, and all else as it is."""
    shape = (len(X),) if isinstance(X, pa.Array | pa.ChunkedArray) else getattr(X, "shape", None)
    if shape is None or shape[1:] not in ((), (1,)) or not shape or isinstance(X, np.ndarray):
        return X
    frame = as_pandas(X)
    frame = frame.to_frame(frame.name or "vectors") if isinstance(frame, pd.Series) else frame
    matrix = sole_matrix(frame) if isinstance(frame, pd.DataFrame) else None
    return X if matrix is None else matrix


def as_array(X: Any, dtype: Any = None, order: str | None = None) -> Any:
    """A two-dimensional array of at least one row and column. Masked cells become NaN."""
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if isinstance(X, np.ndarray) and not X.dtype.isnative:
        X = X.astype(X.dtype.newbyteorder("="))
    require_rows(X)
    if dtype is None and isinstance(X, list):
        dtype = object  # NumPy would turn a list of mixed rows into text.
    with as_input_errors():
        return check_array(X, dtype=dtype, order=order, ensure_all_finite=False)


def as_pandas(X: Any) -> Any:
    """A Polars or Arrow table as a pandas one, an xarray as an array, and all else as it is."""
    if type(X).__module__.startswith("xarray"):
        return X.to_numpy() if hasattr(type(X), "to_numpy") else X.to_dataframe()
    with as_input_errors():
        # The class is asked, since a frame's columns are attributes.
        X = X.collect() if hasattr(type(X), "collect_schema") and not hasattr(X, "shape") else X
        X = X.to_pandas() if hasattr(type(X), "to_pandas") else X
    return _without_views(X) if type(X).__module__.startswith("pandas") and X.ndim == 2 else X


def _without_views(frame: Any) -> Any:
    """pandas holds Arrow's string views, and can do nothing with them."""
    if views := {kind for kind in set(frame.dtypes) if kind.name.startswith("string_view")}:
        frame = frame.copy(deep=False)
        for place in np.flatnonzero([kind in views for kind in frame.dtypes]):
            frame.isetitem(place, frame.iloc[:, place].array.__arrow_array__().to_pylist())
    return frame


def column_names(table: Any) -> list[str] | None:
    """A table's own names for its columns. Columns that are only numbered have none."""
    given = list(getattr(table, "column_names" if isinstance(table, pa.Table) else "columns", ()))
    if given == list(range(len(given))):
        return None
    names = pd.Index(map(str, given))
    if names.has_duplicates:
        raise InputError(f"two columns are named {names[names.duplicated()][0]!r}; rename one")
    return names.tolist()


def numbered_names(count: int) -> list[str]:
    """The names of an array's columns: x0, x1 and so on."""
    return [f"x{place}" for place in range(count)]


def require_rows(X: Any) -> None:
    """Refuse a table without rows."""
    if getattr(X, "shape", (1,))[:1] == (0,) or (isinstance(X, list) and not X):
        raise InputError("X has no rows (0 samples); give at least one")


def stand_in(X: Any) -> Any:
    """A table in memory with the columns and types of a Dask collection."""
    if X.ndim != 2:
        raise InputError(f"X has {X.ndim} dimensions; give a table of rows and columns")
    return np.zeros((1, X.shape[1]), X.dtype) if is_dask_array(X) else X._meta


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Raise what scikit-learn's checks find as ``InputError``."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(str(error)) from None
    except (TypeError, NotImplementedError) as error:
        raise InputTypeError(str(error)) from None
    except Exception as error:
        if not type(error).__module__.startswith("polars"):
            raise
        raise InputTypeError(str(error)) from None
