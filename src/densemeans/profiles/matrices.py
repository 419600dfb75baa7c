"""A clustering's rows as the numbers that distances are measured in."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from densemeans.engine.filled import known_of
from densemeans.engine.rows import Array, ArrayRows, frozen
from densemeans.estimators.completeness import discounted
from densemeans.estimators.pipelines import ModelView
from densemeans.estimators.preparer import TablePreparer
from densemeans.geometry.distances import unit_length
from densemeans.geometry.hashes import hash_rows
from densemeans.profiles.fitted import Clustering


@dataclass(frozen=True)
class Matrix:
    """The rows, the share of each that is known, and the table's column behind each coordinate.

    ``known`` is None if all rows are whole, and ``sources`` empty if a step mixes the columns.
    """

    values: Array
    known: Array | None
    sources: list[str]
    #: The rows before any were scaled to unit length, which a sample goes by.
    given: Array

    def rows(self) -> ArrayRows:
        """The rows with the weights that a fit gives them."""
        return ArrayRows(self.given, None if self.known is None else discounted(self.known))

    @property
    def empty(self) -> Array:
        """Which rows have no values."""
        return np.zeros(len(self.values), bool) if self.known is None else self.known == 0


def matrix_of(clustering: Clustering, prepared: np.ndarray | None = None) -> Matrix:
    """Give the rows as numbers: those that the estimator sees, if it sees numbers.

    Rows that are ``prepared`` already are not prepared again.
    """
    steps, rows = clustering.preparation, prepared
    if not steps and clustering.model.method.is_mixed:
        # Models of mixed tables have no such matrix, and this is the nearest thing to one.
        steps = (TablePreparer(),)
        rows = steps[0].fit_transform(
            pd.DataFrame({n: clustering.values(n) for n in clustering.used})
        )
    elif not steps:
        rows = clustering.frame[clustering.used].to_numpy(dtype=np.float64)
    elif rows is None:
        rows = clustering.prepared()
    sources = [] if steps else clustering.used
    if len(steps) == 1 and isinstance(steps[0], TablePreparer) and not steps[0].encoder_:
        sources = [step.role.name for step in steps[0].steps_ for _ in step.features]
    return as_matrix(clustering.model, rows, sources)


def as_matrix(model: ModelView, rows: Any, sources: list[str]) -> Matrix:
    """Prepared rows, as the estimator measures them."""
    dtype = rows.dtype if model.encodes and isinstance(rows, np.ndarray) else np.float64
    values = frozen(rows.toarray() if issparse(rows) else rows, dtype)
    known = known_of(rows)
    return Matrix(unit_length(values) if model.is_spherical else values, known, sources, values)


def with_hashes(clustering: Clustering, matrix: Matrix) -> Clustering:
    """The clustering with samples that go by the rows' values, and with its empty rows counted."""
    groups = clustering.groups
    n_empty = round(
        np.count_nonzero(matrix.empty & (groups.ids < 0)[groups.of_row]) * groups.weights[-1]
    )
    hashes = hash_rows(frozen(matrix.values))
    return replace(clustering, groups=replace(groups, hashes=hashes, n_empty=n_empty))
