"""How `KMeans` saves what `partial_fit` keeps of a stream."""

from typing import Any

import numpy as np

from densemeans.engine.rows import Array
from densemeans.fields import (
    POSITIVE,
    Count,
    Doubles,
    Each,
    Floats,
    Group,
    Integers,
    Number,
    require,
)
from densemeans.kmeans.online.micro import Labelled
from densemeans.kmeans.online.summary import Summary


def _labelled(values: Array, weights: Array, labels: Array) -> Labelled:
    require(0 < len(values) == len(weights) == len(labels), "KMeans.summary")
    return Labelled(values, weights, labels.astype(np.int32))


def _summary(means: Array, **fields: Any) -> Summary:
    summary = Summary(means=np.ascontiguousarray(means), **fields)
    whole = len(np.unique(summary.micro.labels)) == len(means) <= summary.n_wanted
    require(whole, "KMeans.summary")
    return summary


_LABELLED = Group(
    _labelled,
    values=Floats(None, "features"),
    weights=Doubles(None, least=POSITIVE),
    labels=Integers(None, least=0, below="clusters"),
)
SUMMARY = Group(
    _summary,
    at="_summary",
    optional=True,
    n_wanted=Count(1),
    means=Doubles("clusters", "features"),
    weights=Doubles("clusters", least=POSITIVE),
    micro=_LABELLED,
    waiting=Each(_LABELLED),
    largest=Number(0),
    spread=Number(0),
    reviewed_weight=Number(0),
    reviewed_spread=Number(0),
)
