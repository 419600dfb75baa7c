"""Checking single parts of a model: the fields of a record, and the shape of an array."""

import dataclasses
import math
from functools import cache
from numbers import Integral, Real
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

FLOATS = ("float32", "float64")
INTEGERS = ("int32", "int64")
_hints: Any = cache(get_type_hints)  # A wide table has thousands of records of a few classes.


def require(holds: Any, what: str) -> None:
    """Raise ValueError, naming the part in the plural, unless a condition holds."""
    if not holds:
        raise ValueError(f"its {what} are missing, or do not match the rest of it")


def check_array(
    what: str,
    array: Any,
    dtypes: tuple[str, ...],
    shape: tuple[int | None, ...],
    within: tuple[float, float] | None = (-math.inf, math.inf),
) -> None:
    """Require a type, a shape (``None`` is any length) and finite values ``within`` two bounds."""
    require(
        isinstance(array, np.ndarray)
        and array.dtype.name in dtypes
        and array.ndim == len(shape)
        and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        ),
        what,
    )
    if within and array.size:
        low, high = array.min(), array.max()
        require(np.isfinite([low, high]).all() and within[0] <= low and high <= within[1], what)


def check_type(what: str, value: Any, hint: Any) -> None:
    """Require a value of an annotated type, down through the fields of its records."""
    require(_is_a(value, hint), what)
    if dataclasses.is_dataclass(value):
        hints = _hints(type(value))
        for field in dataclasses.fields(value):
            if field.init:
                where = f"values of {type(value).__name__}.{field.name}"
                check_type(where, getattr(value, field.name), hints[field.name])


def _is_a(value: Any, hint: Any) -> bool:
    origin, options = get_origin(hint), get_args(hint)
    if origin is np.ndarray:
        return isinstance(value, np.ndarray)
    if origin in (Union, UnionType):
        return any(_is_a(value, option) for option in options)
    if origin in (tuple, list):
        return isinstance(value, origin) and all(_is_a(item, options[0]) for item in value)
    if hint is int:
        return (
            isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) < 2**63
        )
    if hint is float:
        return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    return isinstance(value, hint)
