"""Writing the Python lines that repeat a clustering."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from densemeans.profiles.fitted import Clustering

# Longer arrays, such as many first centres, would bury the recipe; they are shown by name.
MAX_SPELLED_OUT = 400


def python_lines(
    clustering: Clustering, sources: list[str], read_options: Mapping[str, Any]
) -> str:
    """Give a script that fits the same model. Without a source, it starts from ``table``."""
    model = clustering.model
    steps, preparers = model.steps, model.transformers
    # Unlike `read_table`, it lets a word pass among the numbers of a column that is not used.
    lenient = bool(sources) and not read_options.keys().isdisjoint(["columns", "ignore", "vectors"])
    ours = [type(step).__module__.startswith("densemeans.") for step in steps]
    calls = [
        f"{'densemeans.' * own}{type(step).__name__}({_arguments(_changed_params(step))})"
        for step, own in zip(steps, ours, strict=True)
    ]
    lines = ["import densemeans"]
    lines += [
        f"from {type(step).__module__.split('._')[0]} import {type(step).__name__}"
        for step, own in zip(steps, ours, strict=True)
        if not own
    ]
    if lenient:
        lines.append("from densemeans.tables.reading import Table")
    if preparers:
        lines.append("from sklearn.pipeline import make_pipeline")
    lines.append("")
    if sources:
        paths = repr(sources[0] if len(sources) == 1 else sources)
        arguments = ", ".join(filter(None, [paths, _arguments(read_options)]))
        call = f"Table({arguments}).frame" if lenient else f"densemeans.read_table({arguments})"
        lines.append(f"table = {call}")
    lines.append(
        f"model = make_pipeline({', '.join(calls)})" if preparers else f"model = {calls[0]}"
    )
    columns = model.names or list(clustering.frame.columns)
    whole = model.preparer is not None and set(clustering.frame.columns) <= set(columns)
    whole = whole or columns == list(clustering.frame.columns)
    lines.append(f"labels = model.fit_predict(table{'' if whole else [list(map(str, columns))]})")
    lines.append('densemeans.report(model, table).save("report.html")')
    return "\n".join(lines)


def _changed_params(step: Any) -> dict[str, Any]:
    defaults = inspect.signature(type(step)).parameters
    return {
        name: value
        for name, value in step.get_params(deep=False).items()
        if repr(value) != repr(defaults[name].default)
    }


def _arguments(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_literal(name, value)}" for name, value in values.items())


def _literal(name: str, value: Any) -> str:
    if hasattr(value, "tolist"):
        return repr(value.tolist()) if np.size(value) <= MAX_SPELLED_OUT else name
    if callable(value) or isinstance(value, np.random.RandomState | np.random.Generator):
        return name
    return repr(value)
