"""Columns of vectors in a DataFrame, where they are held as Arrow's lists."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from densemeans.errors import InputError
from densemeans.tables.cells.vectors import are_vectors, as_lists, is_number_list


def is_vectors(column: pd.Series) -> bool:
    """Tell whether a column has the type that `typed_vectors` gives."""
    kind = column.dtype.pyarrow_dtype if isinstance(column.dtype, pd.ArrowDtype) else None
    return kind in (pa.large_list(pa.float32()), pa.large_list(pa.float64()))


def vector_column(matrix: NDArray[Any]) -> pd.arrays.ArrowExtensionArray:
    """A matrix's rows as a column."""
    lists = pa.FixedSizeListArray.from_arrays(matrix.reshape(-1), matrix.shape[1])
    return pd.arrays.ArrowExtensionArray(as_lists(lists)[0])


def with_typed_vectors(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with one type for its vectors, whether they were arrays, lists or JSON."""
    for place in np.flatnonzero([dtype.kind in "OU" for dtype in frame.dtypes]):
        column = frame.iloc[:, place]
        if not is_vectors(column) and are_vectors(cells := _as_arrow(column)):
            frame = frame.copy(deep=False)
            frame.isetitem(place, pd.arrays.ArrowExtensionArray(_lists(column, cells)))
    return frame


def vector_lengths(column: pd.Series) -> dict[int, int]:
    """How many of a typed column's vectors have each length. Empty ones are not counted."""
    tally = pc.value_counts(pc.list_value_length(_as_arrow(column))).to_pylist()
    return {entry["values"]: entry["counts"] for entry in tally if entry["values"]}


def usual_length(lengths: dict[int, int]) -> int:
    """The commonest of `vector_lengths`, and of equally common ones the longest."""
    return max(lengths, key=lambda length: (lengths[length], length))


def stack_vectors(column: pd.Series, out: NDArray[Any]) -> None:
    """Write a column's vectors as the rows of ``out``, with NaN for what is missing."""
    width, start = out.shape[1], 0
    for lists in _lists(column, _as_arrow(column)).chunks:
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        for row in np.flatnonzero((lengths != width) & (lengths > 0))[:1]:
            raise InputError(
                f"{_place(column, start + row)} holds a vector of {lengths[row]:,} numbers, where "
                f"{width:,} are expected; make all vectors with one model, or empty the cell"
            )
        part = out[start : start + len(lists)]
        with np.errstate(over="ignore"):
            part[lengths > 0] = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, width)
        part[lengths == 0] = np.nan
        for row in np.flatnonzero(np.isinf(part).any(axis=1))[:1]:
            raise InputError(
                f"{_place(column, start + row)} holds infinity, or a number too large for "
                f"{out.dtype}; correct the vector, or empty the cell"
            )
        start += len(lists)


def vector_type(column: pd.Series) -> str:
    """The type of a typed column's numbers: "float32" or "float64"."""
    return "float64" if column.dtype.pyarrow_dtype.value_type == pa.float64() else "float32"


def sole_matrix(frame: pd.DataFrame) -> NDArray[Any] | None:
    """The matrix of a table's one column of vectors, or None unless it has just one."""
    columns = [column for _, column in with_typed_vectors(frame).items() if is_vectors(column)]
    if len(columns) != 1 or not (lengths := vector_lengths(columns[0])):
        return None
    matrix = np.empty((len(frame), usual_length(lengths)), vector_type(columns[0]))
    stack_vectors(columns[0], matrix)
    return matrix


def _as_arrow(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    """The cells in Arrow, if they can be vectors, or else nulls."""
    if isinstance(column.array, pd.arrays.ArrowExtensionArray):
        return column.array.__arrow_array__()
    first = column.iloc[int(column.notna().to_numpy().argmax())] if len(column) else None
    if isinstance(first, list | tuple | np.ndarray) or str(first).startswith("["):
        try:
            return pa.array(column.to_numpy(object), from_pandas=True)
        except (pa.ArrowException, OverflowError):  # Cells of several types.
            return _of_mixed_types(column)
    return pa.nulls(len(column))


def _of_mixed_types(column: pd.Series) -> pa.Array:
    """Arrow takes no float32 array beside a float64 one, such as one of zeros for a gap."""
    try:
        cells = column.map(lambda cell: np.asarray(cell, np.float64), na_action="ignore")
        return pa.array(cells.to_numpy(object), from_pandas=True)
    except (ValueError, TypeError, OverflowError, pa.ArrowException):
        return pa.nulls(len(column))


def _lists(column: pd.Series, cells: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    if not (is_number_list(cells.type) or cells.type in (pa.string(), pa.large_string())):
        cells = pa.array(column.astype("string[pyarrow]"))
    lists, bad = as_lists(cells)
    if bad >= 0:
        raise InputError(
            f"{_place(column, bad)} holds {str(column.iloc[bad])[:40]!r}, which is no list of "
            "numbers; correct or empty the cell"
        )
    return lists


def _place(column: pd.Series, row: int) -> str:
    label = column.index[row]
    where = f"data row {label + 1:,}" if column.index.dtype.kind in "iu" else f"row {label!r}"
    return f"{where}, column {column.name!r}"
