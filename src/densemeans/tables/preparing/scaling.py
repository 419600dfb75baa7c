"""Choosing a centre and a unit for each column of numbers."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from densemeans.tables.schema.names import name_words

# Between rows of different categories, in standard deviations. Any less, and two flags that agree
# count for less than halving a column of noise. Much more, and a lone flag outweighs real groups.
CATEGORY_DISTANCE = 1.25

# Past these a few rows would own the distance, and become a tiny cluster of their own.
MAX_SKEW = 2.0
MAX_TO_MEDIAN = 10.0
# The bulk itself must lean this much. Otherwise a few stray values make the skew, not a long tail.
_LEANING = 1.0

# Beyond this many standard deviations a coordinate grows as a logarithm.
BEND = 4.0
# It does so as gently as it may, which keeps far groups apart. But the farthest row may hold only
# this share of its column's variance, or it would be worth a cluster by itself.
_EASES, _FARTHEST_SHARE = (3.0, 2.0, 1.0, 0.5), 0.25

# The bulk reaches from the 5th and 95th percentiles by this many times the distance between them:
# 6.6 standard deviations of normal data.
_SPARED, _FENCE = 0.05, 1.5

# Under the cosine, most columns of a table in one unit span within this factor of the middle one.
_ALIKE_SPANS, MOST_COLUMNS = 10, 0.75

# As a share of the largest value, which divided by the knee must stay finite.
_LEAST_KNEE = 1e-307
_COORDINATES = ({"x", "y", "z"}, {"lat", "latitude", "lon", "lng", "long", "longitude"})

Floats = NDArray[np.float64]
Distribution = tuple[Floats, NDArray[np.int64]]


@dataclass(frozen=True)
class Scaling:
    """How a number becomes a coordinate: take asinh(x / knee), centre, divide, bend the tails.

    Beyond ``bend``, an excess e becomes ease × ln(1 + e / ease). Models of version 0.2 ``fill``
    missing values first, and ``clip`` the tails.
    """

    phrase: str
    centre: float = 0.0
    unit: float = 1.0
    knee: float | None = None
    bend: float | None = None
    ease: float = 1.0
    fill: float | None = None
    clip: float | None = None

    def apply(self, values: Floats, out: Floats) -> None:
        """Write the coordinates of ``values``, which may hold NaN, to ``out``."""
        out[:] = values
        if self.fill is not None:
            out[np.isnan(out)] = self.fill
        with np.errstate(over="ignore"):  # Infinity is bent here, or refused by the estimator.
            if self.knee:
                np.arcsinh(out / self.knee, out=out)
            out -= self.centre
            out /= self.unit
        if self.bend and len(far := np.flatnonzero(abs(out) > self.bend)):
            excess = np.minimum(abs(out[far]), 1e300) - self.bend
            out[far] = np.copysign(self.bend + self.ease * np.log1p(excess / self.ease), out[far])
        if self.clip:
            np.clip(out, -self.clip, self.clip, out=out)

    def undo(self, coordinates: Floats) -> Floats:
        """Return coordinates in the column's own units."""
        if self.bend:
            excess = np.maximum(abs(coordinates) - self.bend, 0)
            grown = self.ease * np.expm1(excess / self.ease)
            coordinates = coordinates + np.sign(coordinates) * (grown - excess)
        values = coordinates * self.unit + self.centre
        return np.sinh(values) * self.knee if self.knee else values


def choose_scalings(
    columns: dict[str, Distribution], scale: str, alone: bool
) -> dict[str, Scaling]:
    """Choose each column's scaling from its sorted values and their counts.

    ``alone`` says that the distance has no other coordinates than these.
    """
    if scale != "auto":
        return {name: _as_named(*column, scale) for name, column in columns.items()}
    bulks = {name: _bulk(*column) for name, column in columns.items()}
    scalings = {name: _by_itself(columns[name], bulk) for name, bulk in bulks.items()}
    skewed = {name for name, scaling in scalings.items() if scaling.knee}
    for group in _sharing_a_unit(bulks, skewed):
        whole = alone and len(group) == len(columns)
        scalings |= _together({name: bulks[name] for name in group}, whole)
    return {name: _eased(scaling, *columns[name]) for name, scaling in scalings.items()}


