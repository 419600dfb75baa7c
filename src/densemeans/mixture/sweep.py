"""One pass over a block of rows: densities, memberships, and the sums for the next mixture."""

import math
from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import bits, fma, load, maximum, minimum, splat, store, total, where
from densemeans.engine.powers import exp2, log2
from densemeans.engine.rows import Array, frozen
from densemeans.engine.squares import SIDE, write_square
from densemeans.fuzzy.tiles import read_line, read_rows, tile_length, write_rows, zero_tile
from densemeans.mixture.model import DIAGONAL, FULL, TIED, Terms, padded
from densemeans.mixture.products import (
    PATCH,
    WIDTH,
    add_moments,
    add_scatter,
    diagonal_distances,
    full_distances,
    subtract_expected,
    whiten,
)

_LN_2 = math.log(2)
_REACH, _FARTHEST = 1e100, 1e280  # Limits on coordinates and squared distances keep sums finite.
_NEGLIGIBLE = -64.0  # A membership this many bits below a row's greatest counts as 0.
_STRIP = 16
NO_LABELS = frozen(np.empty(0))
_NO_SCORES, _NO_CHOICES = np.empty(0), np.empty(0, np.int32)


class Sums(NamedTuple):
    """Sums over rows of weight w, membership r, and offset z from a component's mean."""

    log_likelihood: float
    masses: Array  # Σ w·r
    counts: Array  # Σ r
    moments: Array  # Σ w·r·z and Σ w·r·z², by column
    # Padded lower triangles. If full, Σ w·r·z·zᵀ. If tied, Σ w·e·eᵀ for the offset e from a row's
    # expected mean, and Σ w·r·rᵀ as `overlaps`: that is k times less work.
    scatters: Array
    overlaps: Array


def sweep(
    values: Array,
    weights: Array,
    terms: Terms,
    *,
    summed: bool = False,
    given: Array = NO_LABELS,
    memberships: Array | None = None,
    labels: Array = _NO_CHOICES,
    scores: Array = _NO_SCORES,
) -> Sums:
    """Sweep the rows, writing any outputs that are asked for.

    Labels that are ``given``, as floats, take the place of the mixture's own memberships.
    """
    k, n_columns = terms.centers.shape
    n_sums, n_matrices = (k, len(terms.factors)) if summed else (0, 0)
    n_overlaps = k if summed and terms.kind == TIED else 0
    sums = (
        np.zeros(k),
        np.zeros(k),
        np.zeros((2, n_sums, n_columns)),
        np.zeros((n_matrices, padded(n_columns, PATCH), padded(n_columns, WIDTH))),
        np.zeros((padded(n_overlaps, PATCH), padded(n_overlaps, WIDTH))),
    )
    shares = np.empty((0, 0), values.dtype) if memberships is None else memberships
    return Sums(_sweep(values, weights, given, tuple(terms), sums, (shares, labels, scores)), *sums)


@kernel
def _sweep(
    values: Array, weights: Array, given: Array, terms: tuple, sums: tuple, outputs: tuple
) -> float:
    kind, origin, scales, means, factors, centers, column_factors, heights = terms
    masses, counts, moments, scatters, overlaps = sums
    memberships, labels, scores = outputs
    k, n_columns = centers.shape
    length, width = tile_length(values, k), means.shape[1]
    tile, shares, weighted = (
        zero_tile(n_columns, length),
        zero_tile(k, length),
        zero_tile(k, length),
    )
    white = zero_tile(factors.shape[1] * (kind == TIED), length)
    lines = zero_tile(np.int64(3), length)  # A literal would have the function compiled again.
    line, found = lines[:1], lines[1:]
    n_held = length * (len(scatters) > 0)
    table = zero_tile(n_held, width)
    room = np.empty(length, np.uint64), zero_tile(n_held, width), zero_tile(n_held, width)
    log_likelihood = 0.0
    for first in range(0, len(values), length):
        count = min(length, len(values) - first)
        read_rows(values, first, count, origin, 1.0, tile)
        _rescale(tile, count, scales)
        if len(given):
            read_line(given, first, count, line)
            _mark(line, count, shares)
        else:
            if kind == FULL:
                full_distances(tile, count, means, factors, shares)
            else:
                if kind == TIED:
                    whiten(tile, count, means[k], factors[0], white)
                seen = tile if kind == DIAGONAL else white[:n_columns]
                diagonal_distances(seen, count, centers, column_factors, shares)
            _share_out(shares, count, heights, found)
        read_line(weights, first, count, line)
        log_likelihood += _weigh(shares, count, line, found, weighted, masses, counts)
        for i in range(count if len(scores) else 0):
            scores[first + i] = found[0, i]
        for i in range(count if len(labels) else 0):
            labels[first + i] = found[1, i]
        if len(memberships):
            write_rows(shares, first, count, memberships, None)
        if moments.shape[1]:
            add_moments(tile, count, weighted, means, moments)
        if len(overlaps):
            subtract_expected(tile, count, shares, means)
        # One call serves every matrix, since each call is compiled anew.
        for c in range(len(scatters) + (len(overlaps) > 0)):
            last = c == len(scatters)
            if c == 0 or last:
                _transpose(shares if last else tile, count, table)
            own = (weighted[c], means[c]) if kind == FULL else (line[0], means[k])
            add_scatter(table, count, own[0], own[1], room, overlaps if last else scatters[c])
    return log_likelihood


