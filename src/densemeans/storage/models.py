"""A fitted model as plain values, by the fields that each of its steps states, and back."""

import inspect
import os
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

import densemeans
from densemeans.engine.dask_runner import is_dask
from densemeans.engine.files import FileArray
from densemeans.errors import InputError
from densemeans.estimators.methods import METHODS
from densemeans.fields import Each, Field, Group, Keyed, Text, require
from densemeans.parameters import check_jobs

_PREPARERS = ("TablePreparer", "ColumnPicker")
# The only classes that a file can name.
_CLASSES = (*_PREPARERS, *(method.class_name for method in METHODS.values()))
_GENERATORS = (np.random.RandomState, np.random.Generator)
#: What scikit-learn's ``set_output`` leaves on a step.
OUTPUT = "_sklearn_output_config"
_BY_NAME = Keyed(Text(), Field())
_STEP: dict[str, Any] = {"class": Text(), "name": Text()}
_STEP |= dict.fromkeys(["params", "fields", "attributes"], _BY_NAME)
_MODEL = Group(
    dict, pipeline=Keyed(Text(), Field(), optional=True), steps=Each(Group(dict, **_STEP))
)


def dump_model(model: Any) -> dict[str, Any]:
    """The plain values of an estimator, or of a pipeline that ends in one."""
    if type(model) is not Pipeline:
        return {"pipeline": None, "steps": [_dump_step("", model)]}
    # A pipeline's `memory` names a folder of pickles, which a later fit would open.
    settings = {k: v for k, v in model.get_params(False).items() if k not in ("steps", "memory")}
    return {"pipeline": settings, "steps": [_dump_step(*step) for step in model.steps]}


def _dump_step(name: str, step: Any) -> dict[str, Any]:
    kind = type(step)
    if kind.__name__ not in _CLASSES or kind is not getattr(densemeans, kind.__name__):
        raise InputError(
            f"a model file cannot hold a {kind.__module__}.{kind.__qualname__}. It holds the "
            "estimators of densemeans, alone or in a pipeline after TablePreparer"
        )
    # Results for each row that live on a cluster or on disk are not part of the model.
    state = {k: v for k, v in vars(step).items() if not (is_dask(v) or isinstance(v, FileArray))}
    if "n_features_in_" not in state:
        raise InputError(f"its {kind.__name__} is not fitted; call fit first")
    fields = {key: field.dump(state.get(field.at or key)) for key, field in step._saved.items()}
    params = {key: _as_data(step, key, value) for key, value in step.get_params(False).items()}
    others = {key: value for key, value in state.items() if _is_users(key, step)}
    parts = {"params": params, "fields": fields, "attributes": others}
    return {"class": kind.__name__, "name": name, **parts}


def _is_users(key: str, step: Any) -> bool:
    """Whether an attribute is one that a user has added to a step."""
    own = key in step._saved or key in step.get_params(False) or key in dir(type(step))
    return key == OUTPUT or not (own or key.startswith("_"))


def _as_data(step: Any, key: str, param: Any) -> Any:
    """Replace a parameter that is code, which mattered only while fitting, by data."""
    if isinstance(param, pd.Index | pd.Series | range):
        return list(param)
    if isinstance(param, os.PathLike):
        return os.fspath(param)
    if key == "init" and callable(param):
        return step.initial_centers_
    if isinstance(param, _GENERATORS):
        return inspect.signature(type(step)).parameters[key].default
    return param


def load_model(saved: Any) -> Any:
    """The model of `dump_model`'s values. Raises ValueError unless it is whole."""
    saved = _MODEL.load(saved, "model", {})
    steps = [_load_step(step) for step in saved["steps"]]
    names = [type(step).__name__ for step in steps]
    require(steps and names[-1] not in _PREPARERS, "it", "does not end in a clustering estimator")
    require(set(names[:-1]) <= set(_PREPARERS), "only TablePreparer", "may precede its last step")
    for preparer, step in pairwise(steps):
        width = len(preparer.get_feature_names_out())
        require(width == step.n_features_in_, "a step", f"does not take the {width} columns given")
    if saved["pipeline"] is None:
        require(len(steps) == 1, "model.pipeline")
        return steps[0]
    named = [(step["name"], made) for step, made in zip(saved["steps"], steps, strict=True)]
    return Pipeline(named, memory=None, **saved["pipeline"])


def _load_step(saved: dict[str, Any]) -> Any:
    if (name := saved["class"]) not in _CLASSES:
        raise InputError(
            f"it holds a {name[:80]!r}, which this release does not know; "
            "if a later release saved it, upgrade densemeans"
        )
    step = getattr(densemeans, name)(**saved["params"])
    check_jobs(saved["params"].get("n_jobs"))
    for key, value in Group(dict, **step._saved).load(saved["fields"], name, {}).items():
        if value is not None:
            setattr(step, step._saved[key].at or key, value)
    for key, value in saved["attributes"].items():
        require(_is_users(key, step), f"{name}.{key}", "is not part of the model")
        setattr(step, key, value)
    step._check_saved()
    return step
