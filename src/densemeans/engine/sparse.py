"""Sparse rows, in a form that steps and kernels can take in place of an array."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.extending import (
    NativeValue,
    lower_builtin,
    make_attribute_wrapper,
    models,
    overload,
    register_model,
    type_callable,
    typeof_impl,
    unbox,
)
from numpy.typing import NDArray

from densemeans.engine.compiling import inner
from densemeans.engine.numba_internals import call_compiled, cgutils


class SparseValues:
    """Compressed sparse rows without repeated cells. A slice shares the cells of its parent."""

    def __init__(
        self, data: NDArray[Any], indices: NDArray[Any], indptr: NDArray[Any], n_columns: int
    ) -> None:
        self.data, self.dtype = np.ascontiguousarray(data), data.dtype
        self.indices = np.ascontiguousarray(indices, np.int32)
        self.indptr = np.ascontiguousarray(indptr, np.int64)
        self.shape = len(indptr) - 1, n_columns

    @classmethod
    def of(cls, matrix: Any) -> "SparseValues":
        """The rows of a SciPy CSR matrix, which is left as it is."""
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return cls(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])

    @property
    def matrix(self) -> Any:
        """The same cells as a SciPy array."""
        from scipy.sparse import csr_array

        first, stop = self.indptr[0], self.indptr[-1]
        pointers = (self.indptr - first).astype(np.int32 if stop - first < 2**31 else np.int64)
        return csr_array((self.data[first:stop], self.indices[first:stop], pointers), self.shape)

    @property
    def nbytes(self) -> int:
        """The size of the stored cells."""
        return int(self.indptr[-1] - self.indptr[0]) * (self.dtype.itemsize + 4)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Any:
        """A slice stays sparse. Rows picked by number, which are always few, come back dense."""
        if not isinstance(rows, slice):
            return self.matrix[rows].toarray()
        first, stop, _ = rows.indices(len(self))
        return SparseValues(self.data, self.indices, self.indptr[first : stop + 1], self.shape[1])

    def take(self, rows: NDArray[Any], axis: int = 0) -> "SparseValues":
        """The rows with these numbers, still sparse."""
        return SparseValues.of(self.matrix[rows])


class _SparseType(types.Type):
    def __init__(self, data: Any, indices: Any, indptr: Any) -> None:
        shape = types.UniTuple(types.int64, 2)
        self.fields = {"data": data, "indices": indices, "indptr": indptr, "shape": shape}
        super().__init__(f"SparseValues({data})")


@typeof_impl.register(SparseValues)
def _typeof(values: SparseValues, context: Any) -> _SparseType:
    return _type_with(values.dtype)


@cache  # Numba asks at every call of a kernel, and making a type takes longer than most calls do.
def _type_with(dtype: np.dtype[Any]) -> _SparseType:
    scalars = from_dtype(dtype), types.int32, types.int64
    return _SparseType(*(types.Array(scalar, 1, "C", readonly=True) for scalar in scalars))


@register_model(_SparseType)
class _SparseModel(models.StructModel):
    def __init__(self, manager: Any, kind: _SparseType) -> None:
        super().__init__(manager, kind, list(kind.fields.items()))


for _field in "data", "indices", "indptr", "shape":
    make_attribute_wrapper(_SparseType, _field, _field)


@overload(len)
def _length(rows):  # type: ignore[no-untyped-def]  # Numba compares this signature with the next.
    return (lambda rows: rows.shape[0]) if isinstance(rows, _SparseType) else None


@unbox(_SparseType)
def _unbox(kind: _SparseType, values: Any, c: Any) -> NativeValue:
    native = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    for name, field_type in kind.fields.items():
        field = c.pyapi.object_getattr_string(values, name)
        setattr(native, name, c.unbox(field_type, field).value)
        c.pyapi.decref(field)
    return NativeValue(native._getvalue(), cgutils.is_not_null(c.builder, c.pyapi.err_occurred()))


def by_storage(dense: Any, sparse: Any) -> Callable[..., Any]:
    """One function, for Python and kernels alike, that suits the storage of its first argument."""

    def either(*arguments: Any) -> Any:
        return (sparse if isinstance(arguments[0], SparseValues) else dense)(*arguments)

    def pick(kinds: Any) -> Any:
        return sparse if isinstance(kinds[0], _SparseType) else dense

    @type_callable(either)
    def typing(context: Any) -> Any:
        @wraps(dense.py_func)  # Numba matches the arguments of a call against this signature.
        def infer(*kinds: Any) -> Any:
            return context.resolve_function_type(types.Dispatcher(pick(kinds)), kinds, {})

        return infer

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_compiled(pick(signature.args), context, builder, signature, values)

    lower_builtin(either, types.VarArg(types.Any))(lower)
    return either


@inner
def _dense_span(rows: Any, i: int) -> tuple[int, int]:
    return 0, rows.shape[1]


@inner
def _sparse_span(rows: Any, i: int) -> tuple[int, int]:
    return rows.indptr[i], rows.indptr[i + 1]


@inner
def _dense_cell(rows: Any, i: int, at: int) -> tuple[Any, Any]:
    return np.uint64(at), np.float64(rows[np.uint64(i), np.uint64(at)])


@inner
def _sparse_cell(rows: Any, i: int, at: int) -> tuple[Any, Any]:
    return np.uint64(rows.indices[np.uint64(at)]), np.float64(rows.data[np.uint64(at)])


# `for at in range(*cell_span(rows, i)): column, value = cell(rows, i, at)` visits a row's cells.
cell_span = by_storage(_dense_span, _sparse_span)
cell = by_storage(_dense_cell, _sparse_cell)
