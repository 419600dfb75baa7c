"""The ``fit`` command: from a table to its clusters, a report and a saved model."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from densemeans.cli import options as shared
from densemeans.cli.startup import tune_memory
from densemeans.cli.terminal import flags_of, progress, say, say_json, sentence
from densemeans.engine.memory import parse_size
from densemeans.engine.progress import announce
from densemeans.errors import Argument, InputError
from densemeans.estimators.methods import METHODS, N_CLUSTERS, OPTIONS, Option
from densemeans.workflows.files import check_details_output, check_files, table_arguments

if TYPE_CHECKING:
    from densemeans.profiles.findings import Findings
    from densemeans.workflows.fit import TableFit


def _method_option(option: Option) -> Callable[[Any], Any]:
    """The command's option for a parameter of some methods."""
    metavar = option.metavar or ("N" if option.kind is int else None)
    kind: click.ParamType = click.Choice(option.choices, case_sensitive=False)
    if option.kind is int:
        kind = click.IntRange(int(option.least), None if option.most is None else int(option.most))
        meaning = f"a whole number of {option.least} or more"
    elif option.kind is float:
        kind = click.FloatRange(option.least, option.most, min_open=True)
        meaning = f"a number above {option.least}"
    if option.auto:
        either = shared.CountOrRange if option == N_CLUSTERS else shared.AutoOr
        kind, metavar = either(kind, metavar or "X", meaning), None
    return click.option(
        *flags_of(option.name), option.name, type=kind, metavar=metavar, help=option.help
    )


@click.command()
@shared.tables_argument
@_method_option(N_CLUSTERS)
@click.option("-o", "--output", metavar="OUT", help=shared.OUTPUT_HELP)
@click.option("--report", metavar="PAGE.html", help="Write a page that explains the clusters.")
@click.option("--save", metavar="MODEL", help="Save the model, for `densemeans predict`.")
@shared.details_option
@shared.json_option
@shared.table_options
@click.option(
    "--method",
    type=click.Choice(list(METHODS), case_sensitive=False),
    metavar="NAME",
    help=f"One of {', '.join(METHODS)}.  [default: auto; kmeans with -k N or an option of its own]",
)
@shared.together(*(_method_option(option) for option in OPTIONS.values() if option != N_CLUSTERS))
@click.option("--memory", metavar="SIZE", help="Stay within this much memory, as in 2GB.")
@shared.scheduler_option
@click.pass_context
def fit(context: click.Context, tables: tuple[str, ...], **options: Any) -> None:
    """Cluster the rows of a table.

    TABLE is delimited text, a workbook, Parquet, .npy, a folder of either, ARFF, word2vec text,
    or - for standard input. Several tables with the same columns are read as one.
    """
    options["method"] = options["method"] or _default_method(options)
    output, page, saved = options["output"], options["report"], options["save"]
    memory = None if options["memory"] is None else parse_size(options["memory"])
    tune_memory(memory)
    check_files(tables, output, page, saved)
    with warnings.catch_warnings(record=True) as caught, progress():
        from densemeans.cli import summary
        from densemeans.estimators.details import require_details
        from densemeans.workflows.fit import fit_table

        if details := options["details"]:
            check_details_output(output)
            require_details(METHODS[options["method"]])
        found = fit_table(
            tables,
            _estimator(context, options),
            shared.make_preparer(options),
            output=output,
            memory=memory,
            scheduler=options["scheduler"],
            choose_metric=options["metric"] is None,
            **shared.reading(options),
        )
        announce("Describing")
        findings = found.findings(all_columns=page is not None)
        report = _report(context, found, findings) if page is not None else None
        # The table is the likeliest to fail, so it goes first; but a reader may close a pipe.
        written = found.write(output, details) if output not in (None, "-") else None
        if saved is not None:
            from densemeans.storage.archive import save

            save(found.model(), saved)
        if report is not None:
            report.save(page)
    if output == "-":
        written = found.write(output, details)
    cautions = list(dict.fromkeys(sentence(str(warning.message)) for warning in caught))
    if options["as_json"]:
        say_json(summary.facts(found, findings, options, written, cautions), err=output == "-")
        return
    say(summary.lines(found, findings, options, written), err=output == "-")
    if cautions:
        say((f"Warning: {caution}" for caution in cautions), err=True)


def _default_method(options: dict[str, Any]) -> str:
    auto, kmeans = METHODS["auto"], METHODS["kmeans"]
    own = (options[name] is not None for name in OPTIONS if kmeans.heeds(name) > auto.heeds(name))
    return "kmeans" if isinstance(options["n_clusters"], int) or any(own) else "auto"


def _estimator(context: click.Context, options: dict[str, Any]) -> Any:
    """The method's estimator, refusing an option that it would not heed."""
    method = METHODS[options["method"]]
    given = {name: options[name] for name in OPTIONS if options[name] is not None}
    if method.heeds("n_clusters"):
        given.setdefault("n_clusters", "auto")
    elif given.get("n_clusters") == "auto":
        del given["n_clusters"]
    unheeded = ["scale"] * (method.is_mixed and shared.is_given(context, "scale"))
    unheeded += [name for name in given if not method.heeds(name)]
    if unheeded:
        raise InputError(
            Argument(unheeded[0]), f" does not apply to --method {method.name}; drop it"
        )
    if method.heeds("random_state") and "init" in given:
        given.setdefault("random_state", 0)
    return method.build(**given)


def _report(context: click.Context, found: "TableFit", findings: "Findings") -> Any:
    from densemeans.reporting.page import clusters_page

    return clusters_page(
        findings,
        source=context.params["tables"],
        command=shared.command_line(context),
        read_options=table_arguments(
            found.preparer, context.params["tables"], **shared.reading(context.params)
        ),
    )
