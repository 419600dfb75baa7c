"""A fitted model together with a table of rows, and their clusters."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from densemeans.engine.dask_runner import is_dask
from densemeans.errors import InputError
from densemeans.estimators.coercion import as_pandas, column_names
from densemeans.estimators.pipelines import ModelView
from densemeans.estimators.preparer import ColumnPicker
from densemeans.profiles.columns import Groups, Sizes, group_rows, named_frame
from densemeans.tables.cells.words import fold_name
from densemeans.tables.preparing.transform import picked
from densemeans.tables.schema.names import match_names
from densemeans.tables.schema.roles import Role

# Methods that heed neighbours or arrival order label a few of their own rows otherwise than
# `predict` does. Other rows, or the same rows in another order, agree far less than this.
SAME_ROWS = 0.9


@dataclass(frozen=True)
class Clustering:
    """A model, the rows that it is described on, and their clusters."""

    model: ModelView
    #: The transformers that make a matrix for the estimator.
    preparation: tuple[Any, ...]
    frame: pd.DataFrame
    #: The rows as the model takes them.
    inputs: Any
    #: The names of the columns in the distance.
    used: list[str]
    #: What the preparation did to each column.
    notes: dict[str, str]
    roles: dict[str, Role]
    groups: Groups

    def prepared(self) -> Any:
        """Give the rows as the estimator takes them."""
        return reduce(lambda rows, step: step.transform(rows), self.preparation, self.inputs)

    def values(self, name: str) -> pd.Series:
        """Give a column as the model reads it: a code such as -999 is a missing value."""
        column, role = self.frame[name], self.roles.get(name)
        if role is None or role.kind == "left out":
            return column
        if len(role.labels) == 2:  # Two words say more than their ranks do.
            return column.astype("category")
        return picked(role, column)

    def without_ignored(self) -> "Clustering":
        """The same without the columns that the preparer was told to ignore."""
        preparer = self.model.preparer
        ignored = set(map(fold_name, preparer.ignored_ if preparer else ()))
        shown = [name for name in self.frame if name in self.used or fold_name(name) not in ignored]
        frame = self.frame[shown]
        if not ignored.isdisjoint(fold_name(str(name)) for name in frame.index.names):
            frame = frame.reset_index(drop=True)
        return replace(self, frame=frame) if ignored else self


def examine(
    model: Any, table: Any, labels: ArrayLike | None = None, sizes: Sizes | None = None
) -> Clustering:
    """Match a fitted model with a table, and label its rows unless ``labels`` are given."""
    view = ModelView.of(model)
    if not any(name.endswith("_") for name in getattr(view.estimator, "__dict__", ())):
        raise InputError(f"{type(view.estimator).__name__} is not a fitted model; call fit first")
    table, preparer, fitted_on = as_pandas(table), view.preparer, view.names
    frame, notes = named_frame(table), preparer.notes_ if preparer else {}
    names = column_names(frame) or list(map(str, frame.columns))
    frame, used = frame.set_axis(names, axis=1), view.used or names
    if fitted_on and isinstance(table, pd.DataFrame):
        frame = frame.rename(columns=dict(zip(match_names(used, names), used, strict=True)))
    elif view.width in (None, len(names)):
        frame = frame.set_axis(fitted_on or list(notes) or names, axis=1)
    else:
        raise InputError(
            f"the table has {len(names)} columns, but the model was fitted on {view.width}; "
            "pass the same columns"
        )
    inputs = frame[[name for name in fitted_on if name in frame]] if fitted_on else frame.to_numpy()
    if labels is None and len(frame):
        labels = _labels(model, view, inputs)
    preparation = view.transformers
    if isinstance(preparer, ColumnPicker):
        preparation, inputs = preparation[1:], preparer.transform(inputs)
    roles = {role.name: role for role in preparer.roles_} if preparer else {}
    groups = group_rows([] if labels is None else labels, len(frame), sizes)
    return Clustering(view, preparation, frame, inputs, used, notes, roles, groups)


def _labels(model: Any, view: ModelView, inputs: Any) -> Any:
    own = view.fitted("labels_")
    own = () if own is None or is_dask(own) else own
    if not view.method.predicts:
        return own
    predicted = model.predict(inputs)
    if view.method.nearest_center or len(own) != len(predicted):
        return predicted
    return own if np.mean(own == predicted) >= SAME_ROWS else predicted
