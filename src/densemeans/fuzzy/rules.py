"""The rules that turn a tile of costs into memberships, and into weighted memberships, w·uᵐ."""

import math
from dataclasses import dataclass, field

import numpy as np

from densemeans.engine.compiling import inner
from densemeans.engine.lanes import fma, load, maximum, minimum, splat, store, total, where
from densemeans.engine.powers import exp2, power
from densemeans.engine.rows import Array
from densemeans.fuzzy.tiles import LANES

_LOG2_E = math.log2(math.e)
_MOST_WHOLE = 64.0
_TINY = 1e-150  # Products of smaller factors would be subnormal, which is slow.


@dataclass(frozen=True, eq=False)
class Rule:
    """How squared distances D become memberships.

    With a positive ``decay``, the cost is 2(1 - K) for K = exp(-decay D), in place of D. With
    ``etas``, the cost at which each cluster's typicality is one half, the rule is possibilistic.
    """

    m: float
    decay: float = 0.0
    etas: Array = field(default_factory=lambda: np.empty(0))


@inner
def _fraction_power(x: Array, exponent: float) -> Array:
    """``power`` for lanes up to 1. An m such as 1.2 or 1.05 needs only a few products."""
    whole = int(min(exponent, _MOST_WHOLE) + 0.5)
    if whole <= 2 or abs(exponent - whole) > 1e-13:
        return power(x, exponent)
    result = splat(1.0, LANES)
    while True:
        x = where(x < _TINY, 0.0, x)
        if whole & 1:
            result = result * x
        if not (whole := whole >> 1):
            return result
        x = x * x


@inner
def kernel_costs(distances: Array, count: int, decay: float, costs: Array, weighted: Array) -> None:
    """Write 2(1 - K) to ``costs``, and multiply ``weighted`` by K."""
    for c in range(len(costs)):
        for at in range(0, count, LANES):
            x = load(distances, (c, at), LANES) * decay
            likeness = exp2(x * -_LOG2_E)
            # Close to a centre, 1 - K cancels: use its series there.
            series = x * fma(x, fma(x, 1 / 3, -1.0), 2.0)
            store(costs, (c, at), where(x < 1e-4, series, 2.0 - 2.0 * likeness))
            store(weighted, (c, at), load(weighted, (c, at), LANES) * likeness)


@inner
def share_out(
    costs: Array, count: int, weights: Array, m: float, shares: Array, weighted: Array
) -> float:
    """Memberships that sum to 1 (Bezdek 1981). Scales ``weighted`` by uᵐ; gives the objective.

    With r a row's least cost over this one, u = r^(1/(m-1)) / s and uᵐ = u r / s^(m-1). So one
    power serves for both, and none can overflow.
    """
    objective, exponent = splat(0.0, LANES), 1 / (m - 1)
    for at in range(0, count, LANES):
        least = load(costs, (0, at), LANES)
        for c in range(1, len(costs)):
            least = minimum(load(costs, (c, at), LANES), least)
        whole = splat(0.0, LANES)
        for c in range(len(costs)):
            cost = load(costs, (c, at), LANES)
            ratio = where(cost > least, least / cost, 1.0)
            share = _fraction_power(ratio, exponent)
            whole = whole + share
            store(shares, (c, at), share)
            store(weighted, (c, at), load(weighted, (c, at), LANES) * ratio)
        part, damping = 1.0 / whole, 1.0 / power(whole, m - 1)
        for c in range(len(costs)):
            share = load(shares, (c, at), LANES) * part
            store(shares, (c, at), share)
            store(weighted, (c, at), load(weighted, (c, at), LANES) * share * damping)
        objective = fma(least * damping, load(weights, (0, at), LANES), objective)
    return total(objective)


@inner
def judge_typicality(
    costs: Array, count: int, weights: Array, m: float, etas: Array, shares: Array, weighted: Array
) -> float:
    """Typicalities (Krishnapuram and Keller 1993). Multiplies ``weighted`` by tᵐ, as ``share_out``.

    At this t, the objective's terms tᵐ D + η (1 - t)ᵐ add up to D t^(m-1).
    """
    objective = splat(0.0, LANES)
    for c in range(len(costs)):
        for at in range(0, count, LANES):
            cost = load(costs, (c, at), LANES)
            larger = maximum(cost, etas[c])
            odds = _fraction_power(minimum(cost, etas[c]) / larger, 1 / (m - 1))
            typicality = where(cost > etas[c], odds, 1.0) / (1.0 + odds)
            lower = etas[c] / larger / power(1.0 + odds, m - 1)
            store(shares, (c, at), typicality)
            store(weighted, (c, at), load(weighted, (c, at), LANES) * typicality * lower)
            objective = fma(cost * lower, load(weights, (0, at), LANES), objective)
    return total(objective)
