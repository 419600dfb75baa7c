"""What is to be clustered, with the facts about it that seeding and search share."""

from dataclasses import dataclass, field

import numpy as np

from densemeans.engine.once import once
from densemeans.engine.progress import announce
from densemeans.engine.rows import Array, Rows
from densemeans.errors import InputError
from densemeans.geometry.samples import Sample, draw_sample
from densemeans.geometry.space import Space, make_space
from densemeans.geometry.survey import Box, bounding_box
from densemeans.kmeans.coreset import build_coreset
from densemeans.kmeans.lloyd import pass_cost

# With 200 rows per cluster, the best solutions of a sample are within about 0.5% of the data's.
# Where rows are cheap, more of them come closer; where they are wide, memory sets the limit.
_ROWS_PER_CLUSTER, _FEWEST_PER_CLUSTER = 200, 16
_CHEAP_PASS, _FEWEST_ROWS, _MOST_CHEAP_ROWS, _MOST_CELLS = 2.4e7, 4096, 20_480, 2**22
# Sparse rows cost less than their centres do, and it takes many to show their rarer columns.
_SPARSE_ROWS = 50_000
_QUICK_PER_CLUSTER, _QUICK_ROWS = 2, 1024
# Scaled differences below these have no square in float32, which the search uses, or in float64.
_LEAST_SINGLE, _LEAST_DOUBLE = 2.0**-74, 2.0**-500


@dataclass
class Problem:
    """Rows and a number of clusters. If ``spherical``, rows and centres have unit length."""

    rows: Rows
    n_clusters: int
    spherical: bool = False
    quick: bool = False  # Seed from a few uniformly drawn rows per cluster.
    _samples: dict[tuple[int, bool], Sample] = field(default_factory=dict, repr=False)

    @once
    def box(self) -> Box:
        """The box around the rows. Asking for it checks that every cell is finite."""
        return bounding_box(self.rows)

    @property
    def sample_size(self) -> int:
        """The rows that the default seeding and the search work on."""
        k, n_columns = self.n_clusters, self.rows.width
        if self.quick:
            return max(_QUICK_PER_CLUSTER * k, _QUICK_ROWS)
        if self.rows.sparse:
            return max(_ROWS_PER_CLUSTER * k, _SPARSE_ROWS)
        cheap = min(int(_CHEAP_PASS / pass_cost(1, n_columns, k)), _MOST_CHEAP_ROWS)
        wanted = min(max(_ROWS_PER_CLUSTER * k, cheap), _MOST_CELLS // (n_columns + 16))
        return max(wanted, _FEWEST_PER_CLUSTER * k, _FEWEST_ROWS)

    def sample(self, size: int | None = None, uniform: bool = False) -> Sample:
        """All the distinct rows if there are at most ``size``, or else a coreset of that size.

        A ``uniform`` one does not favour far rows, and costs less.
        """
        size, uniform = size or self.sample_size, uniform or self.quick
        if (size, uniform) not in self._samples:
            announce("Sampling")
            box = self.box  # Either kind needs finite cells.
            self._samples[size, uniform] = (
                draw_sample(self.rows.fresh(), size)
                if uniform
                else build_coreset(self.rows, self.n_clusters, size, box)
            )
            _require_resolution(self._samples[size, uniform], self.n_clusters, box)
        return self._samples[size, uniform]

    def space(self, landmarks: Array, sample: Sample | None = None) -> Space:
        """The space of all rows, or of a sample, for centres among them and the ``landmarks``."""
        rows = self.rows if sample is None else sample.rows(self.rows.n_jobs)
        return make_space(rows, landmarks, self.n_clusters, self.spherical, self.box)


def _require_resolution(sample: Sample, n_clusters: int, box: Box) -> None:
    """Refuse rows of which a few lie so far out that the others cannot be told apart."""
    n_rows = len(sample.weights)
    least = _LEAST_SINGLE if n_rows > n_clusters else _LEAST_DOUBLE
    few = sample.values[np.arange(min(n_rows, 5))].astype(np.float64)
    distances = abs(few[:, None] - few).max(axis=2) * box.scale
    if np.count_nonzero(distances < least) == len(few):  # As good as always.
        return
    cells, middle = set(), np.median(few, axis=0)
    for row in range(n_rows):
        cells.add((np.rint((sample.values[[row]] - middle) * box.scale / least) + 0.0).tobytes())
        if len(cells) >= min(n_clusters, n_rows):
            return
    column = int((box.high - box.low).argmax())
    raise InputError(
        f"column {column} runs from {box.low[column]:.3g} to {box.high[column]:.3g}, and beside "
        f"that most rows are too close to part into {n_clusters} clusters; correct or drop the "
        "outlying values, or use TablePreparer"
    )
