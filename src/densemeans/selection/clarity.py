"""Whether there are groups at all: k-means splits even data that have none."""

from dataclasses import dataclass, replace

import numpy as np

from densemeans.engine.progress import listening
from densemeans.engine.rows import Array, ArrayRows, frozen
from densemeans.geometry.codes import float_quantizer
from densemeans.geometry.nearest import scale_among
from densemeans.geometry.samples import Sample, draw_sample
from densemeans.geometry.sketches import sketch
from densemeans.kmeans.problem import Problem
from densemeans.seeding.starts import run_kmeans
from densemeans.selection.silhouette import SILHOUETTE_ROWS, Silhouette

_MARGIN = 0.02
# The silhouette of noise varies by about this, over the root of the number of cells.
_CHANCE = 0.5
_QUANTILES, _STEPS = 16, 2**12
# Sketches would blur faint groups, but the copies have none: their silhouette moves by under 0.005.
_SKETCH_COLUMNS = 512


@dataclass(frozen=True)
class Clarity:
    """A clustering's silhouette, and the best that k-means gets from like rows without groups."""

    silhouette: float
    baseline: float

    @property
    def clear(self) -> bool:
        """Whether the groups stand out from what chance gives."""
        return self.silhouette >= self.baseline + _MARGIN


def baseline(sample: Sample, n_clusters: int) -> float:
    """The higher silhouette of two copies without groups: a uniform one, and a shuffled one."""
    if n_clusters < 2:
        return 0.0
    sample = replace(sample, values=frozen(sample.values, np.float64))
    if sample.values.shape[1] > 2 * _SKETCH_COLUMNS:
        quantizer = float_quantizer(sample.values, scale_among(sample.values))
        sample = sketch(sample, quantizer, _SKETCH_COLUMNS)[0]
    rng = np.random.default_rng(0)
    shares = np.cumsum(sample.weights) / sample.weights.sum()
    n_rows = int(min(max(sample.copies.sum(), n_clusters + 1), SILHOUETTE_ROWS))
    rows = sample.values[np.searchsorted(shares, (np.arange(n_rows) + 0.5) / n_rows)]
    rows = (rows - np.median(rows, axis=0).astype(np.float64)) * (scale_among(rows) * 2.0**-50)
    scores = []
    for copy in _uniform_copy(rows, rng), _shuffled_copy(rows, rng):
        distinct = draw_sample(ArrayRows(copy), n_rows)
        with listening(None):
            labels = run_kmeans(Problem(distinct.rows(), n_clusters)).labels
        scores.append(Silhouette(distinct)(labels))
    return max(scores) + _CHANCE / np.sqrt(n_rows * rows.shape[1]).item()


def _uniform_copy(rows: Array, rng: np.random.Generator) -> Array:
    """A uniform box with the rows' variances along their principal axes, so that one long,
    slanted cloud does not pass for groups."""
    offsets = rows - rows.mean(axis=0)
    if offsets.shape[1] > len(offsets):
        offsets = offsets.T
    spreads = np.sqrt(np.linalg.eigvalsh(offsets.T @ offsets).clip(0))[::-1]
    # Whole steps hide the rounding, which varies with the threads of the BLAS.
    return rng.random((len(rows), len(spreads))) * np.rint(spreads / spreads[0] * _STEPS)


def _shuffled_copy(rows: Array, rng: np.random.Generator) -> Array:
    """Each column shuffled by itself, so that skew and categories alone do not pass for groups."""
    return np.column_stack([rng.permutation(_without_valleys(column)) for column in rows.T])


def _without_valleys(column: Array) -> Array:
    """Close the gaps between a column's modes: groups that one column shows survive a shuffle."""
    column = np.sort(column)
    edges = column[np.linspace(0, len(column) - 1, _QUANTILES + 1).astype(int)]
    widths = np.diff(edges)
    if not widths.all():  # Categories, or counts with few values.
        return column
    inward = np.minimum.accumulate(widths), np.minimum.accumulate(widths[::-1])[::-1]
    closed = np.interp(column, edges, np.concatenate([[0], np.maximum(*inward).cumsum()]))
    return closed * (column.std() / closed.std())
