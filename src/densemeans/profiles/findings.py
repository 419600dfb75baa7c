"""What the command's summary and the report both say of a clustering."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from densemeans.engine.rows import Array
from densemeans.profiles.columns import NOISE, ColumnProfile
from densemeans.profiles.evidence import Evidence, gather_evidence
from densemeans.profiles.fitted import Clustering
from densemeans.profiles.matrices import Matrix, matrix_of, with_hashes
from densemeans.profiles.names import verdict
from densemeans.profiles.profile import describe
from densemeans.profiles.topics import Topic


@dataclass(frozen=True)
class Findings:
    """A clustering, its rows as numbers, its columns by group, and the groups' names."""

    clustering: Clustering
    matrix: Matrix
    summaries: dict[str, ColumnProfile]
    names: list[str]
    evidence: Evidence | None
    #: One for each group, if vectors or text were clustered and there is text to show.
    topics: list[Topic] | None

    @property
    def verdict(self) -> str:
        groups = self.clustering.groups
        noise = int(groups.sizes[groups.ids == NOISE].sum()) - groups.n_empty
        judged = self.evidence.verdict if self.evidence else None
        return verdict(
            groups.n_clusters,
            judged,
            noise=noise,
            empty=groups.n_empty,
        )

    @property
    def alternatives(self) -> tuple[int, ...]:
        """The next best numbers of clusters, if the method chose theirs."""
        if self.selection and self.selection.runner_up:
            return (self.selection.runner_up,)
        return self.clustering.model.fitted("alternatives_") or ()

    @property
    def irrelevant(self) -> list[str]:
        """The columns that the method was given, and found to go with nothing."""
        relevant, sources = self.clustering.model.fitted("relevant_features_"), self.matrix.sources
        if relevant is None or len(sources) != len(relevant):
            return []
        used = {name for name, kept in zip(sources, relevant, strict=True) if kept}
        return [name for name in dict.fromkeys(sources) if name not in used]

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
    judging: Callable[[Array], Evidence | None] | None = None,
    trained_on: bool = False,
) -> Findings:
    """Summarise ``columns``, and name and judge the groups.

    Rows that are ``prepared`` are not prepared again. If the clustering's rows are only a sample,
    ``judging`` judges the clusters with some ids on all the rows.
    """
    matrix = matrix_of(clustering, prepared)
    clustering, groups = with_hashes(clustering, matrix), clustering.groups
    summaries, names, topics = describe(clustering, columns, matrix)
    ids, labels = groups.ids[: groups.n_clusters], groups.ids[groups.of_row]
    if judging is not None:
        evidence = judging(ids)
    else:
        model = clustering.model
        evidence = gather_evidence(model, matrix.rows(), labels, ids, matrix.known, trained_on)
    return Findings(clustering, matrix, summaries, names, evidence, topics)
