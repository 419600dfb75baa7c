"""Summarising and preparing a Dask collection on its workers."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from densemeans.engine.cluster import join_chunks, row_chunks
from densemeans.tables.preparing import Step, prepare
from densemeans.tables.roles import match_names
from densemeans.tables.scaling import Floats
from densemeans.tables.summaries import Summary, merge, summarise

# Summaries are merged in groups of this size, so that only one reaches the driver.
_FAN_IN = 8


def summarise_partitions(X: Any, names: Sequence[str]) -> Summary:
    """The summary of a Dask DataFrame or array whose columns go by these names."""
    from dask import delayed

    parts = [delayed(_summarise)(chunk, pd.Index(names)) for chunk in row_chunks(X)]
    while len(parts) > 1:
        groups = (parts[at : at + _FAN_IN] for at in range(0, len(parts), _FAN_IN))
        parts = [delayed(reduce)(merge, group) for group in groups]
    return parts[0].compute()


def prepare_lazily(steps: Sequence[Step], X: Any, names: Sequence[str]) -> Any:
    """The prepared rows as a Dask array. A missing column is refused at once."""
    from dask import delayed

    match_names([step.role.name for step in steps if step.features], names)
    plan = delayed((tuple(steps), pd.Index(names)), traverse=False)
    pieces = [delayed(_prepare)(chunk, plan) for chunk in row_chunks(X)]
    lengths = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(pieces)
    return join_chunks(pieces, lengths, np.empty((0, sum(len(step.features) for step in steps))))


def _named(chunk: Any, names: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(chunk, copy=False).set_axis(names, axis=1)


def _summarise(chunk: Any, names: pd.Index) -> Summary:
    return summarise(_named(chunk, names)) if len(chunk) else Summary(0, {})


def _prepare(chunk: Any, plan: tuple[Sequence[Step], pd.Index]) -> Floats:
    return prepare(plan[0], _named(chunk, plan[1]))
