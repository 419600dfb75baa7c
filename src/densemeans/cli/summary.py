"""What ``fit`` says of its result, in lines for a person or as facts for a script."""

import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from densemeans.cli.terminal import aligned, as_flag, count, printable, written_lines
from densemeans.profiles.columns import NOISE
from densemeans.profiles.findings import Findings
from densemeans.profiles.names import grounds, number, percent
from densemeans.profiles.shortening import Labels, shorten
from densemeans.profiles.topics import Topic
from densemeans.tables.schema.roles import PROSE
from densemeans.tables.writing import Written
from densemeans.workflows.fit import TableFit

# What fits on a screen or two. The report and --json have the rest.
_MOST_CLUSTERS, _MOST_TREATMENTS, _MOST_NAMES = 40, 12, 12
_QUOTED = 70
_IRRELEVANT = "goes with no other column, and shows no groups of its own"
_FOUND_BY = {
    "density": "Found by valleys of density, so of any shape.",
    "mixture": "Divided by a mixture of Gaussians.",
    "centres": "Divided by k-means, with a centre for each place where the rows gather.",
}
_JSON_ONLY = ("objective", "n_iter")
_PLACES = {
    "disk": "The table is too large for memory, so it was fitted block by block from disk.",
    "workers": "It was fitted on the scheduler's workers.",
}


def lines(
    fit: TableFit, findings: Findings, options: Mapping[str, Any], written: Written | None
) -> list[str]:
    """The summary for a person."""
    names = _names(findings)
    sizes, n_rows, notes = fit.sizes, fit.held.summary.rows, fit.preparer.notes_
    irrelevant = dict.fromkeys(findings.irrelevant, _IRRELEVANT)
    used = {name: notes[name] for name in fit.preparer.columns_ if name not in irrelevant}
    if len(set(used.values())) > _MOST_TREATMENTS:
        plain = fit.preparer.worded_notes(figures=False)
        used = {name: plain[name] for name in used}
    unused = {r.name: r.reason for r in fit.preparer.roles_ if r.kind == "left out"} | irrelevant
    shown = _clusters(fit)[:_MOST_CLUSTERS] + [NOISE] * (NOISE in sizes)
    rows = [[str(at), f"{sizes[at]:,}", percent(sizes[at] / n_rows), names[at]] for at in shown]
    heading = ["cluster", "rows", "share", "name"]
    if (steady := _stabilities(findings)) is not None:
        heading.insert(3, "stability")
        for row, at in zip(rows, shown, strict=True):
            row.insert(3, f"{steady[at]:.2f}" if steady.get(at, -1) >= 0 else "")
    topics, table = _topics(findings), [heading]
    for row, at in zip(rows, shown, strict=True):
        quoted = topics[at].texts[:1] if at in topics and topics[at].terms else []
        table += [row, *([""] * (len(row) - 1) + [f'  "{shorten(t, _QUOTED)}"'] for t in quoted)]
    text = [findings.verdict, *_wrapped(" ".join(_how(fit, findings, options)), ""), ""]
    text += aligned(table, ">" * (len(heading) - 1) + "<")
    if hidden := len(sizes) - len(shown):
        text.append(f"and {count(hidden, 'more cluster')}; --json lists them all")
    text += ["", f"Used {count(len(used), 'column')}", *_treatments(used)]
    if unused:
        text += [f"Left out {count(len(unused), 'column')}", *_treatments(unused)]
    if not fit.view.encodes and PROSE in unused.values():
        text.append("  --text COLUMN clusters by a column of free text instead.")
    text += ["Read as", *_wrapped("; ".join(fit.held.table.worded_notes(as_flag)))]
    outputs = written_lines(options["output"], written) if written else []
    outputs += [f"Wrote the report to {options['report']}."] * (options["report"] is not None)
    outputs += [f"Saved the model to {options['save']}."] * (options["save"] is not None)
    return text + ["", *outputs] * bool(outputs)


