"""Blocks of typed rows as DataFrames: joining them, and taking a column's values.

A column's unit, and whether it was an index, travel in the frame's ``attrs``, which pandas keeps
through selecting and copying.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.types import union_categoricals

from densemeans.errors import InputError
from densemeans.tables.cells.threads import each
from densemeans.tables.cells.units import same_unit
from densemeans.tables.cells.words import fold

_KEY = "densemeans"


@dataclass(frozen=True)
class TypedBlock:
    """Some rows twice over: typed in ``frame``, and as written in ``cells``.

    ``decimals`` has the decimal mark of each column of text that is read as numbers.
    """

    frame: pd.DataFrame
    cells: pa.Table
    decimals: Mapping[str, str] = field(default_factory=dict)


def annotate(frame: pd.DataFrame, units: Mapping[str, str], index: Sequence[str]) -> pd.DataFrame:
    """Note these on the frame: as one string, since pandas copies ``attrs`` at every step."""
    frame.attrs = {_KEY: json.dumps([units, index])} if units or index else {}
    return frame


def units_of(frame: pd.DataFrame) -> dict[str, str]:
    """The unit or currency that each column's numbers were written with, if any."""
    return json.loads(frame.attrs[_KEY])[0] if _KEY in frame.attrs else {}


def index_of(frame: pd.DataFrame) -> tuple[str, ...]:
    """The columns that were the index of the frame that the file was saved from."""
    return tuple(json.loads(frame.attrs[_KEY])[1]) if _KEY in frame.attrs else ()


def joined_units(first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, str]:
    """The units of two parts of a table, which must agree."""
    for name in sorted(first.keys() & second.keys()):
        if not same_unit(first[name], second[name]):
            raise InputError(
                f"column {name!r} has numbers in {first[name]} and in {second[name]}; "
                "convert them to one unit"
            )
    return {**second, **first}


def join_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack typed blocks, giving each category one spelling throughout."""
    if len(frames) == 1:
        return frames[0].reset_index(drop=True)
    stacks = list(zip(*([column for _, column in frame.items()] for frame in frames), strict=True))
    columns = each(_join_column, stacks, sum(map(len, frames)))
    joined = pd.DataFrame(dict(zip(frames[0].columns, columns, strict=True)), copy=False)
    return annotate(joined, reduce(joined_units, map(units_of, frames)), index_of(frames[0]))


def _join_column(parts: Sequence[pd.Series]) -> np.ndarray | pd.Categorical | pd.Series:
    if all(part.dtype == np.float64 for part in parts):
        return np.concatenate([part.to_numpy() for part in parts])
    if not all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        return pd.concat(parts, ignore_index=True)
    joined = union_categoricals(parts, ignore_order=True)
    orders = [tuple(part.cat.categories) if part.cat.ordered else () for part in parts]
    if order := reduce(joined_order, orders):
        return joined.set_categories(order, ordered=True)
    keys = [fold(label) for label in joined.categories]
    labels = dict(zip(keys[::-1], joined.categories[::-1], strict=True))
    places = {key: place for place, key in enumerate(sorted(labels))}
    codes = np.array([*(places[key] for key in keys), -1])[joined.codes]
    return pd.Categorical.from_codes(codes, [labels[key] for key in places])


def joined_order(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """The one order of categories that holds both, or none."""
    short, long = sorted([first, second], key=len)
    return long if short and short == tuple(label for label in long if label in short) else ()


def as_numbers(column: pd.Series) -> NDArray[np.float64]:
    """Return a column as floats, with NaN where a value is missing."""
    if column.dtype == np.float64:
        values = column.to_numpy()
    else:
        if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "O":
            cells = column.to_numpy(object, na_value=None)
            column = pd.Series(cells, column.index, name=column.name)
        try:
            numbers = pd.to_numeric(column, errors="coerce")
            values = numbers.to_numpy(dtype=np.float64, na_value=np.nan)
        except OverflowError:
            raise InputError(
                f"column {column.name!r} holds a number past 1e308; correct it"
            ) from None
        _refuse(column, np.isnan(values) & column.notna().to_numpy())
    _refuse(column, np.isinf(values))
    return values


def as_spellings(column: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Return each row's place, or -1 if it is missing, in a list of the column's values as text."""
    try:
        places, values = pd.factorize(column)
    except (TypeError, NotImplementedError):  # lists or dicts in the cells
        cells = zip(column.tolist(), column.isna(), strict=True)
        places, values = pd.factorize(
            pd.Series([None if absent else str(c) for c, absent in cells])
        )
    # One missing cell turns a column of whole numbers into floats; 3.0 is still category 3.
    return places, [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values]


def _refuse(column: pd.Series, bad: NDArray[np.bool_]) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"column {column.name!r} holds {str(column.iloc[row])!r} in row {column.index[row]}, "
            "which is not a finite number; correct it or leave the cell empty"
        )
