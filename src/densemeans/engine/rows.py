"""The seam between algorithms and where their data live: blocks, steps and runners."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from densemeans.engine.sparse import SparseValues
from densemeans.engine.threads import fold_tasks
from densemeans.errors import NotFiniteError

Array = NDArray[Any]
State = dict[str, Array]
Shape = tuple[int, ...]

# Measured: below the first size a block costs less than handing it to a thread; above the second
# too few blocks are left to share out. A row costs about as much as eight of its cells.
_FEWEST_CELLS, _USUAL_CELLS, _MOST_CELLS, _ROW_OVERHEAD = 2**16, 2**20, 2**23, 8
# Wide blocks keep this many rows, or their per-cluster sums would outweigh the rows themselves.
_WIDE_ROWS = 8192
# Measured: a stored cell of a sparse row costs about as much as this many dense ones.
_SPARSE_CELL = 3
# State above this size is kept in one array over all rows. Below it, joining the parts is cheap.
_LODGED_BYTES = 2**21


class Block(NamedTuple):
    """Consecutive rows (read-only, C order), their float64 weights, and the first one's number."""

    values: Array
    weights: Array
    start: int

    @property
    def span(self) -> slice:
        """The block's place among all rows."""
        return slice(self.start, self.start + len(self.values))


class Rows(ABC):
    """Weighted rows, wherever they live, and the state that steps keep beside each block.

    An algorithm reaches its data only through ``fold``, so it is written once for arrays, files
    and clusters of machines.
    """

    n_rows: int
    n_columns: int
    dtype: np.dtype[Any]
    n_jobs: int | None
    sparse = False

    @property
    def width(self) -> int:
        """What a row costs, as a number of dense columns."""
        return self.n_columns

    @abstractmethod
    def fold(
        self,
        step: Callable[..., Any],
        *params: Any,
        combine: Callable[[Any, Any], Any] | None = None,
    ) -> Any:
        """Call ``step(block, state, *params)`` on each block, and combine the results in order.

        ``state`` is the block's own dict of arrays, with an entry per row, which the step may
        change. A step is a module-level function, and returns a small partial result. ``combine``
        is associative, and may reuse its first argument.
        """

    @abstractmethod
    def collect(self, name: str) -> Any:
        """One array of the state, over all rows: lazy where the rows are not in memory."""

    @abstractmethod
    def fresh(self) -> Self:
        """The same rows with an empty state."""

    @abstractmethod
    def mapped(self, change: Callable[[Array], Array]) -> "Rows":
        """Rows whose values are ``change(values)``, which treats each row alone and keeps shape."""

    def fill(self, write: Callable[..., None], shape: Shape, dtype: Any, *params: Any) -> Any:
        """An array with an entry of ``shape`` per row, from ``write(block, out, *params)``."""
        rows = self.fresh()
        rows.fold(_fill_step, write, shape, dtype, params)
        return rows.collect("out")


def _fill_step(
    block: Block, state: State, write: Callable[..., None], shape: Shape, dtype: Any, params: Any
) -> None:
    state["out"] = np.empty((len(block.weights), *shape), dtype)
    write(block, state["out"], *params)


