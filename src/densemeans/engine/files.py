"""Rows that stay on disk, with their state, and pass through memory a block at a time."""

import copy
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from densemeans.engine.filled import FilledRows
from densemeans.engine.rows import Array, Rows, State, block_bounds, make_block
from densemeans.engine.scratch import Scratch
from densemeans.engine.threads import fold_tasks
from densemeans.errors import InputError


class FileArray:
    """An array in a temporary file. A slice of its rows, or ``np.asarray``, reads it."""

    def __init__(self, parts: Iterable[Array] = ()) -> None:
        self._scratch = Scratch()
        self.shape: tuple[int, ...] = ()
        for part in parts:
            self.append(part)

    def append(self, part: Array) -> None:
        """Add rows of the same width, and of a type that loses nothing."""
        if not self.shape:
            self.shape, self.dtype = (0, *part.shape[1:]), part.dtype
        if part.shape[1:] != self.shape[1:]:
            raise InputError(f"a block of shape {part.shape} does not fit the ones before it")
        if not np.can_cast(part.dtype, self.dtype):
            raise InputError(f"a block of {part.dtype} follows some of {self.dtype}; use one type")
        self._scratch.write(np.ascontiguousarray(part, self.dtype).reshape(-1))
        self.shape = (len(self) + len(part), *part.shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Array:
        start, stop, step = rows.indices(len(self))
        if step != 1:
            raise IndexError("an array on disk gives only consecutive rows")
        return self._scratch.read(*self._extent(start, max(start, stop)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def view(self, start: int, stop: int) -> Array:
        """Some rows, read-only and not copied."""
        return self._scratch.view(*self._extent(start, stop))

    def _extent(self, start: int, stop: int) -> tuple[int, tuple[int, ...], Any]:
        offset = start * math.prod(self.shape[1:]) * self.dtype.itemsize
        return offset, (stop - start, *self.shape[1:]), self.dtype


class FileRows(Rows):
    """Rows in a temporary file, cut into the same blocks as in memory, so with the same results.

    Examples
    --------
    >>> from densemeans import KMeans
    >>> rows = FileRows(np.array([[start], [start + 1.0]]) for start in (0, 2, 50))
    >>> np.asarray(KMeans(2).fit(rows).labels_).tolist()
    [0, 0, 0, 0, 1, 1]
    """

    def __init__(self, parts: Iterable[Array], n_jobs: int | None = None) -> None:
        self.values, known, filled = FileArray(), FileArray(), False
        for part in parts:
            self.values.append(_floats(part))
            shares = part.known if isinstance(part, FilledRows) else None
            known.append(np.ones(len(part), np.float32) if shares is None else shares)
            filled |= shares is not None
        if not self.values.shape or not math.prod(self.values.shape):
            raise InputError("the blocks hold no values; give at least one row")
        #: As for `FilledRows`.
        self.known = known if filled else None
        self.n_rows, self.n_columns = self.values.shape
        self.dtype, self.n_jobs = self.values.dtype, n_jobs
        self._bounds = block_bounds(self.n_rows, self.n_columns)
        self._states = _States()
        self._weights: Array | FileArray | None = None

    def weighted(self, weights: "Array | FileArray | None", n_jobs: int | None = None) -> Self:
        """The same rows with these weights, which have been checked, and on these threads."""
        twin = self.fresh()
        twin._weights, twin.n_jobs = weights, self.n_jobs if n_jobs is None else n_jobs
        return twin

    def fold(
        self,
        step: Callable[..., Any],
        *params: Any,
        combine: Callable[[Any, Any], Any] | None = None,
    ) -> Any:
        def task(at: int) -> Any:
            start, stop = self._bounds[at]
            state = self._states.load(at)
            weights = None if self._weights is None else self._weights[start:stop]
            block = make_block(self.values.view(start, stop), weights, start)
            partial = step(block, state, *params)
            self._states.store(at, state)
            return partial

        if len(self._bounds) == 1:
            return task(0)
        return fold_tasks(task, len(self._bounds), self.n_jobs, combine)

    def collect(self, name: str) -> FileArray:
        return FileArray(self._states.load(at)[name] for at in range(len(self._bounds)))

    def fresh(self) -> Self:
        twin = copy.copy(self)
        twin._states = _States()
        return twin

    def mapped(self, change: Callable[[Array], Array]) -> Rows:
        parts = (change(self.values.view(*bounds)) for bounds in self._bounds)
        changed = FileRows((part.astype(self.dtype, copy=False) for part in parts), self.n_jobs)
        return changed.weighted(self._weights)


class _Slot(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class _States:
    """Every block's state in one file, in which an array is rewritten where it stands."""

    def __init__(self) -> None:
        self._scratch = Scratch()
        self._slots: dict[int, dict[str, _Slot]] = {}
        # Kept after a step drops an array, so that the file does not grow with each pass.
        self._offsets: dict[tuple[int, str, int], int] = {}

    def load(self, at: int) -> State:
        return {name: self._scratch.read(*slot) for name, slot in self._slots.get(at, {}).items()}

    def store(self, at: int, state: State) -> None:
        slots = {}
        for name, array in state.items():
            key, flat = (at, name, array.nbytes), np.ascontiguousarray(array).reshape(-1)
            self._offsets[key] = self._scratch.write(flat, self._offsets.get(key))
            slots[name] = _Slot(self._offsets[key], array.shape, array.dtype)
        self._slots[at] = slots


def _floats(part: Array) -> Array:
    part = np.ma.filled(part.astype(float), np.nan) if np.ma.is_masked(part) else np.asarray(part)
    if part.ndim != 2:
        raise InputError(f"a block has shape {part.shape}; give blocks of rows × columns")
    try:
        return part if part.dtype == np.float32 else part.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"a block holds more than numbers ({error}); use TablePreparer") from None
