"""Powers and logarithms of float64 lanes. Numba's own are scalar calls, several times slower."""

import math
from typing import Any

import numpy as np
from numba.extending import intrinsic

from densemeans.engine.compiling import inner
from densemeans.engine.lanes import convert, fma, maximum, minimum, reinterpret, sqrt, where
from densemeans.engine.rows import Array

_FRACTION_BITS = 52
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Adding this rounds to a whole number, and leaves that number in the lowest bits.
_ROUNDER = 1.5 * 2.0**52
_REACH = 1000.0  # Powers of two stay this far inside the range of normal numbers.
# Taylor series, highest term first, cut where the remainder falls below 1e-15.
_ATANH = tuple(2 / math.log(2) / n for n in range(17, 0, -2))
_EXP2 = tuple(math.log(2) ** n / math.factorial(n) for n in range(12, -1, -1))


def _typed_shift(typing: Any, lanes: Any, places: Any) -> Any:
    """Integer lanes shifted left or, if ``places`` is negative, right with their sign."""
    count = places.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        move = builder.shl if count > 0 else builder.ashr
        return move(values[0], values[0].type([abs(count)] * lanes.count))

    return lanes(lanes, places), emit


_shift: Any = intrinsic(prefer_literal=True)(_typed_shift)


@inner
def _polynomial(x: Array, terms: tuple[float, ...]) -> Array:
    result = fma(x, terms[0], terms[1])
    for at in range(2, len(terms)):
        result = fma(result, x, terms[at])
    return result


@inner
def log2(x: Array) -> Array:
    """The binary logarithm of positive lanes."""
    word = reinterpret(x, np.int64)
    exponent = _shift(word - _ROOT_HALF, -52)
    fraction = reinterpret(word - _shift(exponent, _FRACTION_BITS), np.float64)
    ratio = (fraction - 1.0) / (fraction + 1.0)
    return fma(ratio, _polynomial(ratio * ratio, _ATANH), convert(exponent, np.float64))


@inner
def exp2(x: Array) -> Array:
    """``2 ** x``: zero below ``2 ** -1000``, and at most ``2 ** 1000``."""
    bounded = minimum(maximum(x, -_REACH), _REACH)
    rounded = bounded + _ROUNDER
    near_one = _polynomial(bounded - (rounded - _ROUNDER), _EXP2)
    exponent = _shift(reinterpret(rounded, np.int64), _FRACTION_BITS)
    result = reinterpret(reinterpret(near_one, np.int64) + exponent, np.float64)
    return where(x < -_REACH, 0.0, result)


@inner
def power(x: Array, exponent: float) -> Array:
    """``x ** exponent`` for lanes of 0 or more and a positive exponent."""
    if exponent == 1:
        return x
    if exponent == 2:
        return x * x
    if exponent == 0.5:
        return sqrt(x)
    return where(x > 0.0, exp2(log2(x) * exponent), 0.0)
