"""The default fit on untuned inputs, from a file and on two Dask workers."""

import warnings
from functools import partial

import numpy as np

from benchmarks.dask_setup import two_workers
from benchmarks.harness import best_time, duration, print_header, print_row
from benchmarks.suites.shapes import SHAPES

_CHUNKS = 8
_PEER_CELLS, _PEER_CLUSTERS = 2_500_000, 30  # Beyond these, dask-ml takes minutes.


def on_workers(X):
    import dask.array as da
    from distributed import get_client

    parts = np.array_split(X, _CHUNKS)
    placed = zip(get_client().scatter(parts), parts, strict=True)
    return da.concatenate([da.from_delayed(future, part.shape, X.dtype) for future, part in placed])


def run(data):
    from dask_ml.cluster import KMeans as Peer

    from densemeans import KMeans
    from densemeans.engine.files import FileRows

    print_header("Input", "In memory", "From a file", "On Dask", "Same centres", "dask-ml")
    with two_workers(), warnings.catch_warnings(action="ignore"):
        for shape in SHAPES:
            X, k = shape.workload()
            sources, models = (X, FileRows([X]), on_workers(X)), [KMeans(k) for _ in range(3)]
            held, filed, spread = (
                best_time(partial(model.fit, rows))
                for model, rows in zip(models, sources, strict=True)
            )
            same = len({model.cluster_centers_.tobytes() for model in models}) == 1
            peer = "not run"
            if X.size <= _PEER_CELLS and k <= _PEER_CLUSTERS:
                seconds = best_time(partial(Peer(k, random_state=0).fit, sources[2]), turns=1)
                peer = f"{duration(seconds)} ({seconds / spread:.0f}×)"
            from_file = f"{duration(filed)} ({filed / held:.1f}×)"
            print_row(
                [shape, duration(held), from_file, duration(spread), "yes" if same else "no", peer]
            )