@inner
def _rescale(tile: Array, count: int, scales: Array) -> None:
    for j in range(len(tile)):
        for at in range(0, count, _STRIP):
            scaled = load(tile, (j, at), _STRIP) * scales[j]
            store(tile, (j, at), minimum(maximum(scaled, -_REACH), _REACH))


@inner
def _transpose(tile: Array, count: int, table: Array) -> None:
    """Copy a tile to a table, which may be wider. Its spare columns then mean nothing."""
    for at in range(0, count, SIDE):
        for j in range(0, len(tile), SIDE):
            write_square(tile, (j, at), table, (at, count - 1), None)


@inner
def _mark(labels: Array, count: int, shares: Array) -> None:
    for c in range(len(shares)):
        for at in range(0, count, _STRIP):
            own = load(labels, (0, at), _STRIP) == c
            store(shares, (c, at), where(own, splat(1.0, _STRIP), 0.0))


@inner
def _share_out(shares: Array, count: int, heights: Array, found: Array) -> None:
    """Turn squared distances into memberships. ``found`` gets the log-densities and the labels."""
    for at in range(0, count, _STRIP):
        most, best = splat(-np.inf, _STRIP), splat(0.0, _STRIP)
        for c in range(len(shares)):
            distances = minimum(load(shares, (c, at), _STRIP), _FARTHEST)
            logs = fma(distances, -0.5 / _LN_2, heights[c])
            store(shares, (c, at), logs)
            best, most = where(logs > most, c, best), maximum(logs, most)
        whole = splat(0.0, _STRIP)
        for c in range(len(shares)):
            behind, part = load(shares, (c, at), _STRIP) - most, splat(0.0, _STRIP)
            if bits(behind > _NEGLIGIBLE):
                part = where(behind > _NEGLIGIBLE, exp2(behind), 0.0)
            store(shares, (c, at), part)
            whole = whole + part
        store(found, (0, at), (most + log2(whole)) * _LN_2)
        store(found, (1, at), best)
        inverse = 1.0 / whole
        for c in range(len(shares)):
            store(shares, (c, at), load(shares, (c, at), _STRIP) * inverse)


@inner
def _weigh(
    shares: Array,
    count: int,
    weights: Array,
    found: Array,
    weighted: Array,
    masses: Array,
    counts: Array,
) -> float:
    """Write the weighted memberships and add them up. Returns the weighted log-likelihood."""
    for c in range(len(shares)):
        mass = number = splat(0.0, _STRIP)
        for at in range(0, count, _STRIP):
            weight, share = load(weights, (0, at), _STRIP), load(shares, (c, at), _STRIP)
            store(weighted, (c, at), weight * share)
            mass, number = fma(weight, share, mass), number + where(weight > 0.0, share, 0.0)
        masses[c] += total(mass)
        counts[c] += total(number)
    logs = splat(0.0, _STRIP)
    for at in range(0, count, _STRIP):
        logs = fma(load(weights, (0, at), _STRIP), load(found, (0, at), _STRIP), logs)
    return total(logs)
