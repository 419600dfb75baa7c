"""Cluster profiles: a name, a size and typical values for each cluster."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from densemeans.profiles.columns import CategoryProfile, ColumnProfile, Groups, Sizes, summarise
from densemeans.profiles.fitted import Clustering, examine
from densemeans.profiles.matrices import Matrix, matrix_of, with_hashes
from densemeans.profiles.names import name_groups, noise_names
from densemeans.profiles.topics import Topic, find_topics, name_topics
from densemeans.tables.cells.threads import each
from densemeans.tables.preparing.transform import nearest_words
from densemeans.tables.schema.roles import DESCRIBES, UNINFORMATIVE, Role


def profile(
    model: Any, table: Any, *, labels: ArrayLike | None = None, sizes: Sizes | None = None
) -> pd.DataFrame:
    """Describe each cluster in the table's own units.

    Parameters
    ----------
    model : estimator or Pipeline
        A fitted model.
    table : DataFrame or array
        The rows to describe. It may hold columns that the model does not use.
    labels : array of int, optional
        The cluster of each row. By default the model labels the rows.
    sizes : mapping or sequence of int, optional
        The true size of each cluster, when ``table`` is a sample of a larger table.

    Returns
    -------
    DataFrame
        A row for each cluster (-1 is noise) with its ``name``, ``size`` and ``share``, then the
        mean of each column of numbers or dates and the commonest value of each category; for
        ordered answers, the one nearest to the mean rank. A
        column of the table with one of those three names gets the suffix ``" (column)"``.

    Examples
    --------
    >>> import pandas as pd
    >>> from densemeans import KMeans, profile
    >>> table = pd.DataFrame({"income": [20, 21, 22, 80, 82], "visits": [9, 8, 10, 1, 2]})
    >>> profile(KMeans(2).fit(table), table).reset_index(drop=True)
                          name  size  share  income  visits
    0  low income, many visits     3    0.6    21.0     9.0
    1  high income, few visits     2    0.4    81.0     1.5
    """
    clustering = examine(model, table, labels, sizes)
    matrix = None
    if (
        labels is None or clustering.model.encodes
    ):  # Otherwise it need not be able to take the rows.
        clustering = with_hashes(clustering, matrix := matrix_of(clustering))
    summaries, names, _ = describe(clustering, clustering.frame.columns, matrix)
    result = _overview(names, clustering.groups)
    columns = {
        name + " (column)" * (name in result.columns): _typical(summary, clustering.roles.get(name))
        for name, summary in summaries.items()
    }
    return pd.concat([result, pd.DataFrame(columns, index=result.index)], axis=1)


def describe(
    clustering: Clustering, columns: Iterable[str], matrix: Matrix | None
) -> tuple[dict[str, ColumnProfile], list[str], list[Topic] | None]:
    """Summarise the columns that allow it, and name the groups from those in the distance.

    Groups of vectors or text have topics instead, for which the ``matrix`` is needed.
    """
    groups, used = clustering.groups, clustering.used
    if matrix is None or not clustering.model.encodes:
        summaries = _summaries(clustering, columns)
        return summaries, name_groups([summaries[n] for n in used if n in summaries], groups), None
    roles = clustering.roles.values()
    describing = [r.name for r in roles if r.reason == DESCRIBES and r.name in clustering.frame]
    shown = dict.fromkeys(name for name in (*columns, *describing) if name not in used)
    summaries, topics = _summaries(clustering, shown), find_topics(clustering, matrix.values)
    telling = [summaries[name] for name in describing if name in summaries]
    ids = groups.ids[: groups.n_clusters].tolist()
    if topics and (not telling or any(topic.terms for topic in topics)):
        return summaries, name_topics(topics[: len(ids)], ids) + noise_names(groups), topics
    numbered = [f"cluster {number}" for number in ids] + noise_names(groups)
    return summaries, name_groups(telling, groups) if telling else numbered, topics


def _summaries(clustering: Clustering, columns: Iterable[str]) -> dict[str, ColumnProfile]:
    used, roles = set(clustering.used), clustering.roles
    names = [n for n in columns if not (n in roles and roles[n].reason in UNINFORMATIVE)]
    _ = clustering.groups.sampled  # Drawn once, rather than by each thread.
    found = each(
        lambda column: summarise(column, clustering.groups, column.name in used),
        [clustering.values(name) for name in names],
        len(clustering.frame),
    )
    return {summary.name: summary for summary in found if summary}


def _overview(names: list[str], groups: Groups) -> pd.DataFrame:
    columns = {"name": names, "size": groups.sizes, "share": groups.shares}
    return pd.DataFrame(columns, index=pd.Index(groups.ids, name="cluster"))


def _typical(summary: ColumnProfile, role: Role | None) -> Any:
    if isinstance(summary, CategoryProfile):
        return [
            None if np.isnan(shares[0]) else summary.levels[shares.argmax()]
            for shares in summary.shares[:-1]
        ]
    means = summary.means[:-1]
    if role and role.ranks:
        return nearest_words(role, means)
    return pd.to_datetime(means.round(), unit="s") if summary.is_date else means
