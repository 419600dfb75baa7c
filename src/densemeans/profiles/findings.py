"""What the command's summary and the report both say of a clustering."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from densemeans.profiles.columns import NOISE, ColumnProfile
from densemeans.profiles.fitted import Clustering
from densemeans.profiles.matrices import Matrix, clarity_of, matrix_of, with_hashes
from densemeans.profiles.names import verdict
from densemeans.profiles.profile import describe
from densemeans.selection.clarity import Clarity


@dataclass(frozen=True)
class Findings:
    """A clustering, its rows as numbers, its columns by group, and the groups' names."""

    clustering: Clustering
    matrix: Matrix
    summaries: dict[str, ColumnProfile]
    names: list[str]
    clarity: Clarity | None

    @property
    def verdict(self) -> str:
        groups = self.clustering.groups
        noise = int(groups.sizes[groups.ids == NOISE].sum()) - groups.n_empty
        return verdict(groups.n_clusters, self.clarity, noise=noise, empty=groups.n_empty)

    @property
    def selection(self) -> Any:
        """How k was chosen, if it was and the clusters are as many. A method may fill fewer."""
        selection = self.clustering.model.fitted("selection_")
        same = selection and selection.n_clusters == self.clustering.groups.n_clusters
        return selection if same else None


def find(
    clustering: Clustering,
    columns: Iterable[str],
    prepared: np.ndarray | None = None,
    clarity: Clarity | None = None,
) -> Findings:
    """Summarise ``columns``, and name and judge the groups. What is given is not made again."""
    matrix = matrix_of(clustering, prepared)
    clustering, groups = with_hashes(clustering, matrix), clustering.groups
    summaries, names = describe(clustering, columns)
    clarity = clarity or clarity_of(clustering.model, matrix, groups.ids[groups.of_row])
    return Findings(clustering, matrix, summaries, names, clarity)
