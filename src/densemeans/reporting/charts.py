"""Laying out the charts. Positions are percentages, and the browser draws every mark and word.

So text stays text in any script, and keeps its size on a phone, which a drawn image would not.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from densemeans.profiles.columns import Groups
from densemeans.profiles.names import number, percent
from densemeans.profiles.placement import FlatMap

MARGIN = 0.05


@dataclass(frozen=True)
class Axis:
    """A range of values laid along a side of a chart."""

    low: float
    high: float
    title: str = ""
    whole: bool = False
    numbered: bool = True

    @classmethod
    def around(cls, values: ArrayLike, title: str = "", **options: bool) -> "Axis":
        """Make an axis that holds all the finite values, with a margin."""
        values = np.asarray(values, dtype=np.float64)
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if values.size else (0.0, 0.0)
        margin = MARGIN * (high - low) or MARGIN * abs(low) or 1.0
        return cls(low - margin, high + margin, title, **options)

    def place(self, values: ArrayLike) -> np.ndarray:
        """Give positions from 0 to 100."""
        return (100 * (np.asarray(values) - self.low) / (self.high - self.low)).round(2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The position and text of up to six round values."""
        if not self.numbered:
            return []
        span = self.high - self.low
        decade = 10 ** np.floor(np.log10(span / 6))
        step = next(m * decade for m in (1, 2, 5, 10, 20) if span / (m * decade) < 6)
        step = max(step, 1) if self.whole else step
        values = np.arange(np.ceil(self.low / step), np.floor(self.high / step) + 1) * step
        return [(float(self.place(value)), _tick_text(value, step)) for value in values]


def _tick_text(value: float, step: float) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if value and size / 5 <= step < size * 1000 and (size > 1e3 or step >= 2e3):
            return number(value / size, step / size) + suffix
    return number(value, step).replace(".00e", "e")


@dataclass(frozen=True)
class Chart:
    """Two axes, and named layers of marks. Each mark is (left, top, index of its source)."""

    x: Axis
    y: Axis
    layers: dict[str, list[tuple[float, float, int]]]


def _marks(x: Axis, y: Axis, points: np.ndarray, tags: Any) -> list[tuple[float, float, int]]:
    marks = zip(x.place(points[:, 0]), (100 - y.place(points[:, 1])).round(2), tags, strict=False)
    return [(left, top, int(tag)) for left, top, tag in marks if np.isfinite(left + top)]


def map_chart(flat: FlatMap, groups: Groups) -> Chart:
    """Lay out the rows, the first centres and the final ones."""
    titles = flat.columns or [
        f"Principal component {rank} ({percent(share)} of the variance)"
        for rank, share in enumerate(flat.variance_shares, 1)
    ]
    layers = [flat.points, flat.centers[: groups.n_clusters], flat.initial_centers]
    is_line = flat.points.shape[1] == 1
    if is_line:
        heights: list[ArrayLike] = [
            np.random.default_rng(0).uniform(-1, 1, len(flat.points)),
            0,
            0.5,
        ]
        layers = [
            np.column_stack(np.broadcast_arrays(layer[:, 0], height))
            for layer, height in zip(layers, heights, strict=True)
        ]
        titles = [*titles, "Rows spread out at random"]
    everything = np.vstack(layers)
    x = Axis.around(everything[:, 0], titles[0])
    y = Axis.around(everything[:, 1], titles[1], numbered=not is_line)
    return Chart(
        x,
        y,
        {
            "rows": _marks(x, y, layers[0], flat.groups),
            "centers": _marks(x, y, layers[1], range(len(layers[1]))),
            "initial": _marks(x, y, layers[2], range(len(layers[2]))),
        },
    )


def curve_chart(candidates: ArrayLike, scores: ArrayLike, title: str) -> Chart:
    """Lay out a score against the number of clusters. Each mark is tagged with that number."""
    points = np.column_stack([candidates, scores])
    x = Axis.around(candidates, "Number of clusters", whole=True)
    y = Axis.around(scores, title)
    return Chart(x, y, {"curve": _marks(x, y, points, points[:, 0])})
