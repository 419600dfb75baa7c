"""Telling the watcher of a stream that something new has appeared."""

from typing import Any

from densemeans.cli.terminal import say

# An announcement names the columns in which the cluster differs most, at most this many.
_TELLING = 6


def announce(estimator: Any, clusters: list[int]) -> None:
    """One line on standard error for each of these clusters."""
    if clusters:
        table = estimator.describe()
        lines = (
            f"New cluster {cluster}, first seen in row {table.first_seen[cluster] + 1:,} "
            f"of the stream: {_traits(table, cluster)}"
            for cluster in clusters
        )
        say(lines, err=True)


def _traits(table: Any, cluster: int) -> str:
    """The cluster's typical values in the columns where the largest cluster's differ most."""
    values = table.iloc[:, 2:]
    own, usual = values.loc[cluster], values.loc[table["size"].drop(cluster).idxmax()]
    numbers = values.select_dtypes("number")
    spans = (numbers.max() - numbers.min()).replace(0, 1)
    offsets = (own[spans.index] - usual[spans.index]).abs().astype(float) / spans
    offsets = offsets.reindex(values.columns).fillna((own != usual) * 2.0)
    telling = offsets.sort_values(ascending=False, kind="stable").index[:_TELLING]
    shown = {name: f"{own[name]:.4g}" if name in numbers else own[name] for name in telling}
    return ", ".join(f"{name} {value}" for name, value in shown.items())
