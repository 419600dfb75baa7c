"""From a model to a file that other programs can use."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from densemeans.errors import InputError
from densemeans.estimators.coercion import numbered_names
from densemeans.estimators.methods import METHODS
from densemeans.estimators.pipelines import ModelView
from densemeans.estimators.preparer import ColumnPicker
from densemeans.outputs import PathLike, atomic_write
from densemeans.storage.archive import load
from densemeans.tables.schema.frames import TypedBlock
from densemeans.tables.writing import write_table
from densemeans.workflows.files import check_files


@dataclass(frozen=True)
class Exported:
    """How many centres were written, and the cells that were escaped as formulas."""

    n_clusters: int
    escaped: int = 0


def export_model(model: Any, output: PathLike) -> Exported:
    """Write a model's centres in the table's own units, as ``densemeans export`` does.

    Parameters
    ----------
    model : estimator, Pipeline or path
        A fitted model, or its file.
    output : path
        Ends in .csv, .parquet or .npy; "-" is CSV on standard output.
    """
    ending = ".csv" if str(output) == "-" else Path(output).suffix.lower()
    if ending not in _WRITERS:
        raise InputError(f"cannot export to {output}; end its name in {', '.join(_WRITERS)}")
    saved = isinstance(model, str | os.PathLike)
    check_files([model] * saved, output)
    return _WRITERS[ending](ModelView.of(load(model) if saved else model), output)


def _as_table(model: ModelView, output: PathLike) -> Exported:
    frame = _centers(model)
    cells = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    written = write_table(output, [(TypedBlock(frame, cells), {"cluster": np.arange(len(frame))})])
    return Exported(written.rows, written.escaped)


def _as_array(model: ModelView, output: PathLike) -> Exported:
    frame = _centers(model)
    if _preparer(model) is None or _preparer(model).encoder_:
        centers = model.estimator.cluster_centers_
    elif words := [name for name, dtype in frame.dtypes.items() if dtype.kind != "f"]:
        raise InputError(
            f"column {words[0]!r} holds categories, and {output} can hold only numbers; "
            "export .csv or .parquet"
        )
    else:
        centers = frame.to_numpy()
    with atomic_write(output) as draft, draft.open("wb") as file:
        np.save(file, np.ascontiguousarray(centers))
    return Exported(len(centers))


def _centers(model: ModelView) -> pd.DataFrame:
    if not model.method.centers:
        able = ", ".join(name for name, method in METHODS.items() if method.centers)
        raise InputError(
            f"a model of {model.method.name} ({type(model.estimator).__name__}) has no centres to "
            f"export; fit one of {able}, as with -k N"
        )
    centers = model.estimator.cluster_centers_
    if preparer := _preparer(model):
        return preparer.inverse_transform(centers)
    return pd.DataFrame(centers, columns=model.used or numbered_names(centers.shape[1]))


def _preparer(model: ModelView) -> Any:
    """The step that has changed the table's units, if any."""
    if len(model.transformers) > (model.preparer is not None):
        raise InputError("only a model with no step but TablePreparer can be exported")
    return None if isinstance(model.preparer, ColumnPicker) else model.preparer


_WRITERS: dict[str, Callable[[ModelView, PathLike], Exported]] = {
    ".csv": _as_table,
    ".parquet": _as_table,
    ".npy": _as_array,
}
