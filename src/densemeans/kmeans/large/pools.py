"""Pools of centres, within which near centres are sought once there are too many for all pairs."""

from collections.abc import Iterator

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array, frozen
from densemeans.geometry.codes import Quantizer
from densemeans.geometry.quantized_filter import screen_tile, tile_room
from densemeans.kmeans.large.clusters import tally_of
from densemeans.kmeans.large.levels import as_one, nearest_in_groups
from densemeans.kmeans.large.offers import group_rows
from densemeans.kmeans.large.points import Points

POOL_SIZE = 4096
# Centres that share a pool: on average, and at most. So many rounds of Lloyd's loop gather them.
_USUAL_BAND, _LONGEST_BAND, _ROUNDS = 128, 256, 3


def find_bands(centers: Points, n_jobs: int | None) -> list[Array]:
    """Small sets of centres that lie near each other, given the centres in random order."""
    count = len(centers.weights) // _USUAL_BAND
    means, everyone = centers.values[:count].astype(np.float64), as_one(centers)
    for _ in range(_ROUNDS):
        labels, _ = nearest_in_groups(centers, everyone, np.array([count]), means, n_jobs)
        means = tally_of(centers.values, centers.weights, labels, count, n_jobs).means
    order, bounds = group_rows(labels, count)
    parts = (part for part in np.split(order, bounds[1:-1]) if len(part))
    return [band for part in parts for band in np.array_split(part, -(-len(part) // _LONGEST_BAND))]


def pools_around(bands: list[Array], centers: Points, codes: Array) -> Iterator[Array]:
    """For up to a tile of bands: each one's own centres, and then those nearest to its mean."""
    means = np.array([centers.values[band].mean(axis=0, dtype=np.float64) for band in bands])
    picks = np.arange(len(bands), dtype=np.int32)
    table = _squares(frozen(means), picks, codes, len(centers.weights), centers.quantizer)
    for band, line in zip(bands, table.T, strict=False):
        squares = line[: len(centers.weights)].copy()  # Bits, ordered as their floats are.
        squares[band] = np.iinfo(np.int32).max
        count = POOL_SIZE - len(band)
        near = np.flatnonzero(squares <= np.partition(squares, count)[count])
        yield np.concatenate([band, near[:count]], dtype=np.int32)


@kernel
def _squares(rows: Array, picks: Array, codes: Array, count: int, quantizer: Quantizer) -> Array:
    room = tile_room(rows, count, quantizer)
    screen_tile(rows, picks, np.int64(0), codes, quantizer, room)
    return room[2]
