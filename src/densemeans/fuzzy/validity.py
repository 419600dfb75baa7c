"""Indices of how good a fuzzy partition is, and whether its centres have met."""

import math
from dataclasses import dataclass

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.lanes import fma, load, splat, total
from densemeans.engine.powers import log2
from densemeans.engine.rows import Array, Block, Rows, State, add_each, frozen
from densemeans.fuzzy.products import square_distances
from densemeans.fuzzy.tiles import LANES, Units, read_line, read_rows, tile_length, zero_tile
from densemeans.geometry.distances import squared_distance

MET = 0.01  # Two centres have met when they are this share of their clusters' radius apart.
_LEAST_SHARE = 1e-100  # Keeps logarithms finite, and shares out a row that is typical of nothing.


@dataclass(frozen=True)
class Validity:
    """Bezdek's partition coefficient and entropy, and the index of Xie and Beni (1991)."""

    coefficient: float
    entropy: float
    xie_beni: float
    merged: bool  # Whether two centres have met.


def judge(rows: Rows, units: Units, centers: Array) -> Validity:
    """Judge the ``memberships`` in the state, each row's scaled to sum to 1."""
    centers = units.enter(centers)
    totals, moments = rows.fold(_judge_step, units.place(centers), combine=add_each)
    weight, squares, bits, scatter = totals.tolist()
    separations, nearest = _nearest_others(centers)
    # Each pair is judged by its own clusters: a wide one elsewhere says nothing of it.
    radii = moments[1] / np.where(moments[0] > 0, moments[0], 1.0)
    merged = bool((separations <= MET**2 * np.minimum(radii, radii[nearest])).any())
    xie_beni = scatter / weight / float(separations.min()) if separations.min() else math.inf
    return Validity(squares / weight, bits * math.log(2) / weight, xie_beni, merged)


def least_separation(units: Units, centers: Array) -> float:
    """The distance, in ``units``, between the two closest centres; infinite if there is one."""
    return math.sqrt(_nearest_others(units.enter(centers))[0].min())


@kernel
def _nearest_others(centers: Array) -> tuple[Array, Array]:
    squares, nearest = np.full(len(centers), np.inf), np.zeros(len(centers), np.int64)
    for a in range(len(centers)):
        for b in range(len(centers)):
            square = squared_distance(centers, a, centers, b, 1.0)
            if square < squares[a] and a != b:
                squares[a], nearest[a] = square, b
    return squares, nearest


def _judge_step(block: Block, state: State, place: tuple) -> tuple[Array, Array]:
    moments, shares = np.zeros((2, len(place[2]))), frozen(state["memberships"])
    totals = _judge(block.values, block.weights, shares, place, moments)
    return np.array([block.weights.sum(), *totals]), moments


@kernel
def _judge(
    values: Array, weights: Array, memberships: Array, place: tuple, moments: Array
) -> tuple[float, float, float]:
    """The sums of u², -u log₂ u and u² D. Adds each cluster's own u² and u² D to ``moments``."""
    k, zeros = len(place[2]), place[0][:0]
    length = tile_length(values, k)
    tile, masses = zero_tile(values.shape[1], length), zero_tile(1, length)
    distances, shares = zero_tile(k, length), zero_tile(k, length)
    squares = bits = scatter = splat(0.0, LANES)
    for first in range(0, len(values), length):
        count = min(length, len(values) - first)
        square_distances(values, first, count, place, tile, distances)
        read_rows(memberships, first, count, zeros, 1.0, shares)
        read_line(weights, first, count, masses)
        for at in range(0, count, LANES):
            whole = splat(k * _LEAST_SHARE, LANES)
            for c in range(k):
                whole = whole + load(shares, (c, at), LANES)
            part, mass = 1.0 / whole, load(masses, (0, at), LANES)
            for c in range(k):
                share = (load(shares, (c, at), LANES) + _LEAST_SHARE) * part
                held = mass * share
                squares, bits = fma(held, share, squares), bits - held * log2(share)
                scatter = fma(held * share, load(distances, (c, at), LANES), scatter)
        for c in range(k):
            size = reach = splat(0.0, LANES)
            for at in range(0, count, LANES):
                share = load(shares, (c, at), LANES)
                held = load(masses, (0, at), LANES) * share * share
                size, reach = size + held, fma(held, load(distances, (c, at), LANES), reach)
            moments[0, c] += total(size)
            moments[1, c] += total(reach)
    return total(squares), total(bits), total(scatter)
