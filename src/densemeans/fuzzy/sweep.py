"""One pass over a block of rows: distances, costs, memberships, and the pulls on the centres."""

from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import load, maximum, store
from densemeans.engine.powers import power
from densemeans.engine.rows import Array, frozen
from densemeans.fuzzy.rules import Rule, judge_typicality, kernel_costs, share_out
from densemeans.fuzzy.sheets import (
    LANES,
    SHEET_ROWS,
    Frame,
    add_pulls,
    fill_sheet,
    new_sheet,
    sheet_for,
    square_distances,
)

NO_FACTORS = frozen(np.empty(0))


class Tally(NamedTuple):
    """The sums of ``add_pulls``, the objective, and the largest change of a stored membership."""

    sums: Array
    objective: float
    movement: float


def join_tallies(a: Tally, b: Tally) -> Tally:
    """The tally of two blocks."""
    return Tally(a.sums + b.sums, a.objective + b.objective, max(a.movement, b.movement))


def sweep(
    values: Array,
    weights: Array,
    frame: Frame,
    centers: Array,
    rule: Rule,
    *,
    factors: Array = NO_FACTORS,
    extra: Array | None = None,
    memberships: Array | None = None,
    labels: Array | None = None,
) -> Tally:
    """Sweep rows whose cost is ``factors * D + extra``, updating any outputs that are given.

    ``extra`` has a column for each cluster, or one for all. ``centers`` are in the frame's units.
    """
    sums, nothing = np.zeros((len(centers), values.shape[1] + 1)), np.empty((0, 0), values.dtype)
    objective, movement = _sweep(
        (values, weights, factors, nothing if extra is None else extra),
        (frozen(frame.origin, np.float64), float(frame.scale), frozen(centers, np.float64)),
        (float(rule.m), float(rule.decay), frozen(rule.etas, np.float64)),
        nothing if memberships is None else memberships,
        np.empty(0, np.int32) if labels is None else labels,
        sums,
    )
    return Tally(sums, objective, movement)


@kernel
def _sweep(
    data: tuple, place: tuple, rule: tuple, memberships: Array, labels: Array, sums: Array
) -> tuple[float, float]:
    values, weights, factors, extra = data
    origin, scale, centers = place
    m, decay, etas = rule
    k = len(centers)
    sheet, masses, distances = sheet_for(values), new_sheet(1), new_sheet(k)
    shares, pulls = new_sheet(k), new_sheet(k)
    costs = new_sheet(k) if decay > 0 or len(extra) else distances
    objective = movement = 0.0
    for first in range(0, len(values), SHEET_ROWS):
        count = fill_sheet(values, first, origin, scale, sheet)
        square_distances(sheet, count, centers, distances)
        for i in range(min(count + LANES, SHEET_ROWS)):
            masses[0, i] = weights[np.uint64(first + i)] if i < count else 0.0
        for c in range(k):
            for at in range(0, count, LANES):
                store(pulls, (c, at), load(masses, (0, at), LANES))
        if decay > 0:
            kernel_costs(distances, count, decay, costs, pulls)
        elif len(extra):
            _add_extra(distances, first, count, factors, extra, costs)
        if len(etas):
            objective += judge_typicality(costs, count, masses, m, etas, shares, pulls)
        else:
            objective += share_out(costs, count, masses, m, shares, pulls)
        add_pulls(sheet, count, pulls, centers, sums)
        if len(memberships):
            movement = max(movement, _keep(shares, first, count, masses, memberships))
        if len(labels):
            _label(shares, distances, first, count, labels)
    return objective, movement


@inner
def _add_extra(
    distances: Array, first: int, count: int, factors: Array, extra: Array, costs: Array
) -> None:
    for c in range(len(costs)):
        column = np.uint64(min(c, extra.shape[1] - 1))
        for i in range(count):
            row = np.uint64(first + i)
            factor = factors[row] if len(factors) else 1.0
            costs[c, i] = factor * distances[c, i] + extra[row, column]


@inner
def _keep(shares: Array, first: int, count: int, masses: Array, memberships: Array) -> float:
    movement = 0.0
    for i in range(count):
        row, change = np.uint64(first + i), 0.0
        for c in range(len(shares)):
            change = max(change, abs(shares[c, i] - memberships[row, c]))
            memberships[row, c] = shares[c, i]
        if change > movement and masses[0, i] > 0:
            movement = change
    return movement


@inner
def _label(shares: Array, distances: Array, first: int, count: int, labels: Array) -> None:
    """The greatest membership. Far from all centres these can tie: the nearest centre then wins."""
    for i in range(count):
        best, most, least = 0, shares[0, i], distances[0, i]
        for c in range(1, len(shares)):
            share, distance = shares[c, i], distances[c, i]
            if (share > most) | ((share == most) & (distance < least)):
                best, most, least = c, share, distance
        labels[np.uint64(first + i)] = best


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
    origin, scale, centers = place
    k = len(centers)
    sheet, distances, rests = sheet_for(values), new_sheet(k), new_sheet(k)
    for first in range(0, len(values), SHEET_ROWS):
        count = fill_sheet(values, first, origin, scale, sheet)
        square_distances(sheet, count, centers, distances)
        for c in range(k):
            for i in range(count):
                rests[c, i] = 1.0 - memberships[np.uint64(first + i), c]
        for c in range(k):
            for at in range(0, count, LANES):
                rest = power(maximum(load(rests, (c, at), LANES), 0.0), m)
                store(distances, (c, at), rest * load(distances, (c, at), LANES))
        for c in range(k):
            for i in range(count):
                row = np.uint64(first + i)
                factor = factors[row] if len(factors) else 1.0
                penalties[np.uint64(slots[row]), c] = factor * distances[c, i]
