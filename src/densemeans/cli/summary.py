"""What ``fit`` says of its result, in lines for a person or as facts for a script."""

import re
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from densemeans.analysis.names import number, percent, shorten, verdict
from densemeans.analysis.placement import clarity_of, matrix_of
from densemeans.analysis.profiles import describe
from densemeans.analysis.summaries import NOISE
from densemeans.analysis.workflow import TableFit
from densemeans.cli.terminal import aligned, count, printable, written_lines
from densemeans.estimators.methods import MIXED
from densemeans.tables.writing import Written

if TYPE_CHECKING:
    from densemeans.selection.clarity import Clarity

# What fits on a screen or two. The report and --json have the rest.
_MOST_CLUSTERS, _MOST_TREATMENTS, _MOST_NAMES = 40, 12, 12
_PLACES = {
    "disk": "The table is too large for memory, so it was fitted block by block from disk.",
    "workers": "It was fitted on the scheduler's workers.",
}


@dataclass(frozen=True)
class Findings:
    """A fit, the rows that it is described on, its clusters' names and how clear they are."""

    fit: TableFit
    frame: pd.DataFrame
    labels: np.ndarray
    names: dict[int, str]
    clarity: "Clarity | None"

    @classmethod
    def of(cls, fit: TableFit) -> Self:
        frame, labels = fit.described()
        clustering = fit.examined(frame, labels)
        names = describe(clustering, clustering.used)[1]
        spherical = getattr(fit.estimator, "metric", None) == "cosine"
        reusable = fit.matrix is not None and len(fit.matrix) == len(frame) and not spherical
        clarity = clarity_of(clustering, fit.matrix if reusable else matrix_of(clustering))  # type: ignore[arg-type]
        ids = clustering.groups.ids.tolist()
        return cls(fit, frame, labels, dict(zip(ids, names, strict=True)), clarity)

    @property
    def clusters(self) -> list[int]:
        """The clusters' numbers, without noise."""
        return [label for label in self.names if label != NOISE]

    @property
    def verdict(self) -> str:
        return verdict(len(self.clusters), self.clarity, noise=self.fit.sizes.get(NOISE, 0))


def lines(findings: Findings, options: Mapping[str, Any], written: Written | None) -> list[str]:
    """The summary for a person."""
    fit, method = findings.fit, options["method"]
    sizes, n_rows, notes = fit.sizes, fit.held.summary.rows, _column_notes(findings, method)
    used = {name: notes[name] for name in fit.preparer.columns_}
    unused = {
        name: note.removeprefix("left out: ") for name, note in notes.items() if name not in used
    }
    shown = findings.clusters[:_MOST_CLUSTERS] + [NOISE] * (NOISE in sizes)
    rows = [
        [str(at), f"{sizes[at]:,}", percent(sizes[at] / n_rows), findings.names[at]] for at in shown
    ]
    text = [findings.verdict, *_wrapped(" ".join(_how(findings, method)), ""), ""]
    text += aligned([["cluster", "rows", "share", "name"], *rows], ">>><")
    if hidden := len(sizes) - len(shown):
        text.append(f"and {count(hidden, 'more cluster')}; --json lists them all")
    text += ["", f"Used {count(len(used), 'column')}", *_treatments(used)]
    if unused:
        text += [f"Left out {count(len(unused), 'column')}", *_treatments(unused)]
    text += ["Read as", *_wrapped("; ".join(fit.held.table.notes))]
    outputs = written_lines(options["output"], written) if written else []
    outputs += [f"Wrote the report to {options['report']}."] * (options["report"] is not None)
    outputs += [f"Saved the model to {options['save']}."] * (options["save"] is not None)
    return text + ["", *outputs] * bool(outputs)


