"""Synthetic inputs for the suites that sweep over shapes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from benchmarks.harness import synthetic_rows

_COPIES = 250  # Of each row, where rows are repeated.


@dataclass(frozen=True)
class Shape:
    """Overlapping blobs, as many as k unless ``n_blobs`` says otherwise, or Cauchy noise."""

    n_rows: int
    n_columns: int
    k: int
    kind: Literal["", "repeated", "Cauchy", "sorted"] = ""
    n_blobs: int | None = None

    def __str__(self) -> str:
        size = f"{self.n_rows:,} × {self.n_columns:,} {self.kind}".strip()
        return f"{size}, k = {self.k:,}"

    def rows(self) -> np.ndarray:
        if self.kind == "Cauchy":
            return np.random.default_rng(0).standard_cauchy((self.n_rows, self.n_columns))
        copies = _COPIES if self.kind == "repeated" else 1
        X = synthetic_rows(self.n_rows // copies, self.n_columns, self.n_blobs or self.k)
        # Enough noise for the blobs to overlap, whatever the number of columns.
        X += np.random.default_rng(1).standard_normal(X.shape) * self.n_columns**0.25
        return X[X[:, 0].argsort()] if self.kind == "sorted" else np.tile(X, (copies, 1))

    def workload(self) -> tuple[np.ndarray, int]:
        return self.rows(), self.k
