"""Applying the steps: from a block of typed rows to a matrix, and back."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from densemeans.engine.filled import filled_rows
from densemeans.errors import InputError
from densemeans.tables.cells.threads import each
from densemeans.tables.cells.units import same_unit
from densemeans.tables.cells.words import fold, fold_name
from densemeans.tables.preparing.filling import Filler
from densemeans.tables.preparing.scaling import Floats, Scaling
from densemeans.tables.preparing.steps import Step, encoder_of
from densemeans.tables.schema.frames import as_numbers, as_spellings, units_of
from densemeans.tables.schema.names import match_names
from densemeans.tables.schema.roles import PAIR, Role
from densemeans.tables.schema.vectors import vector_column

_UNSEEN, _MISSING = -2, -1
# Rows and columns filled at a time, so that the transposition stays in the cache.
_STRIDE, _RUN = 10_000, 32
# 16 MB. Categories can make a block of text a hundred times as large.
_PIECE_CELLS = 2**21

Shares = NDArray[np.float32]


def prepare(steps: Sequence[Step], filler: Filler | None, block: pd.DataFrame) -> Floats:
    """Turn a block of rows into a matrix without NaN. Models of version 0.2 have no filler."""
    matrix, known = coordinates(steps, block)
    if encoder_of(steps):
        return filled_rows(matrix, known)
    if filler is None:
        return np.nan_to_num(matrix, copy=False, posinf=np.inf, neginf=-np.inf)
    return filled(filler, matrix, known)


def filled(filler: Filler, matrix: Floats, known: Shares) -> Floats:
    """Fill the missing values in `coordinates`, in place, and note them on the result."""
    filler.fill(matrix, np.flatnonzero(known < 1))
    return filled_rows(matrix, known)


def coordinates(
    steps: Sequence[Step], block: pd.DataFrame, out: Floats | None = None
) -> tuple[Floats, Shares]:
    """A C-contiguous matrix with NaN for missing values, and each row's share of known columns.

    The columns are found by name. A vector is known whole, or else is zeros.
    """
    if encoder := encoder_of(steps):
        vectors = np.empty((len(block), encoder.width), encoder.dtype) if out is None else out
        roles = [step.role for step in steps if step.role.kind != "left out"]
        return vectors, encoder.encode(_columns(roles, block), vectors)
    used = [step for step in steps if step.features]
    given = _columns([step.role for step in used], block)
    sources: list[NDArray] = [
        measured(step.role, column) if step.scaling else _places(step, column)
        for step, column in zip(used, given, strict=True)
    ]
    n_missing = np.zeros(len(block), np.int32)
    starts = np.cumsum([0, *(len(step.features) for step in used)]).tolist()
    matrix = np.empty((len(block), starts[-1])) if out is None else out

    def fill(first: int) -> None:
        part = slice(first, first + _STRIDE)
        for run in _runs(used):
            out = matrix[part, starts[run[0]] : starts[run[-1] + 1]]
            if used[run[0]].scaling:
                columns = np.empty(out.shape[::-1])
                for at, column in zip(run, columns, strict=True):
                    cast(Scaling, used[at].scaling).apply(sources[at][part], column)
                if (missing := np.isnan(columns)).any():
                    columns[missing] = np.nan  # One pattern of bits, since samples go by them.
                    n_missing[part] += missing.sum(axis=0)
                out[:] = columns.T
            else:
                # A row of weights for each category, then those for the places -2 and -1.
                rows = np.eye(out.shape[1] + 2, out.shape[1]) * used[run[0]].weight
                rows[_MISSING] = np.nan
                out[:] = rows[places := sources[run[0]][part]]
                n_missing[part] += places == _MISSING

    each(fill, range(0, len(block), _STRIDE), len(block))
    ticks = [at for at, step in enumerate(used) if "" in step.role.words]
    if ticks and len(ticks) < len(used):
        unanswered = n_missing == len(used) - len(ticks)
        n_missing[_are_empty(unanswered, [sources[at] for at in ticks])] = len(used)
    return matrix, (1 - n_missing / len(used)).astype(np.float32)


def _are_empty(unanswered: NDArray[np.bool_], ticks: Sequence[Floats]) -> NDArray[np.bool_]:
    """An empty box says no only in a row that says something else."""
    return unanswered & ~np.any([np.nan_to_num(tick) for tick in ticks], axis=0)


def _columns(roles: Sequence[Role], block: pd.DataFrame) -> list[pd.Series]:
    """The block's column for each role, if its numbers are in the role's unit."""
    names, units = match_names([role.name for role in roles], list(block.columns)), units_of(block)
    units = {fold_name(name): unit for name, unit in units.items()}
    for role in (role for role in roles if role.unit):
        if not same_unit(role.unit, unit := units.get(fold_name(role.name), role.unit)):
            raise InputError(
                f"column {role.name!r} is in {unit}, and the model was fitted on numbers in "
                f"{role.unit}; convert the column in the file"
            )
    return [block[name] for name in names]


def _runs(steps: Sequence[Step]) -> Iterator[list[int]]:
    """Yield the places of a few neighbouring columns of numbers, or that of one category."""
    for numeric, run in groupby(range(len(steps)), lambda at: steps[at].scaling is not None):
        places, size = list(run), _RUN if numeric else 1
        yield from (places[start : start + size] for start in range(0, len(places), size))


def pieces(block: pd.DataFrame, width: int) -> Iterator[pd.DataFrame]:
    """Cut a block so that each piece is still small once it has ``width`` coordinates."""
    step = max(_PIECE_CELLS // width, 1)
    return (block.iloc[start : start + step] for start in range(0, len(block), step))


def pick(steps: Sequence[Step], block: pd.DataFrame) -> pd.DataFrame:
    """Return the columns in use, unscaled: ordered answers as ranks, and NaN for missing codes."""
    roles = [step.role for step in steps if step.features]
    columns = {
        role.name: picked(role, column)
        for role, column in zip(roles, _columns(roles, block), strict=True)
    }
    table = pd.DataFrame(columns, index=block.index, copy=False)
    ticks = [role.name for role in roles if "" in role.words]
    if ticks and len(ticks) < len(roles):
        unanswered = table.drop(columns=ticks).isna().all(axis=1).to_numpy()
        empty = _are_empty(unanswered, [columns[name].to_numpy() for name in ticks])
        table = table.assign(**{name: table[name].mask(empty) for name in ticks})
    return table


def picked(role: Role, column: pd.Series) -> pd.Series:
    """A column as a method of mixed tables takes it. A pair stays categories: a third is news."""
    if role.kind == "number" or role.is_ordered:
        return pd.Series(measured(role, column), column.index, name=role.name, copy=False)
    column = _without_codes(role, column)
    return column.astype("category") if column.dtype.kind in "iuf" else column


def restore(steps: Sequence[Step], matrix: Floats) -> pd.DataFrame:
    """Return prepared rows or centres in the original units, with the likeliest categories."""
    width = sum(len(step.features) for step in steps)
    if matrix.ndim != 2 or matrix.shape[1] != width:
        raise InputError(f"expected a matrix of {width} prepared columns, not {matrix.shape}")
    columns: dict[str, NDArray] = {}
    start = 0
    for step in steps:
        part = matrix[:, start : start + len(step.features)]
        start += part.shape[1]
        if step.encoder:
            columns[step.role.name] = vector_column(part.astype(step.encoder.dtype))
        elif step.scaling:
            values = step.scaling.undo(part[:, 0])
            role = step.role
            columns[role.name] = nearest_words(role, values) if role.ranks else values
        elif step.labels:
            places = np.where(part.max(axis=1) > 1e-9, part.argmax(axis=1), -1)
            columns[step.role.name] = np.array([*step.labels, None], dtype=object)[places]
    return pd.DataFrame(columns)


def nearest_words(role: Role, ranks: Floats) -> NDArray[np.object_]:
    """The word whose rank is nearest to each of these, or None for NaN."""
    labels = role.labels
    places = abs(ranks[:, None] - list(labels)).argmin(axis=1)
    return np.array([*labels.values(), None], dtype=object)[np.where(np.isnan(ranks), -1, places)]


def measured(role: Role, column: pd.Series) -> Floats:
    """Return a column's numbers or ranks, with NaN for empty cells and missing-value codes."""
    if role.ranks:
        places, spellings = as_spellings(_without_codes(role, column))
        # A third value beside two is as far from one as from the other.
        return role.ranks_of([*spellings, ""], 0.5 if role.reason == PAIR else np.nan)[places]
    values = as_numbers(column)
    if role.missing_codes:
        return np.where(np.isin(values, role.missing_codes), np.nan, values)
    return values


def _without_codes(role: Role, column: pd.Series) -> pd.Series:
    return column.mask(column.isin(role.missing_codes)) if role.missing_codes else column


def _places(step: Step, column: pd.Series) -> NDArray:
    """Each row's coordinate, `_MISSING`, or `_UNSEEN`, which is as far from every category."""
    known = {"": _MISSING} | {fold(level): place for place, level in enumerate(step.levels)}
    unseen = len(step.levels) if step.pooled else _UNSEEN
    places, spellings = as_spellings(_without_codes(step.role, column))
    return np.array([*(known.get(fold(t), unseen) for t in spellings), _MISSING], np.int8)[places]
