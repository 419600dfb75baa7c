"""Rows of a small type, such as float16 or int8, which become float64 only a block at a time."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from densemeans.engine.rows import Array, ArrayRows, Block, Rows, State, frozen

# Below this many cells a float64 copy takes under 128 MB, and spares converting in every pass.
_COPIED_CELLS = 2**24
Change = Callable[[Array], Array]


def is_narrow(X: Any) -> bool:
    """Whether ``X`` is a large matrix of numbers that take one or two bytes each."""
    plain = type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.dtype.kind in "fiub"
    return plain and X.itemsize <= 2 and X.size > _COPIED_CELLS


class NarrowRows(Rows):
    """They give the results of their float64 copy."""

    dtype = np.dtype(np.float64)

    def __init__(self, values: Array, weights: Array | None, n_jobs: int | None) -> None:
        self._held = ArrayRows(values, weights, n_jobs)
        self._changes: tuple[Change, ...] = ()
        (self.n_rows, self.n_columns), self.n_jobs = values.shape, n_jobs

    def fold(
        self,
        step: Callable[..., Any],
        *params: Any,
        combine: Callable[[Any, Any], Any] | None = None,
    ) -> Any:
        def widened(block: Block, state: State) -> Any:
            values = block.values.astype(np.float64)
            for change in self._changes:
                values = change(frozen(values))
            return step(block._replace(values=frozen(values)), state, *params)

        return self._held.fold(widened, combine=combine)

    def collect(self, name: str) -> Array:
        return self._held.collect(name)

    def fresh(self) -> Self:
        twin = copy.copy(self)
        twin._held = self._held.fresh()
        return twin

    def mapped(self, change: Change) -> Rows:
        twin = self.fresh()
        twin._changes = *self._changes, change
        return twin