class ArrayRows(Rows):
    """Rows in memory, or mapped into it, worked on by threads."""

    def __init__(
        self, values: Array, weights: Array | None = None, n_jobs: int | None = None
    ) -> None:
        self.values = frozen(values)
        self.n_rows, self.n_columns = values.shape
        self.dtype, self.n_jobs = values.dtype, n_jobs
        self._weights = None if weights is None else frozen(weights, np.float64)
        self.sparse = isinstance(values, SparseValues)
        self._blocks = [
            make_block(self.values[a:b], None if weights is None else self.weights[a:b], a)
            for a, b in block_bounds(self.n_rows, self.width)
        ]
        self._states: list[State] = [{} for _ in self._blocks]

    @property
    def width(self) -> int:
        if not self.sparse:
            return self.n_columns
        stored = self.values.nbytes // (self.dtype.itemsize + 4)
        return min(_SPARSE_CELL * stored // self.n_rows + 1, self.n_columns)

    @property
    def weights(self) -> Array:
        """The weight of every row."""
        return unit_weights(self.n_rows) if self._weights is None else self._weights

    def fold(
        self,
        step: Callable[..., Any],
        *params: Any,
        combine: Callable[[Any, Any], Any] | None = None,
    ) -> Any:
        blocks, states = self._blocks, self._states
        if len(blocks) == 1:
            return step(blocks[0], states[0], *params)
        wholes: State = {}

        def task(at: int) -> Any:
            known = set(states[at])
            partial = step(blocks[at], states[at], *params)
            for name in states[at].keys() - known:
                self._lodge(blocks[at], states[at], name, wholes)
            return partial

        return fold_tasks(task, len(blocks), self.n_jobs, combine)

    def _lodge(self, block: Block, state: State, name: str, wholes: State) -> None:
        """Make a block's new array a part of one over all rows, if that is large.

        The allocator would keep many small arrays after they are freed, and ``collect`` would
        have to copy them.
        """
        array = state[name]
        if array[:1].nbytes * self.n_rows > _LODGED_BYTES and self._whole_of(array) is None:
            shape = self.n_rows, *array.shape[1:]
            whole = wholes[name] if name in wholes else np.empty(shape, array.dtype)
            state[name] = wholes.setdefault(name, whole)[block.span]
            state[name][...] = array

    def collect(self, name: str) -> Array:
        parts = [state[name] for state in self._states]
        if len(parts) == 1:
            return parts[0]
        whole = self._whole_of(parts[0])
        if whole is not None and all(part.base is whole for part in parts):
            return whole
        return np.concatenate(parts)

    def _whole_of(self, part: Array) -> Array | None:
        shape = self.n_rows, *part.shape[1:]
        return part.base if getattr(part.base, "shape", None) == shape else None

    def fill(self, write: Callable[..., None], shape: Shape, dtype: Any, *params: Any) -> Array:
        whole = np.empty((self.n_rows, *shape), dtype)
        self.fold(lambda block, _: write(block, whole[block.span], *params))
        return whole

    def fresh(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, _states=[{} for _ in self._blocks])
        return twin

    def mapped(self, change: Callable[[Array], Array]) -> Rows:
        if self.sparse:
            return ArrayRows(change(self.values), self._weights, self.n_jobs)
        values = self.fill(
            lambda block, out: np.copyto(out, change(block.values)), (self.n_columns,), self.dtype
        )
        return ArrayRows(values, self._weights, self.n_jobs)

    def whole(self) -> Self:
        """The same rows as a single block, for work too small to share among threads."""
        twin = self.fresh()
        twin._blocks, twin._states = [Block(self.values, self.weights, 0)], [{}]
        return twin


def block_bounds(n_rows: int, n_columns: int) -> list[tuple[int, int]]:
    """Where blocks start and stop. Only the shape counts, never the number of threads."""
    cost = n_columns + _ROW_OVERHEAD
    longest = max(_USUAL_CELLS // cost, min(_WIDE_ROWS, _MOST_CELLS // cost), 64)
    count = max(-(-n_rows // longest), min(n_rows * cost // _FEWEST_CELLS, 4), 1)
    if count > 1:
        count = min(count + count % 2, n_rows)
    return [(n_rows * at // count, n_rows * (at + 1) // count) for at in range(count)]


def make_block(values: Array, weights: Array | None, start: int) -> Block:
    """A block in the one form that kernels are compiled for."""
    given = unit_weights(len(values)) if weights is None else frozen(weights, np.float64)
    return Block(frozen(values), given, start)


def require_finite(block: Block) -> None:
    """Raise for the block's first cell that is not finite, if it has one."""
    if isinstance(block.values, SparseValues):
        cells = block.values.matrix.tocoo()
        for at in np.flatnonzero(~np.isfinite(cells.data))[:1]:
            raise NotFiniteError(
                cells.data[at], block.start + int(cells.row[at]), int(cells.col[at])
            )
        return
    finite = np.isfinite(block.values)
    if not finite.all():
        row, column = divmod(int(finite.argmin()), finite.shape[1])
        raise NotFiniteError(float(block.values[row, column]), block.start + row, column)


def frozen(values: Array, dtype: Any = None) -> Array:
    """A read-only view in C order; a copy only if the layout or the type calls for one."""
    if isinstance(values, SparseValues):
        return values
    view = np.ascontiguousarray(values, dtype)
    if view.flags.writeable:
        view = view.view()
        view.flags.writeable = False
    return view


def unit_weights(n_rows: int) -> Array:
    """Read-only ones, shared between blocks."""
    if n_rows > _USUAL_CELLS:
        return frozen(np.ones(n_rows))
    return _ones(n_rows.bit_length())[:n_rows]


@lru_cache(maxsize=8)
def _ones(power: int) -> Array:
    return frozen(np.ones(2**power))


def add_each(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    """Combine partial results that are tuples of sums."""
    return tuple(a + b for a, b in zip(first, second, strict=True))
