"""What a stream tells its watcher as it goes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from densemeans.errors import InputError

# A new cluster is shown by the columns in which it differs most, at most this many.
_TELLING = 6


@dataclass(frozen=True)
class ColumnsChosen:
    """A new model uses these columns. ``left_out`` has the reason for each that was passed over."""

    used: list[str]
    left_out: dict[str, str]


@dataclass(frozen=True)
class NewCluster:
    """A cluster has appeared, first in this row from 0, with these telling values."""

    cluster: int
    first_seen: int
    traits: dict[str, Any]


@dataclass(frozen=True)
class MalformedRows:
    """Rows were written without a cluster. Each fault names its line."""

    faults: list[InputError]


@dataclass(frozen=True)
class Resumed:
    """An input is taken up after this line."""

    name: str
    line: int


@dataclass(frozen=True)
class UnfinishedRow:
    """An input's last row has no end yet, and waits for one."""

    name: str


@dataclass(frozen=True)
class NewFile:
    """The file that had this name was not found, and may have had more rows."""

    name: str


Event = ColumnsChosen | NewCluster | MalformedRows | Resumed | UnfinishedRow | NewFile
Watcher = Callable[[Event], object]


def new_cluster(table: pd.DataFrame, cluster: int) -> NewCluster:
    """The event for a cluster, from the table that a model's ``describe`` gives."""
    return NewCluster(cluster, int(table.first_seen[cluster]), _traits(table, cluster))


def _traits(table: pd.DataFrame, cluster: int) -> dict[str, Any]:
    """The cluster's typical values in the columns where the largest cluster's differ most."""
    values = table.iloc[:, 2:]
    own, usual = values.loc[cluster], values.loc[table["size"].drop(cluster).idxmax()]
    numbers = values.select_dtypes("number")
    spans = (numbers.max() - numbers.min()).replace(0, 1)
    offsets = (own[spans.index] - usual[spans.index]).abs().astype(float) / spans
    offsets = offsets.reindex(values.columns).fillna((own != usual) * 2.0)
    telling = offsets.sort_values(ascending=False, kind="stable").index[:_TELLING]
    return {name: float(own[name]) if name in numbers else own[name] for name in telling}
