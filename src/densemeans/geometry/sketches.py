"""Narrow stand-ins for wide rows, about as far apart as the rows are.

Each column is added, with a fixed random sign, to one of a few sums (the count sketch of Charikar,
Chen and Farach-Colton 2002).
"""

from dataclasses import replace

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.rows import Array, frozen
from densemeans.geometry.codes import Quantizer, float_quantizer
from densemeans.geometry.distances import scale_for
from densemeans.geometry.samples import Sample


def sketch(sample: Sample, quantizer: Quantizer, width: int) -> tuple[Sample, Quantizer]:
    """The sample with ``width`` columns, and a quantiser for it."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(quantizer.origin))
    sums = np.zeros((len(sample.values), width), np.float32)
    _add_columns(sample.values, quantizer.origin, signs * quantizer.scale, sums)
    scale = scale_for(float(sums.max() - sums.min()))
    return replace(sample, values=frozen(sums)), float_quantizer(sums, scale)


@kernel
def _add_columns(rows: Array, origin: Array, factors: Array, sums: Array) -> None:
    n_columns, width = rows.shape[1], sums.shape[1]
    for i in range(len(rows)):
        for first in range(0, n_columns, width):
            for j in range(np.uint64(min(width, n_columns - first))):
                column = np.uint64(first) + j
                sums[i, j] += (rows[i, column] - origin[column]) * factors[column]
