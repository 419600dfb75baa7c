"""The codes and words that a user declares to mean "no value"."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from densemeans.tables.cells.blocks import Cells
from densemeans.tables.cells.words import fold


class Missing(NamedTuple):
    """Those that are numbers, and all of them as folded words."""

    codes: tuple[float, ...] = ()
    words: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: Any) -> "Missing":
        """From None, one value or several.

        >>> Missing.of([98, "99", "No answer"])
        Missing(codes=(98.0, 99.0), words=('98', '99', 'no answer'))
        """
        several = isinstance(given, Iterable) and not isinstance(given, str)
        words = [fold(str(v)) for v in (given if several else [] if given is None else [given])]
        codes = []
        for word in words:
            with suppress(ValueError):
                codes.append(float(word))
        codes = list(filter(math.isfinite, codes))
        return cls(tuple(codes), tuple(dict.fromkeys([*(f"{c:.15g}" for c in codes), *words])))


def without_missing(frame: pd.DataFrame, missing: Missing) -> pd.DataFrame:
    """A table in which the declared values are missing."""
    if not missing.words:
        return frame
    cleaned = frame.copy(deep=False)
    for name, column in frame.items():
        if column.dtype.kind in "iuf":
            if (declared := column.isin(missing.codes)).any():
                cleaned[name] = column.mask(declared)
        elif column.dtype.kind in "OU":
            with suppress(TypeError, NotImplementedError):  # lists or dicts in the cells
                cleaned[name] = _without_words(column, missing)
    return cleaned


def _without_words(column: pd.Series, missing: Missing) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        declared = [value for value in column.cat.categories if fold(str(value)) in missing.words]
        return column.cat.remove_categories(declared)
    declared = [value for value in column.dropna().unique() if fold(str(value)) in missing.words]
    return column.mask(column.isin(declared)).infer_objects() if declared else column


def blanked(cells: Cells, missing: Missing) -> Cells:
    """Cells in which the declared words are empty, so that they stop no column being numbers."""
    if not missing.words:
        return cells
    columns, words = cells.table.columns, pa.array(missing.words)
    for place, column in enumerate(columns):
        if pa.types.is_string(column.type):
            declared = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(column)), words)
            columns[place] = pc.if_else(declared, "", column)
    return replace(cells, table=pa.table(columns, cells.table.column_names))
