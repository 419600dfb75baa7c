"""One pass over a block of rows: distances, costs, memberships, and the centres' sums."""

from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import fma, load, maximum, splat, store, where
from densemeans.engine.powers import power
from densemeans.engine.rows import Array, frozen
from densemeans.fuzzy.products import add_weighted, square_distances
from densemeans.fuzzy.rules import Rule, judge_typicality, kernel_costs, share_out
from densemeans.fuzzy.tiles import (
    LANES,
    Units,
    read_line,
    read_rows,
    tile_length,
    write_rows,
    zero_tile,
)

NO_FACTORS = frozen(np.empty(0))
_NO_LABELS, _NO_MOVES, _NO_SUMS = np.empty(0, np.int32), np.empty(0, np.float32), np.empty((0, 0))


class WeightedSums(NamedTuple):
    """Each centre's Σ w·uᵐ·(row − centre) and Σ w·uᵐ, if they were asked for; the objective."""

    offsets: Array
    masses: Array
    objective: float


def sweep(
    values: Array,
    weights: Array,
    units: Units,
    centers: Array,
    rule: Rule,
    *,
    summed: bool = False,
    factors: Array = NO_FACTORS,
    extra: Array | None = None,
    memberships: Array | None = None,
    moves: Array = _NO_MOVES,
    labels: Array = _NO_LABELS,
) -> WeightedSums:
    """Sweep rows whose cost is ``factors * D + extra``, updating any outputs that are given.

    ``extra`` has a column for each cluster, or one for all. ``centers`` are in ``units``.
    ``moves`` gets the largest change of each row's ``memberships``.
    """
    n_columns, nothing = values.shape[1], np.empty((0, 0), values.dtype)
    sums = np.zeros((len(centers), n_columns + LANES)) if summed else _NO_SUMS
    objective = _sweep(
        (values, weights, factors, nothing if extra is None else extra),
        units.place(centers),
        (float(rule.m), float(rule.decay), frozen(rule.etas, np.float64)),
        (nothing if memberships is None else memberships, moves, labels, sums),
    )
    return WeightedSums(sums[:, :n_columns], sums[:, -1:], objective)


@kernel
def _sweep(data: tuple, place: tuple, rule: tuple, outputs: tuple) -> float:
    values, weights, factors, extra = data
    m, decay, etas = rule
    memberships, moves, labels, sums = outputs
    k, zeros = len(place[2]), place[0][:0]
    length = tile_length(values, k)
    tile, masses = zero_tile(values.shape[1], length), zero_tile(1, length)
    distances, shares, weighted = zero_tile(k, length), zero_tile(k, length), zero_tile(k, length)
    costs = zero_tile(k, length) if decay > 0 or len(extra) else distances
    objective = 0.0
    for first in range(0, len(values), length):
        count = min(length, len(values) - first)
        square_distances(values, first, count, place, tile, distances)
        if len(extra):
            read_rows(extra, first, count, zeros, 1.0, shares)
            read_line(factors if len(factors) else weights, first, count, masses)
            _add_extra(distances, count, masses[: len(factors)], shares[: extra.shape[1]], costs)
        read_line(weights, first, count, masses)
        for c in range(k):
            for at in range(0, count, LANES):
                store(weighted, (c, at), load(masses, (0, at), LANES))
        if decay > 0:
            kernel_costs(distances, count, decay, costs, weighted)
        if len(etas):
            objective += judge_typicality(costs, count, masses, m, etas, shares, weighted)
        else:
            objective += share_out(costs, count, masses, m, shares, weighted)
        if len(sums):
            add_weighted(values, first, count, place, tile, weighted, sums)
        # The tiles of weighted memberships and masses are now free for other uses.
        if len(moves):
            read_rows(memberships, first, count, zeros, 1.0, weighted)
            _measure_moves(weighted, shares, count, masses)
            _copy_line(masses, first, count, moves)
        if len(memberships):
            write_rows(shares, first, count, memberships, None)
        if len(labels):
            _label(shares, distances, count, masses)
            _copy_line(masses, first, count, labels)
    return objective


@inner
def _add_extra(distances: Array, count: int, factors: Array, extra: Array, costs: Array) -> None:
    for at in range(0, count, LANES):
        factor = load(factors, (0, at), LANES) if len(factors) else splat(1.0, LANES)
        for c in range(len(costs)):
            added = load(extra, (min(c, len(extra) - 1), at), LANES)
            store(costs, (c, at), fma(factor, load(distances, (c, at), LANES), added))


@inner
def _copy_line(tile: Array, first: int, count: int, out: Array) -> None:
    for i in range(count):
        out[np.uint64(first + i)] = tile[0, i]


@inner
def _measure_moves(before: Array, after: Array, count: int, masses: Array) -> None:
    """Replace each mass by the row's largest change. A row without mass has none."""
    for at in range(0, count, LANES):
        most = splat(0.0, LANES)
        for c in range(len(after)):
            change = load(after, (c, at), LANES) - load(before, (c, at), LANES)
            most = maximum(maximum(change, 0.0 - change), most)
        store(masses, (0, at), where(load(masses, (0, at), LANES) > 0.0, most, 0.0))


@inner
def _label(shares: Array, distances: Array, count: int, out: Array) -> None:
    """The greatest membership. Far from all centres these can tie: the nearest centre then wins."""
    for at in range(0, count, LANES):
        most = best = splat(0.0, LANES)
        for c in range(len(shares)):
            most = maximum(load(shares, (c, at), LANES), most)
        least = splat(np.inf, LANES)
        for c in range(len(shares)):
            behind = load(shares, (c, at), LANES) < most
            distance = where(behind, np.inf, load(distances, (c, at), LANES))
            best, least = where(distance < least, c, best), where(distance < least, distance, least)
        store(out, (0, at), best)


@kernel
def write_penalties(
    values: Array,
    memberships: Array,
    factors: Array,
    place: tuple,
    m: float,
    slots: Array,
    penalties: Array,
) -> None:
    """Write what each row adds to its neighbours' costs, ``factor (1 - u)ᵐ D``, to its slot."""
    k, zeros = len(place[2]), place[0][:0]
    length = tile_length(values, k)
    tile, line = zero_tile(values.shape[1], length), zero_tile(1, length)
    distances, shares = zero_tile(k, length), zero_tile(k, length)
    for first in range(0, len(values), length):
        count = min(length, len(values) - first)
        square_distances(values, first, count, place, tile, distances)
        read_rows(memberships, first, count, zeros, 1.0, shares)
        if len(factors):
            read_line(factors, first, count, line)
        for at in range(0, count, LANES):
            factor = load(line, (0, at), LANES) if len(factors) else splat(1.0, LANES)
            for c in range(k):
                rest = power(maximum(1.0 - load(shares, (c, at), LANES), 0.0), m)
                store(shares, (c, at), factor * rest * load(distances, (c, at), LANES))
        write_rows(shares, first, count, penalties, slots)
