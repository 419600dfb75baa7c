"""Union-find: disjoint sets as an array of parents, which threads may share."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from densemeans.engine.compiling import inner
from densemeans.engine.lanes import address
from densemeans.engine.rows import Array


def _type_swap(typing: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    """Atomically put ``value`` at ``array[index]`` if ``expected`` is there, and say if it was."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = address(context, builder, signature.args, values)
        return builder.extract_value(builder.cmpxchg(place, *values[2:], "seq_cst"), 1)

    return types.boolean(array, types.int64, types.int64, types.int64), emit


_swap_if: Any = intrinsic(_type_swap)


@inner
def root_of(parents: Array, at: int) -> int:
    """The member that stands for a set. The path to it is shortened on the way."""
    parent = parents[np.uint64(at)]
    while True:
        above = parents[np.uint64(parent)]
        if above == parent:
            return parent
        parents[np.uint64(at)] = above
        at, parent = parent, above


@inner
def unite(parents: Array, first: int, second: int) -> None:
    """Hang the later root under the earlier, so that no race can close a loop."""
    while True:
        first, second = root_of(parents, first), root_of(parents, second)
        later = max(first, second)
        if first == second or _swap_if(parents, later, later, min(first, second)):
            return