def facts(
    findings: Findings, options: Mapping[str, Any], written: Written | None, cautions: list[str]
) -> dict[str, Any]:
    """The summary for a script."""
    fit, clarity, estimator = findings.fit, findings.clarity, findings.fit.estimator
    fitted = {
        name: value
        for name in ("inertia", "objective", "m", "eps", "n_iter")
        if np.isscalar(value := getattr(estimator, f"{name}_", None))
    }
    return {
        "rows": fit.held.summary.rows,
        "n_clusters": len(findings.clusters),
        "clusters": findings.clusters,
        "sizes": [fit.sizes[label] for label in findings.clusters],
        "names": [findings.names[label] for label in findings.clusters],
        "noise": fit.sizes.get(NOISE, 0),
        "columns": fit.preparer.columns_,
        "method": options["method"],
        **fitted,
        "verdict": findings.verdict,
        "clear": clarity and bool(clarity.clear),
        "silhouette": clarity and clarity.silhouette,
        "runner_up": getattr(getattr(estimator, "selection_", None), "runner_up", None),
        "column_notes": _column_notes(findings, options["method"]),
        "notes": fit.held.table.notes,
        "warnings": cautions,
        "fitted_in": fit.place,
        "added_columns": list(written.names.values()) if written else [],
        "escaped_cells": written.escaped if written else 0,
    }


def _how(findings: Findings, method: str) -> Iterator[str]:
    fit, n_rows = findings.fit, findings.fit.held.summary.rows
    measures = [
        f"{label} {number(value)}"
        for label, name in (("inertia", "inertia_"), ("m", "m_"), ("eps", "eps_"))
        if isinstance(value := getattr(fit.estimator, name, None), float)
    ]
    if findings.clarity and len(findings.clusters) > 1:
        measures.append(f"silhouette {findings.clarity.silhouette:.2f}")
    yield (
        "; ".join(filter(None, [f"{count(n_rows, 'row')} by {method}", ", ".join(measures)])) + "."
    )
    if selection := getattr(fit.estimator, "selection_", None):
        rival = f"; the runner-up is -k {selection.runner_up}" if selection.runner_up else ""
        yield f"k was chosen from the data{rival}."
    if fit.place in _PLACES:
        yield _PLACES[fit.place]
    if len(findings.frame) < n_rows:
        yield f"Names come from a sample of {len(findings.frame):,} rows."


def _column_notes(findings: Findings, method: str) -> dict[str, str]:
    preparer = findings.fit.preparer
    if method not in MIXED:
        return preparer.notes_
    return preparer.notes_ | {
        role.name: "; ".join(
            [f"as a {role.kind}", *(f"{code:.10g} read as missing" for code in role.missing_codes)]
        )
        for role in preparer.roles_
        if role.name in preparer.columns_
    }


def _treatments(notes: Mapping[str, str]) -> Iterator[str]:
    """A line for each treatment, with the columns that had it."""
    groups = _by_note(notes)
    if len(groups) > _MOST_TREATMENTS:
        groups = _by_note({name: _without_figures(note) for name, note in notes.items()})
    for note, names in groups.items():
        listed = ", ".join(shorten(name, 40) for name in names[:_MOST_NAMES])
        more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
        yield from _wrapped(f"{listed}{more}: {note}")


def _by_note(notes: Mapping[str, str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name, note in notes.items():
        groups[note].append(name)
    return groups


def _without_figures(note: str) -> str:
    note = re.sub(r"[\d,]+ missing filled with the median.*", "gaps filled with the median", note)
    note = re.sub(r"[\d,]+ missing count", "gaps count", note).replace("rarest", "rare ones")
    return re.sub(r"the [\d,]+ (?=rare)", "", re.sub(r"[\d,]+ categories", "as categories", note))


def _wrapped(text: str, indent: str = "  ") -> list[str]:
    width = max(min(shutil.get_terminal_size((100, 0)).columns, 100), 40)
    lines = textwrap.wrap(
        # A no-break space keeps the option with its value.
        printable(text).replace(" -k ", " -k\N{NO-BREAK SPACE}"),
        width,
        initial_indent=indent,
        subsequent_indent=2 * indent,
        break_on_hyphens=False,
        break_long_words=False,
    )
    return [line.replace("-k\N{NO-BREAK SPACE}", "-k ") for line in lines]
