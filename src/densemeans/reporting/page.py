"""The report: one HTML page that explains a clustering."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from densemeans.errors import InputError
from densemeans.profiles.columns import Sizes
from densemeans.profiles.findings import Findings, find
from densemeans.profiles.fitted import Clustering, examine
from densemeans.profiles.names import grounds
from densemeans.profiles.placement import flat_map, rank_rows
from densemeans.profiles.shortening import Labels
from densemeans.profiles.topics import text_columns
from densemeans.reporting import sections
from densemeans.reporting.charts import Chart, curve_chart, map_chart
from densemeans.reporting.comparison import comparison_page
from densemeans.reporting.recipe import python_lines
from densemeans.reporting.rendering import Report, render
from densemeans.tables.schema.vectors import is_vectors
from densemeans.workflows.files import Paths, as_paths

# These keep the page readable, and under 3 MB whatever the table. It says what it leaves out.
MAX_CARDS = 60
MAX_HEAT_COLUMNS = 25
HEAT_WIDTH = 11
DISTRIBUTIONS = 6
TYPICAL_ROWS = 3
WORST_ROWS = 10
ROW_COLUMNS = 8


def report(
    model: Any,
    table: Any = None,
    *,
    title: str | None = None,
    source: Paths | None = None,
    command: str | None = None,
    read_options: Mapping[str, Any] | None = None,
    labels: ArrayLike | None = None,
    sizes: Sizes | None = None,
) -> Report:
    """Explain a clustering, or a comparison of methods, in one page that works offline.

    Parameters
    ----------
    model : estimator, Pipeline or DataFrame
        A fitted model, or the result of `compare`.
    table : DataFrame or array
        The rows to describe. It may hold columns that the model does not use. A few of its rows
        are quoted in the page, but never the columns in the preparer's ``ignore``.
    title : str, optional
        The page's title.
    source : path or list of paths, optional
        The files that the table came from, for the heading and the Python lines.
    command : str, optional
        The command line that repeats the result.
    read_options : mapping, optional
        The arguments that `read_table` was given, for the Python lines.
    labels, sizes : optional
        The cluster of each row and the true size of each cluster, as for `profile`.

    Returns
    -------
    Report
        It has ``save(path)`` and ``html``, and a notebook shows it inline.

    Examples
    --------
    >>> import pandas as pd
    >>> from densemeans import KMeans, report
    >>> table = pd.DataFrame({"income": [20, 21, 22, 80, 82], "visits": [9, 8, 10, 1, 2]})
    >>> "high income, few visits" in report(KMeans(2).fit(table), table).html
    True
    """
    if isinstance(model, pd.DataFrame):
        title = title or _title("Comparison of methods", source)
        return comparison_page(model, title=title, command=command)
    if table is None:
        raise InputError("report needs the rows as well as the model: report(model, table)")
    clustering = examine(model, table, labels, sizes).without_ignored()
    findings = find(clustering, clustering.frame.columns)
    return clusters_page(findings, title, source, command, read_options)


def clusters_page(
    findings: Findings,
    title: str | None = None,
    source: Paths | None = None,
    command: str | None = None,
    read_options: Mapping[str, Any] | None = None,
) -> Report:
    """As `report`, from findings on all the columns."""
    return render(
        "clusters.html",
        title=title or _title("Clusters", source),
        command=command,
        python=python_lines(findings.clustering, as_paths(source or ()), read_options or {}),
        **_content(findings),
    )


def _title(subject: str, source: Paths | None) -> str:
    paths = as_paths(source or ())
    return f"{subject} in {Path(paths[0]).name}" if len(paths) == 1 and paths != ["-"] else subject


def _content(findings: Findings) -> dict[str, Any]:
    clustering, matrix, summaries = findings.clustering, findings.matrix, findings.summaries
    frame, groups, used = clustering.frame, clustering.groups, set(clustering.used)
    typical, misfits = rank_rows(clustering, matrix, TYPICAL_ROWS, WORST_ROWS)
    flat = flat_map(clustering, matrix)

    largest = np.argsort(-groups.sizes[: groups.n_clusters], kind="stable")[:MAX_CARDS]
    shown = [*sorted(largest.tolist()), *range(groups.n_clusters, len(groups.ids))]
    ranked = sections.by_importance(list(summaries.values()), groups)
    inside = [summary for summary in ranked if summary.name in used]
    outside = [summary for summary in ranked if summary.name not in used]
    # An identifier lets the reader look a row up, so the first such column leads.
    unsummarised = [name for name in frame.columns if name not in used and name not in summaries]
    texts = text_columns(clustering) if clustering.model.encodes else []
    unsummarised = [n for n in unsummarised if n not in texts and not is_vectors(frame[n])]
    leading = [name for name in unsummarised if frame[name].iloc[:100].map(str).nunique() > 1][:1]
    telling = outside if clustering.model.encodes else inside
    quoted = (leading + texts + [summary.name for summary in telling])[:ROW_COLUMNS]
    topics = dict(enumerate(findings.topics or ()))
    # The curves score the partitions of k-means, so they are no figures of another method's.
    selection = findings.selection if clustering.model.method.nearest_center else None
    labels = Labels(frame.columns)
    return {
        "verdict": findings.verdict,
        "evidence": findings.evidence,
        "grounds": findings.evidence and grounds(findings.evidence),
        "found_by": clustering.model.fitted("found_by_"),
        "method_name": clustering.model.method.name,
        "alternatives": findings.alternatives,
        "irrelevant": findings.irrelevant,
        "method": type(clustering.model.estimator).__name__,
        "groups": groups,
        "n_rows": int(groups.sizes.sum()),
        "n_given": len(frame),
        "n_columns": frame.shape[1],
        "used": used,
        "names": findings.names,
        "quotes_text": bool(texts),
        "has_terms": any(topic.terms for topic in topics.values()),
        "labels": labels,
        "shown": shown,
        "cards": {
            g: sections.card(clustering, labels, telling, g, typical[g], leading, topics.get(g))
            for g in shown
        },
        "flat": flat,
        "map": map_chart(flat, groups),
        # On paper a wide table cannot scroll, so many clusters are split among several tables.
        "heat_parts": np.array_split(range(len(shown)), -(-len(shown) // HEAT_WIDTH)),
        "heat_inside": sections.heat_rows(labels, inside[:MAX_HEAT_COLUMNS], shown),
        "heat_outside": sections.heat_rows(labels, outside[:MAX_HEAT_COLUMNS], shown),
        "heat_cut": max(len(inside), len(outside)) > MAX_HEAT_COLUMNS,
        "distributions": [sections.distribution(s, shown) for s in telling[:DISTRIBUTIONS]],
        "selection": selection,
        "curves": _curves(selection) if selection else [],
        "misfits": misfits,
        "misfit_rows": sections.rows_text(clustering, misfits.rows, quoted),
        "oddities": sections.oddities(clustering, labels, misfits),
        "notes": _notes(clustering),
    }


def _curves(selection: Any) -> list[Chart]:
    scores = {"Silhouette": selection.silhouettes, "Calinski-Harabasz": selection.calinski_harabasz}
    return [curve_chart(selection.candidates, values, title) for title, values in scores.items()]


def _notes(clustering: Clustering) -> dict[str, list[str]]:
    """Give each treatment with the columns that had it."""
    plain = "prepared by the pipeline" if clustering.preparation else "used as given"
    used = set(clustering.used)
    treatments: dict[str, list[str]] = {}
    for name in sorted(clustering.frame.columns, key=lambda n: n not in used):
        default = plain if name in used else "left out: not given to the model"
        treatments.setdefault(clustering.notes.get(name, default), []).append(name)
    return treatments
