"""The dissimilarity of rows that hold numbers, categories and missing values, learnt from a sample.

A row of *values* holds numbers as given, NaN where one is missing, and categories as codes. Its
*point* holds the scaled numbers first and the codes after them, in float32.
"""

import zlib
from dataclasses import dataclass

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array, frozen
from densemeans.neighbors.mixed import NOISE_WEIGHT
from densemeans.selection.relevance import quantiles, telling_columns

MISSING_CATEGORY = 1.0
# Scaled numbers stop here, so that sums of their squares fit in float32.
_LARGEST = 1e15
# More categories than this, and than half the rows, are names or free text.
_FEW_CATEGORIES = 20
# Fewer rows cannot show that a column depends on no other.
_FEWEST_JUDGED = 180
# A column that has one value this often blurs nothing, and its other values are news.
_NEARLY_CONSTANT = 0.9


def category_code(key: str) -> float:
    """A float32 that stands for a category: 30 bits of its hash, so no vocabulary is kept."""
    if not key:
        return MISSING_CATEGORY
    digest = zlib.crc32(key.encode(errors="surrogatepass"))
    return float(np.uint32((digest >> 2) + 0x10000000).view(np.float32))


@dataclass(frozen=True)
class MixedMetric:
    """How values become points.

    ``order`` lists the numeric columns and then the others. ``scales`` has a row for each numeric
    column: its origin, the knee of its logarithm (0 for none), its unit, and the range within which
    it is noise. ``familiar`` has, for each other column, the codes among which it is noise, or
    ``None`` if it names rows rather than sorts them, and is left out. In the ``skipping``
    columns of a point, a missing category is NaN, and so no category of its own.
    """

    order: Array
    scales: Array
    familiar: tuple[Array | None, ...]
    skipping: tuple[int, ...] = ()

    @property
    def n_numbers(self) -> int:
        return len(self.scales)

    def points(self, values: Array) -> Array:
        """Scale rows. A code's sign is flipped where a mismatch is to count as noise."""
        if values.shape[1] != len(self.order):
            raise ValueError(f"the model has {len(self.order)} columns, not {values.shape[1]}")
        points = np.empty(values.shape, np.float32)
        _scale(frozen(values, np.float64), frozen(self.order), frozen(self.scales), points)
        for column in self.skipping:
            points[points[:, column] == MISSING_CATEGORY, column] = np.nan
        for column, codes in enumerate(self.familiar, self.n_numbers):
            if codes is None:
                points[:, column] = MISSING_CATEGORY
            elif len(codes):
                points[np.isin(points[:, column], codes), column] *= -1
        return points


def learn_metric(sample: Array, weights: Array, categorical: Array) -> MixedMetric:
    """Scale each number by the sample's quantiles, and turn down the columns of noise."""
    numeric, others = np.flatnonzero(~categorical), np.flatnonzero(categorical)
    order = np.concatenate([numeric, others])
    scales = np.array([_scale_of(sample[:, at].astype(np.float64)) for at in numeric])
    scales = scales.reshape(-1, 5)
    most = max(len(sample) / 2, weights.sum() / 2, _FEW_CATEGORIES)
    naming = [len(np.unique(sample[:, at])) > most for at in others]
    leave_out = sum(naming) < len(order)
    familiar = [None if names and leave_out else np.empty(0, np.float32) for names in naming]
    filled = (sample[:, others] != MISSING_CATEGORY).any(axis=0)
    skipping = tuple((len(numeric) + np.flatnonzero(filled)).tolist())
    points = MixedMetric(order, scales, tuple(familiar), skipping).points(sample)
    for at in _noise_columns(points, len(numeric)):
        if at < len(numeric):
            # A little beyond the sample's own range, a value is news again.
            # A wild value in the sample is news too: the usual ones lie from 0 to 1.
            ends = np.nanmin(points[:, at]) - 0.25, np.nanmax(points[:, at]) + 0.25
            scales[at, 3:] = np.clip(ends, -1, 2)
        else:
            familiar[at - len(numeric)] = np.unique(points[~np.isnan(points[:, at]), at])
    return MixedMetric(order, scales, tuple(familiar), skipping)


def _noise_columns(points: Array, n_numbers: int) -> list[int]:
    """The columns that tell nothing of groups, if some column does."""
    if len(points) < _FEWEST_JUDGED:
        return []
    telling = telling_columns(points, np.arange(points.shape[1]) >= n_numbers)
    most = _NEARLY_CONSTANT * len(points)
    idle = np.flatnonzero(~telling & telling.any()).tolist()
    return [at for at in idle if np.unique(points[:, at], return_counts=True)[1].max() < most]


def _scale_of(column: Array) -> list[float]:
    column = column[~np.isnan(column)]
    if not len(column):
        return [0.0, 1.0, 1.0, 0.0, 0.0]
    origin, upper, high, top = quantiles(column, [0.01, 0.75, 0.99, 0.999])
    knee, spans = 0.0, np.array([high, column.max()]) - origin
    if top - origin > 10 * (upper - origin) or top == origin:
        positive = column[column > origin] - origin
        knee = float(quantiles(positive, 0.05)) if len(positive) else 1.0
        spans = np.log(knee + spans) - np.log(knee)
    return [origin, knee, spans[0] or spans[1] or 1.0, 0.0, 0.0]


@kernel
def _scale(values: Array, order: Array, scales: Array, points: Array) -> None:
    for i in range(len(values)):
        for j in range(len(scales)):
            u, knee = values[i, order[j]] - scales[j, 0], scales[j, 1]
            if u == u:
                if knee > 0 and u != 0:
                    u = np.copysign(np.log(1 + abs(u) / knee), u)
                u = min(max(u / scales[j, 2], -_LARGEST), _LARGEST)
                u -= (1 - NOISE_WEIGHT) * min(max(u, scales[j, 3]), scales[j, 4])
            points[i, j] = u
        for j in range(len(scales), len(order)):
            points[i, j] = values[i, order[j]]