def _eased(scaling: Scaling, values: Floats, counts: NDArray[np.int64]) -> Scaling:
    """The scaling with the gentlest tail that the column's farthest value allows."""
    if scaling.bend is None:
        return scaling
    most = max((_FARTHEST_SHARE * counts.sum() / counts.min()) ** 0.5, scaling.bend)
    ends = np.empty(2)
    for ease in _EASES:
        (eased := replace(scaling, ease=ease)).apply(values[[0, -1]], ends)
        if abs(ends).max() <= most:
            break
    return eased


def _as_named(values: Floats, counts: NDArray[np.int64], scale: str) -> Scaling:
    if scale == "minmax":
        return Scaling("scaled to 0–1", float(values[0]), float(values[-1] - values[0]) or 1)
    if scale == "standard":
        return Scaling("standardised", *_moments(values, counts)[:2])
    return Scaling("used as it is")


def _by_itself(column: Distribution, bulk: Distribution) -> Scaling:
    values, counts = column
    if len(values) == 2 and math.isfinite(float(values[1]) - float(values[0])):
        # As two categories are. The usual value is 0, so that the coding cannot matter.
        usual, rare = values[::-1] if counts[1] > counts[0] else values
        return Scaling("two values", float(usual), float(rare - usual) / CATEGORY_DISTANCE)
    mean, spread, lean = _moments(*bulk)
    if knee := abs(lean) > _LEANING and _knee(values, counts):
        mean, spread, _ = _moments(*_bulk(np.arcsinh(values / knee), counts))
    phrase = "long tail compressed, then standardised" if knee else "standardised"
    return Scaling(phrase, *_rounded(mean, spread), knee or None, BEND)


def _knee(values: Floats, counts: NDArray[np.int64]) -> float:
    """Where a long tail starts to be compressed, or 0 if there is none."""
    sizes = abs(values)
    typical = _median(sizes, counts) if abs(_moments(values, counts)[2]) > MAX_SKEW else np.inf
    typical = typical or _median(sizes[sizes > 0], counts[sizes > 0])
    if sizes.max() <= MAX_TO_MEDIAN * typical:
        return 0.0
    return max(typical / 2, float(sizes.max()) * _LEAST_KNEE, _LEAST_KNEE)


def _together(bulks: dict[str, Distribution], whole: bool) -> dict[str, Scaling]:
    """One unit for all. Beside other columns, none may weigh more than a standardised one."""
    moments = {name: _moments(*bulk)[:2] for name, bulk in bulks.items()}
    spreads = sorted(spread for name, (_, spread) in moments.items() if len(bulks[name][0]) > 1)
    spreads = spreads or [1.0]
    unit = float(np.hypot.reduce(spreads) / len(spreads) ** 0.5) if whole else spreads[-1]
    phrase = f"kept in proportion with the columns that share its unit ({len(bulks)} in all)"
    # The bend lies outside every column's bulk, whose geometry is then kept exactly.
    reach = max(abs(bulks[name][0][[0, -1]] - mean).max() for name, (mean, _) in moments.items())
    bend = max(BEND, float(np.ceil(min(reach / unit, 1e100))))
    return {name: Scaling(phrase, *_rounded(m[0], unit), bend=bend) for name, m in moments.items()}


def _rounded(centre: float, unit: float) -> tuple[float, float]:
    """Without their last bits, ranks counted from 0 and from 1 get the very same coordinates."""
    grain = math.ldexp(1.0, max(math.frexp(unit)[1] - 32, -1074))
    return centre - math.remainder(centre, grain), unit - math.remainder(unit, grain)


def _bulk(values: Floats, counts: NDArray[np.int64]) -> Distribution:
    """The values without those that lie far from nine tenths of them."""
    # No value counts for more than all the others, or a column of mostly zeros would be its zeros.
    reached = np.minimum(counts, max(counts.sum() - counts.max(), 1)).cumsum()
    spared = int(_SPARED * reached[-1]) or int(reached[-1] >= 10)
    low, high = values[reached.searchsorted([spared + 1, reached[-1] - spared])].tolist()
    reach = _FENCE * (high - low) or math.inf
    inside = slice(values.searchsorted(low - reach), values.searchsorted(high + reach, "right"))
    return values[inside], counts[inside]


