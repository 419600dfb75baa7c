"""What the command's summary and the report both say of a clustering."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from densemeans.analysis.fitted import Clustering
from densemeans.analysis.names import verdict
from densemeans.analysis.placement import clarity_of, matrix_of
from densemeans.analysis.profiles import describe
from densemeans.analysis.summaries import NOISE, Summary

if TYPE_CHECKING:
    from densemeans.selection.clarity import Clarity


@dataclass(frozen=True)
class Findings:
    """A clustering, its rows as numbers, its columns by group, and the groups' names."""

    clustering: Clustering
    matrix: np.ndarray
    summaries: dict[str, Summary]
    names: list[str]
    clarity: "Clarity | None"

    @property
    def verdict(self) -> str:
        groups = self.clustering.groups
        noise = int(groups.sizes[groups.ids == NOISE].sum())
        return verdict(groups.n_clusters, self.clarity, noise=noise)


def find(
    clustering: Clustering,
    columns: Iterable[str],
    prepared: np.ndarray | None = None,
    clarity: "Clarity | None" = None,
) -> Findings:
    """Summarise ``columns``, and name and judge the groups. What is given is not made again."""
    summaries, names = describe(clustering, columns)
    matrix = matrix_of(clustering, prepared)
    return Findings(clustering, matrix, summaries, names, clarity or clarity_of(clustering, matrix))
