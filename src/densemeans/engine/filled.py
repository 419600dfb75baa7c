"""A matrix whose missing values are filled, and that tells how much of each row is its own.

A pipeline hands nothing but the matrix from one step to the next, so the matrix has to say it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class FilledRows(np.ndarray):
    """An array of rows. ``known`` is the share of each row's columns that had a value.

    Picking rows, copying, `astype` and pickling keep ``known``. Anything else gives a plain array.

    >>> rows = filled_rows(np.zeros((3, 2)), np.array([1, 0.5, 0]))
    >>> rows[1:].known.tolist(), type(rows + 1).__name__
    ([0.5, 0.0], 'ndarray')
    """

    known: NDArray[np.float32] | None = None

    def __getitem__(self, which: Any) -> Any:
        values = np.asarray(self)[which]
        if self.known is None or isinstance(which, tuple) or np.ndim(values) != 2:
            return values
        return filled_rows(values, self.known[which])

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> Any:
        return filled_rows, (np.asarray(self), self.known)

    def copy(self, order: Any = "C") -> Any:
        return filled_rows(np.array(self, order=order), self.known)

    def astype(self, *args: Any, **kwargs: Any) -> Any:
        return filled_rows(np.asarray(self).astype(*args, **kwargs), self.known)

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()


def filled_rows(values: NDArray[Any], known: NDArray[Any] | None) -> NDArray[Any]:
    """``values`` with their ``known`` shares, or as they are if every row is whole."""
    if known is None or (known == 1).all():
        return values
    rows = values.view(FilledRows)
    rows.known = known.astype(np.float32, copy=False)
    return rows


def note_known(frame: Any, known: NDArray[Any] | None) -> Any:
    """Note the shares on this very DataFrame. One that is made from it has none."""
    if known is not None:
        vars(frame)["_densemeans_known"] = getattr(frame, "index", None), known
    return frame


def known_of(X: Any) -> NDArray[Any] | None:
    """The known shares of `FilledRows`, or of a DataFrame whose rows have not moved since."""
    if isinstance(X, FilledRows):
        return X.known
    index, known = getattr(X, "__dict__", {}).get("_densemeans_known", (None, None))
    return known if known is not None and getattr(X, "index", None) is index else None


def packed(rows: NDArray[Any]) -> NDArray[Any]:
    """A plain array with the known shares as one more column, which survives any transport."""
    known = known_of(rows)
    return np.column_stack([rows, np.ones(len(rows)) if known is None else known])


def unpacked(pack: NDArray[Any]) -> NDArray[Any]:
    """The rows that were `packed`."""
    return filled_rows(pack[:, :-1], pack[:, -1])


def unpacked_lazily(pack: Any) -> Any:
    """The rows in a Dask array of `packed` chunks. `lazy_pack` finds that array again."""
    rows = pack[:, :-1]
    rows.densemeans_packs = {rows.name: pack}  # Assigning to the array changes its name.
    return rows


def lazy_pack(X: Any) -> Any:
    """The packed array behind the result of `unpacked_lazily`, or None for any other."""
    return vars(X)["densemeans_packs"].get(X.name) if "densemeans_packs" in vars(X) else None
