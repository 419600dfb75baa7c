"""The columns that a model adds to a table, and labelling new rows block by block."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from densemeans.errors import InputError
from densemeans.estimators.details import details_of, require_details
from densemeans.estimators.pipelines import ModelView
from densemeans.tables.cells.words import fold
from densemeans.tables.preparing.transform import pieces
from densemeans.tables.schema.frames import TypedBlock
from densemeans.tables.schema.names import match_names
from densemeans.tables.schema.vectors import is_vectors, sole_matrix
from densemeans.tables.writing import Added

# Further digits lie below the fit's tolerance, and would triple the size of a text file.
_DECIMALS = 6


@dataclass(frozen=True)
class Results:
    """Each row's cluster and, for fuzzy methods, its degree in every cluster. Both may be lazy."""

    labels: Any
    kind: str | None = None
    degrees: Any = None

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """The results for the rows that the estimator was fitted on."""
        if (soft := ModelView.of(estimator).method.soft_labels) is None:
            return cls(estimator.labels_)
        return cls(estimator.labels_, soft.name, getattr(estimator, soft.attribute))


def added_columns(results: Results, rows: slice = slice(None)) -> dict[str, Any]:
    """``cluster``, and then ``membership_0`` and so on, for some rows."""
    added = {"cluster": results.labels[rows]}
    if results.kind:
        degrees = np.asarray(results.degrees[rows], np.float64).round(_DECIMALS)
        added |= {f"{results.kind}_{at}": column for at, column in enumerate(degrees.T)}
    return added


def detail_columns(
    model: ModelView, rows: Any, results: Results, span: slice = slice(None)
) -> dict[str, Any]:
    """Each row's distance and second choice, for the prepared ``rows`` of a ``span``."""
    degrees = np.asarray(results.degrees[span]) if results.kind else None
    return details_of(model, rows, np.asarray(results.labels[span]), degrees)


class Labeller:
    """A fitted model, bare or in a pipeline, as a function from typed rows to added columns.

    ``columns`` are those that it needs, or None if it was fitted on an array and goes by position.
    """

    def __init__(self, model: Any, details: bool = False) -> None:
        self.model = view = ModelView.of(model)
        self.details = details
        if details:
            require_details(view.method)
        self.n_clusters = int(view.estimator.n_clusters_)
        self.columns = view.used if view.names else None

    def __call__(self, frame: pd.DataFrame) -> Added:
        width = self.model.estimator.n_features_in_ + self.n_clusters
        parts = [self._added(rows) for rows in pieces(self._inputs(frame), width)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def oddities(self, frame: pd.DataFrame) -> Counter[tuple[str, str]]:
        """Count the cells that the model can only guess at, by column and by what they are."""
        if self.columns is None:
            return Counter()
        rows, found = self._inputs(frame), Counter[tuple[str, str]]()
        found.update({(str(name), "empty"): int(n) for name, n in rows.isna().sum().items()})
        for step in self.model.preparer.steps_ if self.model.preparer else ():
            role = step.role
            # A pool holds categories that are not listed.
            if (step.levels or role.words) and not step.pooled and role.read_as == "category":
                known, counts = (
                    set(map(fold, step.levels or role.words)),
                    rows[role.name].value_counts(),
                )
                unseen = sum(n for text, n in counts.items() if fold(str(text)) not in known)
                found[role.name, "with an unseen category"] = int(unseen)
        return +found

    def _added(self, rows: pd.DataFrame) -> dict[str, Any]:
        estimator, soft = self.model.estimator, self.model.method.soft_labels
        for preparer in self.model.transformers:
            rows = preparer.transform(rows)
        degrees = soft and getattr(estimator, soft.method)(rows)
        results = Results(estimator.predict(rows), soft and soft.name, degrees)
        details = detail_columns(self.model, rows, results) if self.details else {}
        return added_columns(results) | details

    def label(self, blocks: Iterable[TypedBlock]) -> Iterator[tuple[TypedBlock, Added]]:
        """Yield each block with its added columns, for `write_table`."""
        return ((block, self(block.frame)) for block in blocks)

    def _inputs(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.columns is not None:
            rows = frame[match_names(self.columns, list(frame))].set_axis(self.columns, axis=1)
        elif any(is_vectors(column) for _, column in frame.items()):
            frame = rows = self._spread(frame)
        elif frame.shape[1] == self.model.width:
            rows = frame.set_axis(range(frame.shape[1]), axis=1)
        else:
            raise InputError(
                f"the model was fitted on {self.model.width} unnamed columns, and the "
                f"table has {frame.shape[1]}; give it the same columns, in the same order"
            )
        if not (self.model.transformers or self.model.method.is_mixed):
            _require_filled(rows.set_axis(self.columns or frame.columns, axis=1))
        return rows

    def _spread(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The table's vectors as the array's columns that the model was fitted on."""
        matrix = sole_matrix(frame)
        if matrix is None or matrix.shape[1] != self.model.width:
            raise InputError(
                f"the model was fitted on {self.model.width} unnamed columns; give it a table of "
                "as many, or with one column of vectors of that length"
            )
        return pd.DataFrame(matrix, frame.index, copy=False)


def _require_filled(rows: pd.DataFrame) -> None:
    for row, column in np.argwhere(rows.isna().to_numpy())[:1]:
        raise InputError(
            f"data row {rows.index[row] + 1:,}, column {rows.columns[column]!r} is empty, and the "
            "model has no TablePreparer to fill it; fill the cell"
        )
