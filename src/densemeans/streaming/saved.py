"""What the two streams save: all that is needed to judge a row, and to go on learning."""

from typing import Any

import numpy as np

from densemeans.engine.rows import Array
from densemeans.fields import (
    Booleans,
    Count,
    Doubles,
    Each,
    Field,
    Floats,
    Group,
    Longs,
    Number,
    Singles,
    require,
)
from densemeans.geometry.draws import Drawn
from densemeans.streaming.dbik import DensityStream, FarRows
from densemeans.streaming.ikmeans import SLOTS, CentreStream
from densemeans.streaming.isolation import Snapshot
from densemeans.streaming.metric import MixedMetric
from densemeans.streaming.micro_clusters import Arrivals, MicroClustering, MicroClusters, RowTally
from densemeans.streaming.review import FairSample
from densemeans.streaming.stream import Stream


def _values(rows: str | None, **options: Any) -> Field:
    return Doubles(rows, "features", finite=False, **options)


def _arrivals(rows: str, **options: Any) -> Group:
    def make(values: Array, **others: Array) -> Arrivals:
        require(not np.isinf(values).any() and (np.diff(others["numbers"]) > 0).all(), rows)
        return Arrivals(values, **others)

    return Group(
        make,
        values=_values(rows),
        weights=Doubles(rows, least=0),
        classes=Longs(rows, least=-1, below="classes"),
        numbers=Longs(rows, least=0, below="rows seen"),
        **options,
    )


def _tally(rows: str, least: float, at: str) -> Group:
    counts, votes = Doubles(rows, least=least), Doubles(rows, "classes")
    return Group(RowTally, at, counts=counts, first_seen=Longs(rows), votes=votes)


def _clustering(
    metric: MixedMetric, clusters: RowTally, micro_clusters: MicroClusters
) -> MicroClustering:
    require(len(micro_clusters) and (metric.scales[:, 2] > 0).all(), "stream.clustering")
    return MicroClustering(metric, micro_clusters, clusters)


def _require_whole(stream: Stream) -> None:
    clustering, categorical = stream.clustering, stream.categorical
    if stream.n_settled is None:
        require(len(stream.held or ()) == stream.seen, "stream.held")
    if clustering is None:
        require(stream.n_settled is None and stream.retired is None, "stream.clustering")
        return
    metric, others = clustering.metric, range((~categorical).sum(), len(categorical))
    ordered = np.array_equal(metric.order, categorical.argsort(kind="stable"))
    sized = (len(metric.scales), len(metric.familiar)) == (others.start, len(others))
    require(ordered and sized and set(metric.skipping) <= set(others), "stream.clustering.metric")
    retired = () if stream.retired is None else stream.retired
    require(len(retired) <= len(clustering.clusters), "stream.retired")


def _density_stream(**fields: Any) -> DensityStream:
    _require_whole(stream := DensityStream(**fields))
    if stream.clustering is not None:
        last = stream.snapshot
        require(last and last.seen <= stream.seen and last.masses.any(), "stream.snapshot")
    return stream


def _centre_stream(**fields: Any) -> CentreStream:
    _require_whole(stream := CentreStream(**fields))
    require(stream.clustering is None or stream.tracks is not None, "stream.tracks")
    return stream


_SHARED: dict[str, Any] = {
    "categorical": Booleans("features", finite=False),
    "sample_size": Count(1),
    "n_classes": Count(sizes="classes"),
    "seen": Count(sizes="rows seen"),
    "n_settled": Count(optional=True),
    "held": _arrivals("held rows", optional=True),
    "retired": _values(None, optional=True),
    "clustering": Group(
        _clustering,
        optional=True,
        metric=Group(
            MixedMetric,
            order=Longs("features"),
            scales=Doubles(None, 5),
            familiar=Each(Singles(None, optional=True)),
            skipping=Each(Count()),
        ),
        # Rows that move between clusters can leave a total a rounding error below 0.
        clusters=_tally("clusters", -np.inf, "clusters"),
        micro_clusters=Group(
            MicroClusters,
            "micros",
            values=_values("micro-clusters"),
            points=Singles("micro-clusters", "features"),
            clusters=Longs("micro-clusters", least=0, below="clusters"),
            tally=_tally("micro-clusters", 0, "tally"),
        ),
    ),
}
DENSITY_STREAM = Group(
    _density_stream,
    "_stream",
    **_SHARED,
    max_cells=Count(1),
    eps=Number(0),
    waiting=Group(
        FarRows,
        optional=True,
        rows=_arrivals("waiting rows"),
        distances=Floats("waiting rows", least=0),
        clusters=Longs("waiting rows", least=0, below="clusters"),
    ),
    snapshot=Group(
        Snapshot,
        optional=True,
        points=Singles("earlier micro-clusters", "features"),
        masses=Doubles("earlier micro-clusters", least=0),
        seen=Count(),
        flood_eps=Number(0),
    ),
    fair=Group(
        FairSample,
        optional=True,
        rows=Group(
            Drawn,
            priorities=Doubles("sampled rows", least=0),
            weights=Doubles("sampled rows", least=0),
            values=_values("sampled rows"),
        ),
        reviewed=Count(),
        means=Doubles("features"),
    ),
)
CENTRE_STREAM = Group(
    _centre_stream,
    "_stream",
    **_SHARED,
    n_clusters=Count(1),
    threshold=Number(0),
    tracks=Doubles("micro-clusters", "features", 2, SLOTS, optional=True),
)
