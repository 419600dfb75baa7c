"""The ``compare`` command."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from densemeans.cli import options as shared
from densemeans.cli.terminal import aligned, count, progress, say, say_json, sentence
from densemeans.engine.progress import announce
from densemeans.errors import InputError
from densemeans.estimators.methods import METHODS
from densemeans.seeding.methods import NAMES
from densemeans.workflows.files import check_files, table_arguments

if TYPE_CHECKING:
    import pandas as pd

# Column -> its heading and its format.
_COLUMNS = {
    "n_clusters": ("Clusters", ",.0f"),
    "inertia": ("Inertia", ",.7g"),
    "gap": ("Gap", "z.2%"),
    "n_iter": ("Iterations", ".4g"),
    "seeding_time": ("Seeding (s)", ".4f"),
    "total_time": ("Total (s)", ".4f"),
    "accuracy": ("Accuracy", ".2%"),
    "nmi": ("NMI", ".3f"),
    "rand": ("Rand", ".3f"),
    "adjusted_rand": ("Adj. Rand", "z.3f"),
}


@click.command()
@shared.tables_argument
@click.option(
    "-k",
    "--clusters",
    "n_clusters",
    type=click.IntRange(1),
    metavar="N",
    required=True,
    help="The number of clusters.",
)
@shared.names_option("--methods", f"Any of {', '.join([*NAMES, *METHODS])}.  [default: all]")
@click.option("--truth", metavar="COLUMN", help="Score against these classes, kept out of the fit.")
@click.option(
    "--reference",
    type=click.FloatRange(0),
    metavar="J",
    help="Measure gaps from this inertia, not from the best.",
)
@click.option("--report", "page", metavar="PAGE.html", help="Write the comparison as a page.")
@shared.json_option
@shared.table_options
def compare(tables: tuple[str, ...], n_clusters: int, page: str | None, **options: Any) -> None:
    """Run several methods on one table, and show how each did.

    Every method gets the columns as it would from fit. A random seeding runs ten times, and shows
    its mean and range.
    """
    check_files(tables, None, page)
    from densemeans.kmeans.fit import KMeansSettings
    from densemeans.workflows import compare as comparing

    given = options["methods"]
    methods = comparing.check_methods(given and [name.lower() for name in given])
    with progress():
        announce("Reading")
        X, columns, picked, y = _prepared(tables, options)
        results = comparing.compare(
            X,
            n_clusters,
            methods,
            y,
            table=picked,
            tol=KMeansSettings.tol,
            reference=options["reference"],
        )
    if results["inertia"].isna().all():
        raise InputError(f"{methods[0]} cannot run on this table: {results['note'].iloc[0]}")
    if page is not None:
        from densemeans.reporting.page import report

        command = shared.command_line(click.get_current_context())
        report(results, source=tables[0] if len(tables) == 1 else None, command=command).save(page)
    if options["as_json"]:
        records = results.reset_index().to_dict("records")
        say_json({"rows": len(X), "n_clusters": n_clusters, "columns": columns, "methods": records})
        return
    used = (
        f"{count(len(columns), 'column')}: {', '.join(columns[:12])}{', ...' * (len(columns) > 12)}"
    )
    notes = [f"{name}: {sentence(note)}" for name, note in results["note"].items() if note]
    if (results["gap"].isna() & results["inertia"].notna()).any():
        notes.append("A method that made more groups has no gap: more groups lower the inertia.")
    if page is not None:
        notes.append(f"Wrote the report to {page}.")
    if y is not None:
        from densemeans.reporting.comparison import headline

        notes.insert(0, headline(results))
    grid = list(_grid(results))
    lines = aligned(grid, "<" + ">" * (len(grid[0]) - 1))
    say([f"{count(len(X), 'row')}, {used}", "", *lines, *[""] * bool(notes), *notes])


def _prepared(tables: tuple[str, ...], options: dict[str, Any]) -> tuple[Any, list[str], Any, Any]:
    """The matrix, the columns in use, those as `fit` gives them to dbik, and any true classes."""
    from densemeans.tables.preparing.transform import pick
    from densemeans.tables.reading import Table
    from densemeans.tables.schema.names import match_names

    truth = [] if options["truth"] is None else [options["truth"]]
    preparer = shared.make_preparer(options, describe=[*(options["describe"] or ()), *truth])
    arguments = table_arguments(preparer, tables, **shared.reading(options))
    kinds = arguments.pop("kinds", {}) | dict.fromkeys(truth, "category")
    table = Table(tables, kinds=kinds, **arguments)
    truth = match_names(truth, table.names)
    if set(truth) & set(match_names(options["columns"] or (), table.names)):
        raise InputError(f"{truth[0]!r} is the truth, so it cannot be in --columns; drop it there")
    X = preparer.fit_transform(table.frame)
    picked = None if preparer.encoder_ else pick(preparer.steps_, table.frame)
    return X, preparer.columns_, picked, table.frame[truth[0]] if truth else None


def _grid(results: "pd.DataFrame") -> Iterator[list[str]]:
    shown = {name: style for name, style in _COLUMNS.items() if name in results}
    yield ["Method", *(heading for heading, _ in shown.values())]
    for method, row in results.iterrows():
        ranged = row.get("total_time_min", 0) < row.get("total_time_max", 0)
        lines = {str(method): "", **({"  least": "_min", "  most": "_max"} if ranged else {})}
        for label, end in lines.items():
            yield [label, *(_cell(row.get(name + end), form) for name, (_, form) in shown.items())]


def _cell(value: float | None, form: str) -> str:
    return "" if value is None else "-" if math.isnan(value) else format(value, form)
