"""Turning a model into JSON and plain arrays, and back. docs/saved-models.md has the format."""

import dataclasses
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from densemeans.engine.dask_runner import is_dask
from densemeans.engine.files import FileArray
from densemeans.errors import InputError
from densemeans.storage.classes import ADDED_LATER, CLASSES, class_named, name_of

_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_GENERATORS = (np.random.RandomState, np.random.Generator)
_PLAIN_KINDS = "biufUMm"
# What scikit-learn's `set_fit_request` and its like leave on an estimator. It only steers a fit.
_WIRING = ("_metadata_request",)


def encode(value: Any, arrays: dict[str, np.ndarray], where: str = "the model") -> Any:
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
    return _encode_object(value, arrays, where)


def _encode_object(value: Any, arrays: dict[str, np.ndarray], where: str) -> dict[str, Any]:
    name = name_of(type(value))
    if name is None:
        raise InputError(
            f"cannot save {where}: a model file cannot hold a "
            f"{type(value).__module__}.{type(value).__qualname__}. It holds the estimators of "
            "densemeans, alone or in a pipeline after TablePreparer"
        )

    def members(values: dict[str, Any]) -> dict[str, Any]:
        return {key: encode(item, arrays, f"{name}.{key}") for key, item in values.items()}

    if dataclasses.is_dataclass(value):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        return {"type": "record", "class": name, "fields": members(fields)}
    params = value.get_params(deep=False)
    # Per-row results that live on a cluster or on disk are not part of the model.
    state = {
        key: item
        for key, item in vars(value).items()
        if key not in (*params, *_WIRING) and not is_dask(item) and not isinstance(item, FileArray)
    }
    return {
        "type": "estimator",
        "class": name,
        "params": members({key: _as_data(value, key, item) for key, item in params.items()}),
        "state": members(state),
    }


def _as_data(estimator: Any, key: str, param: Any) -> Any:
    """Replace a parameter that is code, which mattered only while fitting, by data."""
    if isinstance(param, pd.Index | pd.Series | range):
        return list(param)
    if not (callable(param) or isinstance(param, _GENERATORS)):
        return param
    if key == "init" and hasattr(estimator, "initial_centers_"):
        return estimator.initial_centers_
    if key == "init" or isinstance(param, _GENERATORS):
        return inspect.signature(type(estimator)).parameters[key].default
    return param


def decode(node: Any, read_array: Callable[[str], np.ndarray]) -> Any:
    """Rebuild what `encode` wrote. Anything else raises a built-in error or InputError."""

    def each(items: list[Any]) -> list[Any]:
        return [decode(item, read_array) for item in items]

    def members(values: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(values, each(list(values.values())), strict=True))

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
        case {"class": str(name)} if name not in CLASSES:
            raise InputError(
                f"it holds a {name[:80]!r}, which this release does not know; "
                "if a later release saved it, upgrade densemeans"
            )
        case {"type": "record", "class": str(name), "fields": dict(fields)} if (
            dataclasses.is_dataclass(record := class_named(name))
        ):
            _require_all(name, [f.name for f in dataclasses.fields(record) if f.init], fields)
            return record(**members(fields))
        case {
            "type": "estimator",
            "class": str(name),
            "params": dict(params),
            "state": dict(state),
        }:
            return _estimator(class_named(name), members(params), members(state))
    raise ValueError(f"unknown entry {str(node)[:80]}")


def _require_all(name: str, wanted: list[str], given: dict[str, Any]) -> None:
    """A default in place of a lost value would quietly change predictions."""
    for key in wanted:
        if key not in given and f"{name}.{key}" not in ADDED_LATER:
            raise ValueError(f"its {name} has no {key!r}")


def _estimator(kind: type, params: dict[str, Any], state: dict[str, Any]) -> Any:
    # Of the parameters, prediction reads only this one.
    if "metric" in inspect.signature(kind).parameters:
        _require_all(kind.__name__, ["metric"], params)
    # A pipeline's `memory` names a folder of pickles, which a later fit would open.
    params.pop("memory", None)
    estimator = kind(**params)
    for key in state:
        if key in params or hasattr(kind, key):
            raise ValueError(f"{key!r} is not part of a fitted {kind.__name__}")
    vars(estimator).update(state)
    return estimator
