"""A filter for thousands of wide centres, in a byte per cell: twice as fast as int16, and coarser.

Each point x is rounded with a step of its own to x', and its error e = |x - x'| is measured. Then
x·c is within e|c| + |x'|e_c of x'·c', which leaves a row few centres to be compared exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from densemeans.engine.compiling import inner, kernel
from densemeans.engine.lanes import (
    add_quad_products,
    bits,
    convert,
    fma,
    least,
    load,
    load_part,
    lowest_bit,
    minimum,
    reinterpret,
    repeat,
    splat,
    splat_column,
    store,
    total,
    transpose,
    where,
)
from densemeans.engine.rows import Array
from densemeans.geometry.codes import GROUP, TILE, aligned_lines, float_quantizer, line_of
from densemeans.geometry.distances import squared_distance
from densemeans.geometry.nearest import scale_among

# Beyond this, a sum of products could overflow int32.
MOST_COLUMNS = 2**16
_GROUP_LANES = GROUP * TILE
# Many times what float32 can lose in a bound: as a share of a squared length, and by underflow.
_ROUNDING, _UNDERFLOW = 2.0**-19, 1e-30
# Measured: one exact distance costs what bytes save on this many centres. The filter gives up once
# it has spent its savings, and those of so many tiles in advance, as on tight groups far apart.
_EXACT_COST, _ADVANCE = 128, 3
# What is noted of each rounded point.
_STEP, _SQUARE, _LENGTH, _ERROR, _SUM = range(5)


class ByteCenters(NamedTuple):
    """Centres, and their offsets from ``origin`` times ``zoom`` as bytes."""

    centers: Array
    origin: Array
    scale: float  # For exact distances.
    zoom: float
    codes: Array
    notes: Array


def byte_centers(centers: Array) -> ByteCenters:
    """Round float64 centres."""
    origin, scale, _, _ = float_quantizer(centers, scale_among(centers))
    codes = aligned_lines(len(centers), -(-centers.shape[1] // 4))
    notes = np.zeros((len(codes), 5), np.float32)
    rounded = ByteCenters(centers, origin, scale, math.ldexp(scale, -50), codes, notes)
    _round_centers(rounded)
    return rounded


@kernel
def _round_centers(rounded: ByteCenters) -> None:
    offsets = np.empty(len(rounded.origin), np.float32)
    for c in range(len(rounded.centers)):
        _round(rounded.centers, c, rounded, offsets, (rounded.codes, rounded.notes), c, np.int8(0))


@inner
def _round(
    rows: Array, i: int, frame: ByteCenters, offsets: Array, out: tuple, line: int, shift: int
) -> None:
    """Write a row's bytes, plus ``shift``, and its notes to a line of the two arrays ``out``."""
    (codes, notes), n_columns = out, rows.shape[1]
    squares, lowest = splat(0.0, 16), splat(np.float32(-1e-20), 16)
    for at in range(0, n_columns, 16):
        wide = convert(load_part(rows, (i, at), 16, n_columns - at, 0), np.float64)
        wide = (wide - load(frame.origin, at, 16)) * frame.zoom
        squares, values = fma(wide, wide, squares), convert(wide, np.float32)
        lowest = minimum(minimum(values, 0 - values), lowest)
        store(offsets, at, values)
    square, step = total(squares), np.float32(least(lowest) / -127)
    errors = sums = splat(np.float32(0), 16)
    for at in range(0, n_columns if square < 1 / _UNDERFLOW else 0, 16):
        values = load(offsets, at, 16)
        whole = convert(values * (1 / step), np.int8)
        store(codes, (line, at >> 2), reinterpret(whole + shift, np.int32))
        steps = convert(whole, np.float32)
        rest = fma(steps, -step, values)
        errors, sums = fma(rest, rest, errors), sums + steps
    length = math.sqrt(square)
    error = 1.001 * math.sqrt(total(errors) + _UNDERFLOW) + _ROUNDING * length
    notes[line, _STEP], notes[line, _SUM] = step, total(sums)
    notes[line, _SQUARE], notes[line, _LENGTH], notes[line, _ERROR] = square, length, error


