"""What a mixture says of each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State, add_each, require_finite
from densemeans.geometry.samples import round_bits
from densemeans.kmeans.lloyd import size_order
from densemeans.mixture.model import DIAGONAL, Mixture, Terms
from densemeans.mixture.sweep import sweep


@dataclass(frozen=True, eq=False)
class Assignment:
    """Memberships and labels, lazy where the rows are not in memory, and each label's weight."""

    memberships: Any
    labels: Any
    sizes: Array


def labels_of(rows: Rows, mixture: Mixture) -> Any:
    """Each row's likeliest component."""
    return rows.fill(_write, (), np.int32, mixture.terms, "labels")


def memberships_of(rows: Rows, mixture: Mixture) -> Any:
    """Each row's chance of coming from each component, in the rows' type."""
    return rows.fill(_write, mixture.weights.shape, rows.dtype, mixture.terms, "memberships")


def scores_of(rows: Rows, mixture: Mixture) -> Any:
    """The logarithm of the density at each row."""
    return rows.fill(_write, (), np.float64, mixture.terms, "scores")


def likelihood(rows: Rows, mixture: Mixture) -> tuple[float, float]:
    """The rows' mean log-likelihood, and their total weight."""
    log_likelihood, weight = rows.fold(_likelihood_step, mixture.terms, combine=add_each)
    return float(log_likelihood / weight), float(weight)


def by_size(rows: Rows, mixture: Mixture) -> Mixture:
    """The mixture with its components in order of the falling weight of their rows."""
    sizes = rows.fold(_size_step, mixture.terms, combine=np.add)
    return mixture.take(size_order(round_bits(sizes, 40), round_bits(mixture.means, 20)))


def assign(rows: Rows, mixture: Mixture) -> Assignment:
    """Memberships and labels in one pass."""
    rows, shape = rows.fresh(), (rows.n_rows, len(mixture.weights))
    whole = np.empty(shape, rows.dtype) if isinstance(rows, ArrayRows) else None
    sizes = rows.fold(_assign_step, mixture.terms, whole, combine=np.add)
    return Assignment(rows.collect("memberships"), rows.collect("labels"), round_bits(sizes, 40))


def draw_rows(mixture: Mixture, count: int, rng: Any) -> tuple[Array, Array]:
    """Random rows, and the component of each."""
    sizes = rng.multinomial(count, mixture.weights / mixture.weights.sum())
    factors = np.broadcast_to(mixture.factors, (len(sizes), *mixture.factors.shape[1:]))
    parts = []
    for size, mean, factor in zip(sizes, mixture.means, factors, strict=True):
        white = rng.standard_normal((size, len(mean)))
        if mixture.kind == DIAGONAL:
            parts.append(mean + white / factor)
        else:
            parts.append(mean + solve_triangular(factor, white.T, lower=True).T)
    return mixture.units.leave(np.concatenate(parts)), np.repeat(np.arange(len(sizes)), sizes)


def _write(block: Block, out: Any, terms: Terms, name: str) -> None:
    require_finite(block)
    sweep(block.values, block.weights, terms, **{name: out})


def _likelihood_step(block: Block, state: State, terms: Terms) -> tuple[float, float]:
    require_finite(block)
    return sweep(block.values, block.weights, terms).log_likelihood, block.weights.sum()


def _size_step(block: Block, state: State, terms: Terms) -> Array:
    labels = np.empty(len(block.values), np.int32)
    sweep(block.values, block.weights, terms, labels=labels)
    return np.bincount(labels, block.weights, len(terms.heights))


def _assign_step(block: Block, state: State, terms: Terms, whole: Array | None) -> Array:
    shape = len(block.values), len(terms.heights)
    shares = np.empty(shape, block.values.dtype) if whole is None else whole[block.span]
    labels = np.empty(len(shares), np.int32)
    sweep(block.values, block.weights, terms, memberships=shares, labels=labels)
    state["memberships"], state["labels"] = shares, labels
    return np.bincount(labels, block.weights, shape[1])
