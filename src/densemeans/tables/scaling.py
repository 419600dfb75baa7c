"""Choosing a centre and a unit for each column of numbers."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from densemeans.tables.words import name_words

# Past these a few rows would own the distance, and become a tiny cluster of their own.
MAX_SKEW = 2.0
MAX_TO_MEDIAN = 10.0
CLIP = 4.0
# As a share of the largest value, which divided by the knee must stay finite.
_LEAST_KNEE = 1e-307
_COORDINATES = ({"x", "y", "z"}, {"lat", "latitude", "lon", "lng", "long", "longitude"})

Floats = NDArray[np.float64]
Distribution = tuple[Floats, NDArray[np.int64]]


@dataclass(frozen=True)
class Scaling:
    """How a number becomes a coordinate: fill, bend by asinh(x / knee), centre, divide, clip."""

    fill: float
    phrase: str
    centre: float = 0.0
    unit: float = 1.0
    knee: float | None = None
    clip: float | None = None

    def apply(self, values: Floats, out: Floats) -> None:
        """Write the coordinates of ``values``, which may hold NaN, to ``out``."""
        out[:] = values
        out[np.isnan(out)] = self.fill
        with np.errstate(over="ignore"):  # Infinity is clipped here, or refused by the estimator.
            if self.knee:
                np.arcsinh(out / self.knee, out=out)
            out -= self.centre
            out /= self.unit
        if self.clip:
            np.clip(out, -self.clip, self.clip, out=out)

    def undo(self, coordinates: Floats) -> Floats:
        """Return coordinates in the column's own units."""
        values = coordinates * self.unit + self.centre
        return np.sinh(values) * self.knee if self.knee else values


def choose_scalings(columns: dict[str, Distribution], scale: str) -> dict[str, Scaling]:
    """Choose each column's scaling from its sorted values and their counts."""
    scalings = {name: _alone(*column, scale) for name, column in columns.items()}
    if scale != "auto":
        return scalings
    for group in _sharing_a_unit(columns, {name for name, s in scalings.items() if s.knee}):
        plain = {name: _alone(*columns[name], "standard") for name in group}
        unit = float(np.hypot.reduce(sorted(s.unit for s in plain.values())) / len(group) ** 0.5)
        phrase = f"kept in proportion with the columns that share its unit ({len(group)} in all)"
        scalings |= {name: replace(s, unit=unit, phrase=phrase) for name, s in plain.items()}
    return scalings


def _alone(values: Floats, counts: NDArray[np.int64], scale: str) -> Scaling:
    fill = _median(values, counts)
    if scale == "none":
        return Scaling(fill, "used as it is")
    if scale == "minmax":
        return Scaling(fill, "scaled to 0–1", float(values[0]), float(values[-1] - values[0]) or 1)
    mean, spread, skew = _moments(values, counts)
    if scale == "standard":
        return Scaling(fill, "standardised", mean, spread)
    sizes = abs(values)
    typical = _median(sizes, counts) if abs(skew) > MAX_SKEW else np.inf
    typical = typical or _median(sizes[sizes > 0], counts[sizes > 0])
    if sizes.max() <= MAX_TO_MEDIAN * typical:
        return Scaling(fill, "standardised", mean, spread, clip=CLIP)
    knee = max(typical / 2, float(sizes.max()) * _LEAST_KNEE, _LEAST_KNEE)
    mean, spread, _ = _moments(np.arcsinh(values / knee), counts)
    return Scaling(fill, "long tail compressed, then standardised", mean, spread, knee, CLIP)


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

    if len(columns) > 1 and not skewed and one_scale(list(columns)):
        return [list(columns)]
    families: dict[tuple[int, str], list[str]] = defaultdict(list)
    for name in columns:
        parts = name_words(name)
        for family, axes in enumerate(_COORDINATES):
            if not axes.isdisjoint(parts):
                families[family, " ".join(p for p in parts if p not in axes)].append(name)
                break
        else:
            families[-1, re.sub(r"\d+", "#", name.lower())].append(name)
    return [
        names
        for (family, _), names in families.items()
        if len(names) > 1 and (one_scale(names) or alike(names, coordinates=family >= 0))
    ]
