"""From a summary to a plan for each column, and from a block of rows to a matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from densemeans.errors import InputError
from densemeans.tables.roles import Role, categories, column_roles, distribution, match_names
from densemeans.tables.scaling import Floats, Scaling, choose_scalings
from densemeans.tables.summaries import Numbers, Summary, Texts, as_numbers, as_spellings
from densemeans.tables.threads import each
from densemeans.tables.words import fold

SCALES = ("auto", "none", "standard", "minmax")
# Rows in different categories then lie 1 apart, like rows one standard deviation apart.
CATEGORY_WEIGHT = 0.5**0.5
# Rarer or further categories are pooled: each would add a coordinate that is nearly always 0.
RARE_SHARE = 0.01
MAX_LEVELS = 40
OTHER = "(other)"
# Rows and columns filled at a time, so that the transposition stays in the cache.
_STRIDE, _RUN = 10_000, 32
# 16 MB. Categories can make a block of text a hundred times as large.
_PIECE_CELLS = 2**21


@dataclass(frozen=True)
class Step:
    """How one column is prepared: by a ``scaling`` if a number, into ``levels`` if a category."""

    role: Role
    note: str
    scaling: Scaling | None = None
    levels: tuple[str, ...] = ()
    pooled: bool = False

    @property
    def labels(self) -> tuple[str, ...]:
        """The category that each of a categorical column's coordinates stands for."""
        return (*self.levels, OTHER) if self.pooled else self.levels

    @property
    def features(self) -> list[str]:
        """The names of the coordinates that the column becomes."""
        name = self.role.name
        return [name] if self.scaling else [f"{name}={label}" for label in self.labels]


def plan_steps(
    summary: Summary,
    scale: str = "auto",
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
) -> tuple[Step, ...]:
    """Decide how each column of the summarised table is prepared."""
    if scale not in SCALES:
        raise InputError(f"scale must be one of {', '.join(SCALES)}, not {scale!r}")
    if not summary.rows:
        raise InputError("the table has no rows; give it at least one")
    roles = column_roles(summary, columns, ignore)
    numbers = {
        role.name: distribution(column, role.missing_codes)
        for role in roles
        if role.kind == "number" and isinstance(column := summary.columns[role.name], Numbers)
    }
    scalings = choose_scalings(numbers, scale)
    steps = []
    for role in roles:
        column = summary.columns[role.name]
        if role.kind == "number":
            missing = summary.rows - int(numbers[role.name][1].sum())
            steps.append(_number_step(role, scalings[role.name], missing))
        elif role.kind == "category" and isinstance(column, Texts):
            steps.append(_category_step(role, categories(column.counts or {}), summary.rows))
        else:
            steps.append(Step(role, f"left out: {role.reason}"))
    return tuple(steps)


def prepare(steps: Sequence[Step], block: pd.DataFrame, out: Floats | None = None) -> Floats:
    """Turn a block of rows into a C-contiguous matrix, finding the columns by name."""
    used = [step for step in steps if step.features]
    names = match_names([step.role.name for step in used], list(block.columns))
    sources: list[NDArray] = [
        measured(step.role, block[name]) if step.scaling else _places(step, block[name])
        for step, name in zip(used, names, strict=True)
    ]
    starts = np.cumsum([0, *(len(step.features) for step in used)]).tolist()
    matrix = np.empty((len(block), starts[-1])) if out is None else out

    def fill(first: int) -> None:
        part = slice(first, first + _STRIDE)
        for run in _runs(used):
            out = matrix[part, starts[run[0]] : starts[run[-1] + 1]]
            if used[run[0]].scaling:
                columns = np.empty(out.shape[::-1])
                for at, column in zip(run, columns, strict=True):
                    cast("Scaling", used[at].scaling).apply(sources[at][part], column)
                out[:] = columns.T
            else:
                # A row of weights for each category, and a last one of zeros for place -1.
                out[:] = (np.eye(out.shape[1] + 1, out.shape[1]) * CATEGORY_WEIGHT)[
                    sources[run[0]][part]
                ]

    each(fill, range(0, len(block), _STRIDE), len(block))
    return matrix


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
    """Return the columns in use, unscaled, with NaN for missing-value codes."""
    roles = [step.role for step in steps if step.features]
    names = match_names([role.name for role in roles], list(block.columns))
    columns = {
        role.name: measured(role, block[name]) if role.kind == "number" else block[name]
        for role, name in zip(roles, names, strict=True)
    }
    return pd.DataFrame(columns, index=block.index, copy=False)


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
        if step.scaling:
            columns[step.role.name] = step.scaling.undo(part[:, 0])
        elif step.labels:
            places = np.where(part.max(axis=1) > 1e-9, part.argmax(axis=1), -1)
            columns[step.role.name] = np.array([*step.labels, None], dtype=object)[places]
    return pd.DataFrame(columns)


def measured(role: Role, column: pd.Series) -> Floats:
    """Return a column of numbers with NaN for empty cells and for its missing-value codes."""
    values = as_numbers(column)
    if role.missing_codes:
        return np.where(np.isin(values, role.missing_codes), np.nan, values)
    return values


def _places(step: Step, column: pd.Series) -> NDArray:
    """Return each row's coordinate, or -1, which is equally far from every category."""
    known = {"": -1} | {fold(level): place for place, level in enumerate(step.levels)}
    unseen = len(step.levels) if step.pooled else -1
    places, spellings = as_spellings(column)
    return np.array([*(known.get(fold(text), unseen) for text in spellings), -1], np.int8)[places]


def _number_step(role: Role, scaling: Scaling, missing: int) -> Step:
    note = scaling.phrase
    if role.missing_codes:
        note += f"; {' and '.join(f'{code:.10g}' for code in role.missing_codes)} read as missing"
    if missing:
        note += f"; {missing:,} missing filled with the median, {scaling.fill:.6g}"
    return Step(role, note, scaling)


def _category_step(role: Role, counts: dict[str, int], rows: int) -> Step:
    filled = sum(counts.values())
    levels = [label for label, count in counts.items() if count >= RARE_SHARE * filled]
    if len(levels) < 2 or len(levels) == len(counts) - 1:
        levels = list(counts)
    rare = len(counts) - len(levels[:MAX_LEVELS])
    note = f"{len(counts):,} categories"
    if rare:
        note += f"; the {rare:,} rarest pooled"
    if filled < rows:
        note += f"; {rows - filled:,} missing count as none of them"
    return Step(role, note, levels=tuple(levels[:MAX_LEVELS]), pooled=bool(rare))