def in_one_unit(columns: dict[str, Distribution]) -> set[str]:
    """Most of the columns, if they are one numbered series or have like ranges; else none."""
    if len(columns) < 2:
        return set()
    series, count = Counter(map(_series, columns)).most_common(1)[0]
    if count >= MOST_COLUMNS * len(columns):
        return {name for name in columns if _series(name) == series}
    lows, highs = np.array([_bulk(*column)[0][[0, -1]] for column in columns.values()]).T
    spans = highs - lows
    low, high, span = np.median([lows, highs, spans], axis=1)
    alike = (spans <= _ALIKE_SPANS * span) & (span <= _ALIKE_SPANS * spans)
    alike &= (lows <= high) & (low <= highs)
    # The counts of common and of rare words have unlike spans, and all start from nothing.
    kept = (alike | (abs(lows - low) <= span / _ALIKE_SPANS)) & (alike.mean() >= MOST_COLUMNS)
    return set(compress(columns, kept))


def _series(name: str) -> str:
    return re.sub(r"\d+", "#", name.lower())


def _median(values: Floats, counts: NDArray[np.int64]) -> float:
    order = np.argsort(values, kind="stable")
    reached = np.cumsum(counts[order])
    middle = np.searchsorted(reached, [(reached[-1] + 1) // 2, reached[-1] // 2 + 1])
    return float((values[order[middle]] / 2).sum())


def _moments(values: Floats, counts: NDArray[np.int64]) -> tuple[float, float, float]:
    """Return the mean, the standard deviation (1 for a constant) and the skewness."""
    shares = counts / counts.sum()
    mean = float((values * shares).sum())
    halves = values / 2 - mean / 2  # a whole difference can overflow
    reach = float(abs(halves).max())
    if not reach:
        return mean, 1.0, 0.0
    offsets = halves / reach  # so that their cubes cannot overflow
    squares = shares * offsets * offsets
    variance = float(squares.sum())
    spread = reach * variance**0.5 * 2 or 1.0
    return mean, spread, float((squares * offsets).sum()) / variance**1.5


def _sharing_a_unit(columns: dict[str, Distribution], skewed: set[str]) -> list[list[str]]:
    """Find coordinates, numbered series such as pixels or years, and scores on one scale."""

    def ranges(names: list[str]) -> tuple[Floats, Floats]:
        lows, highs = np.array([columns[name][0][[0, -1]] for name in names]).T
        return lows, highs

    def one_scale(names: list[str]) -> bool:
        lows, highs = ranges(names)
        covering = highs - lows >= 0.85 * (highs.max() - lows.min())
        # Among many pixels, those at the edge never reach the top of the scale.
        return bool(covering.mean() >= (0.6 if len(names) >= 16 else 1))

    def alike(names: list[str], coordinates: bool) -> bool:
        lows, highs = ranges(names)
        ratio = (highs - lows).min() / ((highs - lows).max() or 1)
        close = ratio > 1 / 20 if coordinates else ratio > 1 / 3 and lows.max() < highs.min()
        return bool(close) and skewed.isdisjoint(names)

    def graded(names: list[str]) -> list[str]:
        """Flags share no unit, unless they are a few among many, as the pixels at an edge are."""
        others = [name for name in names if len(columns[name][0]) != 2]
        one_series = len(set(map(_series, names))) == 1
        return names if one_series and len(others) >= max(16, len(names) / 2) else others

    if len(names := graded(list(columns))) > 1 and not skewed and one_scale(names):
        return [names]
    families: dict[tuple[int, str], list[str]] = defaultdict(list)
    for name in columns:
        parts = name_words(name)
        for family, axes in enumerate(_COORDINATES):
            if not axes.isdisjoint(parts):
                families[family, " ".join(p for p in parts if p not in axes)].append(name)
                break
        else:
            families[-1, _series(name)].append(name)
    return [
        names
        for (family, _), members in families.items()
        if len(names := graded(members)) > 1
        and (one_scale(names) or alike(names, coordinates=family >= 0))
    ]
