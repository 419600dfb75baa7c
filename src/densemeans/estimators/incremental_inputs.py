"""Turning tables of numbers, text and missing values into what the one-pass methods take."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from densemeans.engine.dask_runner import dense, is_dask, join_chunks, row_chunks
from densemeans.engine.filled import known_of, lazy_pack, unpacked
from densemeans.engine.rows import Array, Rows
from densemeans.errors import InputError
from densemeans.estimators.coercion import (
    as_array,
    as_pandas,
    column_names,
    numbered_names,
    require_rows,
    stand_in,
)
from densemeans.streaming.metric import MISSING_CATEGORY, category_code
from densemeans.tables.cells.words import MAX_CATEGORIES, fold
from densemeans.tables.schema.frames import as_numbers, as_spellings
from densemeans.tables.schema.names import match_names

_NUMERIC = ("floating", "integer", "mixed-integer-float", "decimal")
# Rows transposed at a time, so that they stay in the cache.
_STRIDE = 2000


@dataclass(frozen=True)
class Schema:
    """The columns' names, and each one's kind: "number", "category", or "date", which is unused."""

    names: tuple[str, ...]
    kinds: tuple[str, ...]

    @property
    def categorical(self) -> Array:
        return np.array([kind != "number" for kind in self.kinds])

    def have_values(self, values: Array) -> Array:
        """Which encoded rows have a value that is not missing."""
        categorical = self.categorical
        absent = np.flatnonzero(np.isnan(values[:, 0]) | (values[:, 0] == MISSING_CATEGORY))
        rest, found = values[absent], np.ones(len(values), bool)
        found[absent] = ~np.where(categorical, rest == MISSING_CATEGORY, np.isnan(rest)).all(axis=1)
        return found

    def encode(self, table: Any, spellings: dict[float, str] | None = None) -> Array:
        """The values of a table that has these columns in order. New codes go in ``spellings``."""
        if isinstance(table, np.ndarray) and table.dtype.kind == "f" and not self.categorical.any():
            return table
        table = pd.DataFrame(table, copy=False).set_axis(self.names, axis=1)
        columns = [
            _encoded(column, kind, {} if spellings is None else spellings)
            for kind, (_, column) in zip(self.kinds, table.items(), strict=True)
        ]
        values = np.empty(table.shape)
        for start in range(0, len(values), _STRIDE):
            rows = slice(start, start + _STRIDE)
            values[rows] = np.array([column[rows] for column in columns], np.float64).T
        return values

    def encode_lazily(self, table: Any) -> Any:
        """`encode` for a Dask collection."""
        import dask

        chunks = row_chunks(table)
        if (pack := lazy_pack(table)) is not None:
            chunks = [dask.delayed(_emptied)(dask.delayed(unpacked)(c)) for c in row_chunks(pack)]
        pieces = [dask.delayed(self.encode)(dask.delayed(dense)(chunk)) for chunk in chunks]
        example = np.empty((0, len(self.names)))
        return join_chunks(pieces, [np.nan] * len(pieces), example).persist()

    def spell(self, table: Any, codes: Collection[float]) -> dict[float, str]:
        """The spellings of some codes, found by the workers that hold a Dask collection."""
        import dask

        if not self.categorical.any():
            return {}
        wanted = np.array(list(codes))
        found = dask.compute(*(dask.delayed(_spell)(self, c, wanted) for c in row_chunks(table)))
        return {code: text for part in reversed(found) for code, text in part.items()}


def _encoded(column: pd.Series, kind: str, spellings: dict[float, str]) -> Array:
    if kind == "date":
        return np.full(len(column), MISSING_CATEGORY)
    if kind == "number":
        whole = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu"
        return column.to_numpy() if whole else as_numbers(column)
    places, texts = as_spellings(column)
    codes = [category_code(fold(text)) for text in texts]
    for code, text in zip(codes, texts, strict=True):
        spellings.setdefault(code, text.strip())
    return np.array([*codes, MISSING_CATEGORY])[places]


def _spell(schema: Schema, chunk: Any, codes: Array) -> dict[float, str]:
    spellings: dict[float, str] = {}
    schema.encode(chunk, spellings)
    return {code: spellings[code] for code in spellings.keys() & set(codes.tolist())}


def as_mixed_rows(X: Any) -> Any:
    """``X`` as a pandas DataFrame or a two-dimensional array; Dask collections and Rows stay."""
    if isinstance(X, Rows):
        return X
    if is_dask(X):
        stand_in(X)
        return X
    require_rows(X := _emptied(X))
    if isinstance(X, pd.DataFrame) and X.shape[1]:
        return X
    X = as_array(X)
    plain = X.dtype.kind not in "biuf" or X.dtype in (np.float32, np.float64)
    return X if plain else X.astype(np.float64)


def _emptied(X: Any) -> Any:
    """Take out again what `TablePreparer` put into rows without values."""
    known, X = known_of(X), as_pandas(X)
    if known is None:
        return X
    kept = np.broadcast_to(known[:, None] > 0, X.shape)
    return X.where(kept) if isinstance(X, pd.DataFrame) else np.where(kept, X, np.nan)


def width_of(table: Any) -> int:
    return table.n_columns if isinstance(table, Rows) else table.shape[1]


def learn_schema(table: Any, categorical: Sequence[str | int] | None) -> Schema:
    """Take each column's kind from its type, apart from those named as ``categorical``."""
    names = column_names(table) or numbered_names(width_of(table))
    example = stand_in(table) if is_dask(table) else table
    if isinstance(table, Rows) or (
        isinstance(example, np.ndarray) and example.dtype.kind in "biuf"
    ):
        kinds = ["number"] * len(names)
    elif is_dask(table) and isinstance(example, np.ndarray):
        raise InputError(f"a Dask array of {example.dtype} has no types; give a Dask DataFrame")
    else:
        kinds = [_kind(column) for _, column in pd.DataFrame(example, copy=False).items()]
    for given in [categorical] if isinstance(categorical, str | int) else categorical or ():
        by_place = not isinstance(given, str) and given in range(len(names))
        name = names[int(given)] if by_place else match_names([str(given)], names)[0]
        kinds[names.index(name)] = "category"
    if set(kinds) == {"date"}:
        raise InputError("the table holds only dates; add a column of numbers or of categories")
    return Schema(tuple(names), tuple(kinds))


