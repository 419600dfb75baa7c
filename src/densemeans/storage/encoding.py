"""Turning plain values into JSON and arrays, and back. docs/saved-models.md has the format."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from densemeans.errors import InputError

_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_PLAIN_KINDS = "biufUMm"


def encode(value: Any, arrays: dict[str, np.ndarray], where: str = "model") -> Any:
    """Give ``value`` as JSON values, adding its arrays to ``arrays`` under their file names."""

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays, where) for item in items]

    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        return {"type": "scalar", "dtype": value.dtype.name, "value": each([value.item()])[0]}
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return each(value)
    if type(value) in _COLLECTIONS.values():
        items = value if isinstance(value, tuple) else sorted(value, key=repr)
        return {"type": type(value).__name__, "items": each(items)}
    if isinstance(value, dict) and all(type(key) is str and key != "type" for key in value):
        return {key: encode(item, arrays, f"{where}.{key}") for key, item in value.items()}
    if isinstance(value, dict):
        return {"type": "dict", "keys": each(value), "values": each(value.values())}
    if isinstance(value, pd.DataFrame):
        columns = [column.to_numpy() for _, column in value.items()]
        return {"type": "frame", "names": each(value.columns), "columns": each(columns)}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"type": "objects", "shape": list(value.shape), "items": each(value.flat)}
    if isinstance(value, np.ndarray) and value.dtype.kind in _PLAIN_KINDS:
        name = f"arrays/{len(arrays)}.npy"
        arrays[name] = value
        return {"type": "array", "file": name, "shape": list(value.shape)}
    kind = f"{type(value).__module__}.{type(value).__qualname__}"
    raise InputError(f"a model file cannot hold the {kind} in {where}; set that to a plain value")


def decode(node: Any, read_array: Callable[[str], np.ndarray]) -> Any:
    """Rebuild what `encode` wrote. Anything else raises a built-in error."""

    def each(items: list[Any]) -> list[Any]:
        return [decode(item, read_array) for item in items]

    match node:
        case None | bool() | int() | float() | str():
            return node
        case list():
            return each(node)
        case {"type": "float", "value": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"type": "scalar", "dtype": str(dtype), "value": value} if (
            np.dtype(dtype).kind in "biuf"
        ):
            return np.dtype(dtype).type(decode(value, read_array))
        case {"type": str(kind), "items": list(items)} if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](each(items))
        case {"type": "dict", "keys": list(keys), "values": list(values)}:
            return dict(zip(each(keys), each(values), strict=True))
        case {"type": "frame", "names": list(names), "columns": list(columns)}:
            return pd.DataFrame(dict(zip(each(names), each(columns), strict=True)))
        case {"type": "objects", "shape": list(shape), "items": list(items)}:
            return np.fromiter(each(items), dtype=object, count=len(items)).reshape(shape)
        case {"type": "array", "file": str(file), "shape": list(shape)}:
            array = read_array(file)
            if list(array.shape) != shape or array.dtype.kind not in _PLAIN_KINDS:
                raise ValueError(f"{file} is not a plain array of shape {tuple(shape)}")
            return array.astype(array.dtype.newbyteorder("="), copy=False)
        case dict() if "type" not in node:
            return dict(zip(node, each(list(node.values())), strict=True))
    raise ValueError(f"unknown entry {str(node)[:80]}")
