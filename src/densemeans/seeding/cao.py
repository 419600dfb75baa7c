"""Cao's seeding (Cao, Liang and Jiang 2009): cohesive, loosely coupled rows."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import lowest_bit
from densemeans.engine.rows import Array
from densemeans.geometry.codes import TILE
from densemeans.kmeans.problem import Problem
from densemeans.neighbors.balls import BATCH, FULL_WORD, fill_ball_bits, shared_weight
from densemeans.neighbors.pairs import TiledPoints, sweep
from densemeans.seeding.coupling import loosely_coupled
from densemeans.seeding.methods import Seeding
from densemeans.seeding.pool import Limits, seed_from_pool

# Every neighbourhood is held as a bit set: 12 MB at the exact limit, and 450 MB at the forced one.
_LIMITS = Limits(exact=10_000, coreset=4096, forced=60_000)


def cao(problem: Problem, exact: bool = False) -> Array:
    """Try rows by falling cohesion: of the neighbourhoods that meet theirs, the share inside it."""
    limits = _LIMITS.for_columns(problem.rows.n_columns)
    return seed_from_pool(problem, limits, exact, partial(loosely_coupled, ranking=_cohesions))


def _cohesions(tiled: TiledPoints, radii: Array, n_jobs: int | None) -> Iterator[Array]:
    n_tiles = len(tiled.tiles)
    balls, scores = np.empty((n_tiles * TILE, n_tiles), np.uint32), np.empty(n_tiles * TILE)
    for radius in radii:
        sweep(_fill_balls, tiled, n_jobs, radius, balls)
        unions = np.bitwise_or.reduce(balls.reshape(n_tiles, TILE, n_tiles), axis=1)
        sweep(_measure_cohesion, tiled, n_jobs, balls, unions, scores)
        yield scores


@kernel
def _fill_balls(tiled: TiledPoints, first: int, stop: int, radius: float, balls: Array) -> None:
    for i in range(first * TILE, stop * TILE, BATCH):
        fill_ball_bits(tiled, tiled.points[i:], radius, balls[i:])


@kernel
def _measure_cohesion(
    tiled: TiledPoints, first: int, stop: int, balls: Array, unions: Array, scores: Array
) -> None:
    n_words = len(unions)
    meeting, rim = np.empty(n_words, np.uint32), np.empty(n_words, np.uint32)
    inside = np.empty(n_words, np.uint32)
    for i in range(first * TILE, stop * TILE):
        # Nearness is mutual: the balls that meet this one are those of its members' neighbours,
        # and one of them sticks out if it is a neighbour of a point just outside.
        _unite(balls[i], balls, unions, meeting)
        for t in range(n_words):
            rim[t] = meeting[t] & ~balls[i, t]
        _unite(rim, balls, unions, inside)
        for t in range(n_words):
            inside[t] = ~inside[t]
        held = shared_weight(tiled.weights, inside, balls[i])
        scores[i] = held / shared_weight(tiled.weights, meeting, meeting)


@inner
def _unite(members: Array, balls: Array, unions: Array, out: Array) -> None:
    """The union of the members' balls. ``unions`` holds it ready for each whole tile."""
    for t in range(len(out)):
        out[t] = 0
    for t in range(len(members)):
        word = np.int64(members[t])
        source, first = (unions, t) if word == FULL_WORD else (balls, t * TILE)
        word = np.int64(1) if word == FULL_WORD else word
        while word:
            line = np.uint64(first + lowest_bit(word))
            word &= word - 1
            for u in range(np.uint64(len(out))):
                out[u] |= source[line, u]


SEEDING = Seeding(cao, "Cao, Liang and Jiang 2009")