def _kind(column: pd.Series) -> str:
    kind = pd.api.types.infer_dtype(column)
    if kind.startswith(("date", "time", "period")):
        return "date"
    return "number" if kind in _NUMERIC else "category"


def number_classes(y: Any, n_rows: int, known: list[Any]) -> Array:
    """Each row's place among the ``known`` classes, to which new ones are added; -1 for none."""
    if not isinstance(y, pd.Series):
        y = np.asarray(y, object if isinstance(y, list) else None)
        y = y.ravel() if y.shape[1:] == (1,) else y
    if y.shape != (n_rows,):
        raise InputError(f"y has shape {y.shape}; give one label for each of the {n_rows} rows")
    places, labels = pd.factorize(y)
    numbers = {label: place for place, label in enumerate(known)}
    found = [numbers.setdefault(label, len(numbers)) for label in labels.tolist()]
    if len(numbers) > MAX_CATEGORIES:
        raise InputError(
            f"there are over {MAX_CATEGORIES:,} labels; give classes, not names or amounts"
        )
    known[:] = numbers
    return np.array([*found, -1], np.int64)[places]


def count_classes(micros: Any, y: Any, weights: Any) -> pd.Series:
    """The weight of each pair of a micro-cluster and a label, counted on the workers."""
    import dask
    import dask.array as da

    def chunks(given: Any) -> list[Any]:
        if hasattr(given, "to_dask_array"):
            given = given if isinstance(given.dtype, np.dtype) else given.astype(object)
            given = given.to_dask_array(lengths=True)
        elif not is_dask(given):
            given = da.from_array(np.asarray(given))
        given = given.copy().compute_chunk_sizes() if np.isnan(given.size) else given
        if given.ndim and given.shape != micros.shape:
            raise InputError(f"y has shape {given.shape}; give one label for each row")
        return row_chunks(da.broadcast_to(given, micros.shape).rechunk(micros.chunks))

    parts = zip(
        row_chunks(micros), chunks(y), chunks(1.0 if weights is None else weights), strict=True
    )
    return pd.concat(dask.compute(*(dask.delayed(_count_pairs)(*part) for part in parts)))


def _count_pairs(micros: Array, labels: Array, weights: Array) -> pd.Series:
    return pd.Series(weights, dtype=float).groupby([micros, labels], sort=False).sum()
