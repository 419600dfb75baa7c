"""The ``fit`` command: from a table to its clusters, a report and a saved model."""

import inspect
import warnings
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from densemeans.cli import options as shared
from densemeans.cli.startup import tune_memory
from densemeans.cli.terminal import progress, say, say_json, sentence
from densemeans.engine.memory import parse_size, spare_memory
from densemeans.engine.progress import announce
from densemeans.errors import InputError
from densemeans.estimators.methods import METHODS, MIXED, estimator_class
from densemeans.seeding.methods import NAMES

if TYPE_CHECKING:
    from densemeans.profiles.findings import Findings
    from densemeans.workflows.fit import TableFit

# The estimators' parameters that have an option of the same destination.
_PARAMETERS = ("n_clusters", "init", "search", "metric", "random_state", "m", "eps", "min_samples")
_POSITIVE = click.FloatRange(0, min_open=True)


def _choice(*names: str) -> click.Choice:
    return click.Choice(names, case_sensitive=False)


@click.command()
@shared.tables_argument
@click.option(
    "-k",
    "--clusters",
    "n_clusters",
    type=shared.AutoOr(click.IntRange(1), "N", "a whole number of 1 or more"),
    help="The number of clusters.  [default: auto]",
)
@click.option("-o", "--output", metavar="OUT", help=shared.OUTPUT_HELP)
@click.option("--report", metavar="PAGE.html", help="Write a page that explains the clusters.")
@click.option("--save", metavar="MODEL", help="Save the model, for `densemeans predict`.")
@shared.json_option
@shared.table_options
@click.option(
    "--method",
    type=_choice(*METHODS),
    metavar="NAME",
    default="kmeans",
    help=f"One of {', '.join(METHODS)}.  [default: kmeans]",
)
@click.option(
    "--init",
    type=_choice(*NAMES),
    metavar="NAME",
    help=f"The seeding: {', '.join(NAMES)}.",
)
@click.option(
    "--search",
    type=_choice("auto", "off", "quick", "thorough"),
    help="How long k-means looks for a better answer.",
)
@click.option("--metric", type=_choice("euclidean", "cosine"), help="The distance of k-means.")
@click.option(
    "--seed",
    "random_state",
    type=click.IntRange(0, 2**32 - 1),
    metavar="N",
    help="The seed of a random seeding.  [default: 0]",
)
@click.option(
    "--m",
    type=shared.AutoOr(click.FloatRange(1, min_open=True), "M", "a number above 1"),
    help="The fuzziness of a fuzzy method.",
)
@click.option(
    "--eps",
    type=shared.AutoOr(_POSITIVE, "R", "a number above 0"),
    help="The radius of dbscan, after scaling.",
)
@click.option(
    "--min-samples",
    type=click.IntRange(1),
    metavar="N",
    help="The rows within that radius that make a row dense.",
)
@click.option("--memory", metavar="SIZE", help="Stay within this much memory, as in 2GB.")
@shared.scheduler_option
@click.pass_context
def fit(context: click.Context, tables: tuple[str, ...], **options: Any) -> None:
    """Cluster the rows of a table.

    TABLE is delimited text, a workbook, Parquet, a folder of Parquet files, ARFF, .npy, or - for
    standard input. Several tables with the same columns are read as one.
    """
    output, page, saved = options["output"], options["report"], options["save"]
    memory = None if options["memory"] is None else parse_size(options["memory"])
    tune_memory(memory)
    shared.check_files(tables, output, page, saved)
    with warnings.catch_warnings(record=True) as caught, progress():
        found = _fit(context, tables, options, memory)

        from densemeans.cli import summary

        announce("Describing")
        findings = found.findings(all_columns=page is not None)
        report = _report(context, findings) if page is not None else None
        # The table is the likeliest to fail, so it goes first; but a reader may close a pipe.
        written = _write(found, output) if output not in (None, "-") else None
        if saved is not None:
            from densemeans.storage.models import save

            save(found.model(), saved)
        if report is not None:
            report.save(page)
    if output == "-":
        written = _write(found, output)
    cautions = list(dict.fromkeys(sentence(str(warning.message)) for warning in caught))
    if options["as_json"]:
        say_json(summary.facts(found, findings, options, written, cautions), err=output == "-")
        return
    say(summary.lines(found, findings, options, written), err=output == "-")
    if cautions:
        say((f"Warning: {caution}" for caution in cautions), err=True)


def _fit(
    context: click.Context, tables: tuple[str, ...], options: dict[str, Any], memory: int | None
) -> "TableFit":
    from densemeans.workflows.budget import hold_table, require_blockwise
    from densemeans.workflows.fit import fit_table

    estimator, method = _estimator(context, options), options["method"]
    with ExitStack() as stack:
        client = None
        if options["scheduler"] is not None:
            from densemeans.workflows.remote import connect

            require_blockwise(method)
            client = stack.enter_context(connect(options["scheduler"]))
        announce("Reading")
        table, room = shared.open_table(tables, options, memory=memory), spare_memory(memory)
        held = hold_table(table, method, room, options["output"])
        return fit_table(held, shared.make_preparer(options), estimator, room, client)


def _estimator(context: click.Context, options: dict[str, Any]) -> Any:
    """The method's estimator, refusing an option that it would not heed."""
    method = options["method"]
    kind = estimator_class(method)
    known = inspect.signature(kind).parameters
    given = {name: options[name] for name in _PARAMETERS if options[name] is not None}
    if given.get("n_clusters") == "auto" and "n_clusters" not in known:
        del given["n_clusters"]
    unheeded = [name for name in given if name not in known]
    if method in MIXED and shared.is_given(context, "scale"):
        unheeded.append("scale")
    for option in context.command.params:
        if option.name in unheeded:
            raise InputError(f"{option.opts[0]} does not apply to --method {method}; drop it")
    if "n_clusters" in known:
        given.setdefault("n_clusters", "auto")
    if "random_state" in known and "init" in given:
        given.setdefault("random_state", 0)
    return kind(**given)


def _write(found: "TableFit", output: str) -> Any:
    from densemeans.tables.writing import write_table

    return write_table(output, found.labelled())


def _report(context: click.Context, findings: "Findings") -> Any:
    from densemeans.reporting.page import clusters_page

    given = context.params
    return clusters_page(
        findings,
        source=given["tables"],
        command=shared.command_line(context),
        read_options={
            name: v for name, v in shared.table_arguments(given).items() if v is not None
        },
    )
