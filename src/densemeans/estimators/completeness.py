"""Letting a row with missing values count only as far as it is known.

Filled values are less varied than real ones, so in full, rows that lack the same ones would make a
cluster of their own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from densemeans.engine.dask_runner import is_dask, lazy_weights
from densemeans.engine.files import FileRows
from densemeans.engine.filled import FilledRows, known_of, lazy_pack
from densemeans.engine.per_row import map_rows, sum_rows
from densemeans.engine.rows import Array, ArrayRows
from densemeans.errors import InputError
from densemeans.estimators.inputs import as_weights
from densemeans.geometry.samples import round_bits


@dataclass(frozen=True)
class Completeness:
    """The known share of each row, or None if all are whole, and the weights that were given."""

    known: Any
    given: Any

    @property
    def weights(self) -> Any:
        """The weights to fit with."""
        if self.known is None:
            return self.given
        if not sum_rows(np.count_nonzero, self.known):
            raise InputError("no row has a value in the columns that are used; give some that do")
        return map_rows(discounted, self.known, *self._given)

    def labels(self, labels: Any, order: Array | None = None) -> Any:
        """-1 for rows without values, and the other labels as they are after ``order``."""
        if self.known is None:
            return labels
        numbers = None if order is None else np.append(order.argsort(), -1)
        return map_rows(partial(_relabelled, numbers), labels, self.known)

    def degrees(self, degrees: Any, order: Array | None = None) -> Any:
        """Zeros for rows without values, and the columns in ``order``."""
        if self.known is None:
            return degrees
        return map_rows(partial(_reordered, order), degrees, self.known)

    def recount(self, labels: Any, sizes: Array, by_size: bool = True) -> tuple[Array, Array]:
        """The clusters' order and, in that order, their sizes with every row counted in full."""
        if self.known is None:
            return np.arange(len(sizes)), sizes
        count = partial(_sizes, len(sizes))
        sizes = round_bits(sum_rows(count, self.labels(labels), *self._given), 40)
        order = np.argsort(-sizes * by_size, kind="stable")
        return order, sizes[order]

    @property
    def _given(self) -> list[Any]:
        return [] if self.given is None else [self.given]


def split_known(X: Any, sample_weight: Any = None) -> tuple[Any, Completeness]:
    """The rows of ``X``, and what `TablePreparer` noted of their missing values."""
    if (known := X.known if isinstance(X, FileRows) else known_of(X)) is not None:
        completeness = Completeness(known, as_weights(sample_weight, len(known)))
        return np.asarray(X) if isinstance(X, FilledRows) else X, completeness
    if is_dask(X) and (pack := lazy_pack(X)) is not None:
        pack = pack.persist().compute_chunk_sizes()
        X, known = pack[:, :-1], pack[:, -1].astype(np.float32).persist()
        if known.size and known.min().compute() < 1:
            given = None if sample_weight is None else lazy_weights(sample_weight, known.chunks[0])
            return X, Completeness(known, given)
    return X, Completeness(None, sample_weight)


def empty_rows(X: Any, have_values: Callable[[Array], Array], sample_weight: Any) -> Completeness:
    """For an array, a file or a Dask array in which a row is either whole or empty."""
    if is_dask(X):
        known = X.map_blocks(have_values, drop_axis=1, dtype=bool).persist().compute_chunk_sizes()
    else:
        known = map_rows(have_values, X.values if isinstance(X, FileRows | ArrayRows) else X)
    if sum_rows(np.count_nonzero, known) == len(known):
        return Completeness(None, sample_weight)
    if is_dask(X) and sample_weight is not None:
        return Completeness(known, lazy_weights(sample_weight, known.chunks[0]))
    return Completeness(known, as_weights(sample_weight, len(known)))


def discounted(known: Array, weights: Any = 1.0) -> Array:
    """A row weighs as the share of its pairs of columns that are known.

    Groups show in how columns go together. The share of columns alone would still let rows that
    break off early take one cluster in ten.
    """
    return np.square(known, dtype=np.float64) * weights


def _relabelled(numbers: Array | None, labels: Array, known: Array) -> Array:
    renamed = labels if numbers is None else numbers[labels]
    return np.where(known > 0, renamed, -1).astype(labels.dtype)


def _reordered(order: Array | None, degrees: Array, known: Array) -> Array:
    return (degrees if order is None else degrees.take(order, axis=1)) * (known > 0)[:, None]


def _sizes(count: int, labels: Array, weights: Array | None = None) -> Array:
    return np.bincount(labels + 1, weights, count + 1)[1:].astype(np.float64)
