"""Records of arrays that have an entry for each of the same things."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Columns:
    """A base for such records, which can then be indexed and joined with ``+``."""

    def __post_init__(self) -> None:
        if len({len(part) for part in self._parts()}) > 1:
            raise ValueError(f"the arrays of its {type(self).__name__} differ in length")

    def _parts(self) -> list[Any]:
        return list(vars(self).values())

    def __len__(self) -> int:
        return len(self._parts()[0])

    def __getitem__(self, which: Any) -> Self:
        return type(self)(*(part[which] for part in self._parts()))

    def __add__(self, other: Self) -> Self:
        pairs = zip(self._parts(), other._parts(), strict=True)
        return type(self)(
            *(a + b if isinstance(a, Columns) else np.concatenate([a, b]) for a, b in pairs)
        )