def facts(
    fit: TableFit,
    findings: Findings,
    options: Mapping[str, Any],
    written: Written | None,
    cautions: list[str],
) -> dict[str, Any]:
    """The summary for a script."""
    evidence, steady = findings.evidence, _stabilities(findings)
    clusters, names, topics = _clusters(fit), _names(findings), _topics(findings)
    return {
        "rows": fit.held.summary.rows,
        "n_clusters": len(clusters),
        "clusters": clusters,
        "sizes": [fit.sizes[label] for label in clusters],
        "names": [names[label] for label in clusters],
        "words": [[term.text for term in topics[at].terms] for at in clusters] if topics else None,
        "typical_texts": [topics[at].texts for at in clusters] if topics else None,
        "noise": fit.sizes.get(NOISE, 0),
        "empty_rows": findings.clustering.groups.n_empty,
        "columns": fit.preparer.columns_,
        "method": options["method"],
        "metric": fit.view.fitted("metric"),
        **_figures(fit),
        "verdict": findings.verdict,
        "structure": evidence and evidence.verdict.kind,
        "clear": evidence and evidence.verdict.kind != "none",
        "borders": evidence and evidence.verdict.borders,
        "stability": steady and [steady[label] for label in clusters],
        "silhouette": evidence and evidence.silhouette,
        "runner_up": next(iter(findings.alternatives), None),
        "irrelevant_columns": findings.irrelevant,
        "column_notes": fit.preparer.notes_,
        "notes": fit.held.table.worded_notes(as_flag),
        "warnings": cautions,
        "fitted_in": fit.place,
        "added_columns": list(written.names.values()) if written else [],
        "escaped_cells": written.escaped if written else 0,
    }


def _clusters(fit: TableFit) -> list[int]:
    return [label for label in fit.sizes if label != NOISE]


def _stabilities(findings: Findings) -> dict[int, float] | None:
    if findings.evidence is None or findings.evidence.stability is None:
        return None
    ids = findings.clustering.groups.ids.tolist()
    return dict(zip(ids, findings.evidence.stability.tolist(), strict=False))


def _figures(fit: TableFit) -> dict[str, Any]:
    return {name: getattr(fit.estimator, f"{name}_") for name in fit.view.method.figures}


def _names(findings: Findings) -> dict[int, str]:
    return dict(zip(findings.clustering.groups.ids.tolist(), findings.names, strict=True))


def _topics(findings: Findings) -> dict[int, Topic]:
    return dict(zip(findings.clustering.groups.ids.tolist(), findings.topics or (), strict=False))


def _how(fit: TableFit, findings: Findings, options: Mapping[str, Any]) -> Iterator[str]:
    n_rows, n_described = fit.held.summary.rows, len(findings.clustering.frame)
    measures = [
        f"{name} {number(x)}" for name, x in _figures(fit).items() if name not in _JSON_ONLY
    ]
    if (evidence := findings.evidence) and evidence.silhouette is not None:
        measures.append(f"silhouette {evidence.silhouette:.2f}")
    sheet = f" of the sheet {fit.held.table.sheet!r}" if fit.held.table.sheet else ""
    fitted = f"{count(n_rows, 'row')}{sheet} by {options['method']}"
    yield "; ".join(filter(None, [fitted, ", ".join(measures)])) + "."
    if fit.view.is_spherical and options["metric"] is None:
        yield "Compared by cosine, as suits embeddings and text; --metric euclidean changes that."
    if found_by := fit.view.fitted("found_by_"):
        yield _FOUND_BY[found_by]
    if evidence:
        yield grounds(evidence)
    if found_by and findings.alternatives:
        yield f"Next best: {', '.join(f'--method auto -k {k}' for k in findings.alternatives)}."
    if selection := findings.selection:
        rival = f"; the runner-up is -k {selection.runner_up}" if selection.runner_up else ""
        yield f"k was chosen from the data{rival}."
    elif chosen := fit.view.fitted("selection_"):
        yield f"It began with {chosen.n_clusters} centres, of which some took no rows."
    if fit.place in _PLACES:
        yield _PLACES[fit.place]
    if n_described < n_rows:
        yield f"Names come from a sample of {n_described:,} rows."


def _treatments(notes: Mapping[str, str]) -> Iterator[str]:
    """A line for each treatment, with the columns that had it."""
    groups = defaultdict(list)
    for name, note in notes.items():
        groups[note].append(name)
    labels = Labels(notes)
    for note, names in groups.items():
        listed = ", ".join(labels(name, 40) for name in names[:_MOST_NAMES])
        more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
        yield from _wrapped(f"{listed}{more}: {note}")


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
