"""The sample that a large fit works on, held as codes: int16 where they suit, or else float32."""

import operator
from dataclasses import dataclass

import numpy as np

from densemeans.engine.compiling import kernel
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, Block, Rows, State, frozen
from densemeans.geometry.codes import Quantizer, aligned_lines, code_length, encode
from densemeans.geometry.samples import draw_numbers
from densemeans.kmeans.coreset import build_coreset
from densemeans.kmeans.problem import Problem

# Codes are fetched this many cells at a time, so that the sample is never held twice.
_FETCHED_CELLS = 2**24
_LANDMARKS = 64


@dataclass(frozen=True)
class Points:
    """Distinct rows in canonical order, as ``(row - origin) * zoom``, with weights of mean 1."""

    values: Array
    weights: Array
    exact: bool
    source: Quantizer  # What made the values from the rows.
    spherical: bool

    @property
    def quantizer(self) -> Quantizer:
        """The quantiser that leaves the values as they are."""
        return Quantizer(np.zeros_like(self.source.origin), 1.0, 1.0, self.source.integer)

    def as_rows(self, values: Array) -> Array:
        """Some values, or their means, in the rows' units."""
        rows = np.divide(values, self.source.zoom, dtype=np.float64)
        rows += self.source.origin[: values.shape[1]]
        return rows


def draw_points(problem: Problem, size: int, uniform: bool) -> Points:
    """All distinct rows if there are at most ``size``, or else a sample of that size."""
    announce("Sampling")
    rows, box = problem.rows, problem.box
    drawn = (
        draw_numbers(rows.fresh(), size)
        if uniform
        else build_coreset(rows, problem.n_clusters, size, box, draw_numbers)
    )
    landmarks = _fetch(rows, drawn.values[:_LANDMARKS], None)
    quantizer = problem.space(landmarks).quantizer
    values, weights = _fetch(rows, drawn.values, quantizer), drawn.weights / drawn.weights.mean()
    return Points(frozen(values), frozen(weights), drawn.exact, quantizer, problem.spherical)


def _fetch(rows: Rows, numbers: Array, quantizer: Quantizer | None) -> Array:
    """The rows of these numbers, as codes if there is a quantiser."""
    dtype = np.float64 if quantizer is None else np.int16 if quantizer.integer else np.float32
    values, places = np.empty((len(numbers), rows.n_columns), dtype), numbers.argsort()
    step = max(_FETCHED_CELLS // rows.n_columns, 1)
    for first in range(0, len(places), step):
        some = places[first : first + step]
        for part in rows.fresh().fold(_fetch_step, numbers[some], quantizer, combine=operator.add):
            values[some[: len(part)]], some = part, some[len(part) :]
    return values


def _fetch_step(
    block: Block, state: State, numbers: Array, quantizer: Quantizer | None
) -> list[Array]:
    first, stop = numbers.searchsorted([block.span.start, block.span.stop])
    picks = numbers[first:stop] - block.start
    return [
        block.values[picks] if quantizer is None else encode_points(block.values, picks, quantizer)
    ]


def encode_points(rows: Array, picks: Array, quantizer: Quantizer) -> Array:
    """The picked rows as the values of `Points`."""
    codes = _encoded(rows, picks, quantizer)
    return codes.view(np.int16 if quantizer.integer else np.float32)[:, : rows.shape[1]]


@kernel
def _encoded(rows: Array, picks: Array, quantizer: Quantizer) -> Array:
    n_codes = code_length(rows.shape[1], quantizer)
    line, codes = aligned_lines(1, n_codes), np.empty((len(picks), n_codes), np.int32)
    for at in range(len(picks)):
        encode(rows, picks[at], quantizer, line, np.int64(0))
        for j in range(n_codes):
            codes[at, j] = line[0, j]
    return codes
