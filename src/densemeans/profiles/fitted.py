"""One view of any fitted model, bare or in a pipeline, together with a table of rows."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from densemeans.engine.dask_runner import is_dask
from densemeans.errors import InputError
from densemeans.estimators.preparer import ColumnPicker
from densemeans.profiles.columns import Groups, Sizes, as_frame, group_rows
from densemeans.tables.preparing.steps import picked
from densemeans.tables.schema.roles import Role, match_names
from densemeans.tables.schema.words import fold_name

# Methods that heed neighbours or arrival order label a few of their own rows otherwise than
# `predict` does. Other rows, or the same rows in another order, agree far less than this.
SAME_ROWS = 0.9


@dataclass(frozen=True)
class Clustering:
    """A model, the rows that it is described on, and their clusters."""

    estimator: Any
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
    #: The model as it was fitted: every transformer, and then the estimator.
    steps: tuple[Any, ...]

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
        ignored = set(map(fold_name, getattr(self.steps[0], "ignored_", ())))
        shown = [name for name in self.frame if name in self.used or fold_name(name) not in ignored]
        frame = self.frame[shown]
        if not ignored.isdisjoint(fold_name(str(name)) for name in frame.index.names):
            frame = frame.reset_index(drop=True)
        return replace(self, frame=frame) if ignored else self


def steps_of(model: Any) -> list[Any]:
    """A pipeline's transformers and then its estimator. A list of them stands for a pipeline."""
    if isinstance(model, list):
        return model
    steps = [step for _, step in getattr(model, "steps", [("", model)])]
    return [step for step in steps[:-1] if step not in (None, "passthrough")] + steps[-1:]


def examine(
    model: Any, table: Any, labels: ArrayLike | None = None, sizes: Sizes | None = None
) -> Clustering:
    """Match a fitted model with a table, and label its rows unless ``labels`` are given."""
    steps = steps_of(model)
    first, estimator = steps[0], steps[-1]
    if not any(name.endswith("_") for name in getattr(estimator, "__dict__", ())):
        raise InputError(f"{type(estimator).__name__} is not a fitted model; call fit first")
    frame = as_frame(table)
    notes = {str(name): note for name, note in getattr(first, "notes_", {}).items()}
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two columns are named {twice!r}; rename one of them")
    frame = frame.set_axis(names, axis=1)
    fitted_on = [str(name) for name in getattr(first, "feature_names_in_", ())]
    used = [str(name) for name in getattr(first, "columns_", fitted_on or names)]
    by_position = not (fitted_on and hasattr(table, "columns"))
    if by_position and len(names) != getattr(first, "n_features_in_", len(names)):
        raise InputError(
            f"the table has {len(names)} columns, but the model was fitted on "
            f"{first.n_features_in_}; pass the same columns"
        )
    if by_position and fitted_on:
        frame = frame.set_axis(fitted_on, axis=1)
    elif by_position:
        frame = frame.set_axis(list(notes) or names, axis=1)
    else:
        frame = frame.rename(columns=dict(zip(match_names(used, names), used, strict=True)))
    inputs = frame[[name for name in fitted_on if name in frame]] if fitted_on else frame.to_numpy()
    if labels is None and len(frame):
        labels = _labels(model, estimator, inputs)
    preparation = tuple(steps[:-1])
    if isinstance(first, ColumnPicker):
        preparation, inputs = preparation[1:], first.transform(inputs)
    return Clustering(
        estimator,
        preparation,
        frame,
        inputs,
        used,
        notes,
        {role.name: role for role in getattr(first, "roles_", ())},
        group_rows([] if labels is None else labels, len(frame), sizes),
        tuple(steps),
    )


def _labels(model: Any, estimator: Any, inputs: Any) -> Any:
    own = getattr(estimator, "labels_", ())
    own = () if is_dask(own) else own
    if not hasattr(estimator, "predict"):
        return own
    predicted = model.predict(inputs)
    if hasattr(estimator, "inertia_") or len(own) != len(predicted):
        return predicted
    return own if np.mean(own == predicted) >= SAME_ROWS else predicted