@kernel
def nearest_by_bytes(rounded: ByteCenters, rows: Array, picks: Array) -> tuple[Array, Array]:
    """Each picked row's nearest centre, and a lower bound on how much farther the next one is.

    The centre is -1 where too many are left to compare, or the row is far away or not finite.
    """
    centers, n_quads = rounded.centers, (rows.shape[1] + 3) // 4
    found, gaps = np.full(len(picks), -1, np.int32), np.zeros(len(picks))
    lines, tile = aligned_lines(TILE, n_quads), aligned_lines(n_quads, TILE)
    floors, products = aligned_lines(len(centers), TILE), aligned_lines(GROUP, TILE)
    offsets, notes = np.empty(len(rounded.origin), np.float32), np.empty((TILE, 5), np.float32)
    lanes, left = np.empty((4, TILE), np.float32), np.empty((len(centers), 2), np.int64)
    exact, unit = np.empty((2, TILE)), (rounded.zoom / rounded.scale) ** 2
    savings = TILE * (len(centers) // _EXACT_COST + 1)
    allowance = _ADVANCE * savings
    for first in range(0, len(picks), TILE):
        present, usable = min(TILE, len(picks) - first), 0
        for lane in range(TILE):
            i = picks[first + min(lane, present - 1)]
            _round(rows, i, rounded, offsets, (lines, notes), lane, np.int8(-128))
            usable |= (lane < present and notes[lane, _SQUARE] < 0.5 / _UNDERFLOW) << lane
            for note in range(4):
                lanes[note, lane] = notes[lane, note]
        for at in range(0, n_quads, 16):
            for lane in range(0, TILE, 16):
                transpose(lines, (lane, at), tile, (at, lane), 16)
        squares = load(lanes, (_SQUARE, 0), TILE)
        pad = fma(squares, _ROUNDING, _UNDERFLOW)
        ceiling = _bound(rounded, tile, n_quads, lanes, products, floors) + pad
        others, n_left, once, twice = splat(np.float32(np.inf), TILE), 0, 0, 0
        for c in range(len(centers)):
            floor = line_of(floors, c)
            others = minimum(where(floor > ceiling, floor, others), others)
            rivals = bits(floor <= ceiling) & usable
            left[np.uint64(n_left), 0], left[np.uint64(n_left), 1] = c, rivals
            n_left, twice, once = n_left + (rivals != 0), twice | (once & rivals), once | rivals
        store(lanes, (0, 0), ceiling + squares)
        store(lanes, (1, 0), others + squares - pad)
        exact.fill(np.inf)
        allowance += savings
        for at in range(n_left):
            c, rivals = left[at, 0], left[at, 1]
            while rivals and allowance:
                lane = lowest_bit(rivals)
                rivals &= rivals - 1
                square = lanes[0, lane] / unit
                if twice >> lane & 1:
                    square = squared_distance(rows, picks[first + lane], centers, c, rounded.scale)
                    allowance -= 1
                exact[1, lane] = min(exact[1, lane], max(exact[0, lane], square))
                if square < exact[0, lane]:
                    exact[0, lane], found[first + lane] = square, c
        for lane in range(present):
            second = min(exact[1, lane] * unit, max(lanes[1, lane], 0))
            gap = math.sqrt(second) * (1 - _ROUNDING) - math.sqrt(exact[0, lane] * unit)
            gaps[first + lane] = max(gap, 0.0) / rounded.zoom
            if not allowance:
                found[first + lane] = -1
        if not allowance:
            break
    return found, gaps


@inner
def _bound(
    rounded: ByteCenters, tile: Array, n_quads: int, lanes: Array, products: Array, floors: Array
) -> Array:
    """Write a lower bound on |c|² - 2x·c for each centre, and return the least upper bound."""
    codes, notes, n_centers = rounded.codes, rounded.notes, len(rounded.centers)
    ceiling = splat(np.float32(np.inf), TILE)
    for first in range(0, n_centers, GROUP):
        sums = splat(np.int32(0), _GROUP_LANES)
        for at in range(np.uint64(n_quads)):
            theirs = splat_column(codes, (first, at), GROUP, TILE)
            sums = add_quad_products(sums, repeat(load(tile, (at, 0), TILE), GROUP), theirs)
        store(products, (0, 0), sums)
        steps, errors = load(lanes, (_STEP, 0), TILE) * -2, load(lanes, (_ERROR, 0), TILE) * 2
        lengths = fma(load(lanes, (_LENGTH, 0), TILE), 2, errors)
        for c in range(np.uint64(first), np.uint64(min(first + GROUP, n_centers))):
            # The rows' bytes were raised by 128, since one of the two factors must be unsigned.
            whole = load(products, (c - np.uint64(first), 0), TILE) - 128 * np.int32(notes[c, _SUM])
            middle = fma(convert(whole, np.float32), steps * notes[c, _STEP], notes[c, _SQUARE])
            reach = fma(lengths, notes[c, _ERROR], notes[c, _SQUARE] * np.float32(_ROUNDING))
            reach = fma(errors, notes[c, _LENGTH], reach)
            store(floors, (c, 0), reinterpret(middle - reach, np.int32))
            ceiling = minimum(middle + reach, ceiling)
    return ceiling
