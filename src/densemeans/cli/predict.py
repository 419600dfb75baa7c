"""The ``predict`` command: label new rows with a saved model, block by block."""

from contextlib import nullcontext
from typing import Any

import click

from densemeans.cli import options as shared
from densemeans.cli.terminal import aligned, as_flag, count, progress, say, say_json, written_lines


@click.command()
@click.argument("model")
@shared.tables_argument
@click.option("-o", "--output", metavar="OUT", required=True, help=shared.OUTPUT_HELP)
@shared.details_option
@shared.json_option
@shared.reading_options
@shared.scheduler_option
def predict(
    model: str,
    tables: tuple[str, ...],
    output: str,
    details: bool,
    as_json: bool,
    scheduler: str | None,
    **reading: Any,
) -> None:
    """Label the rows of a table with a saved model.

    MODEL comes from `densemeans fit --save`. Columns are matched by name, and the table may be
    of any length.
    """
    from densemeans.profiles.names import percent
    from densemeans.workflows.predict import predict_table

    with nullcontext() if output == "-" else progress():
        found = predict_table(
            model, tables, output, details=details, scheduler=scheduler, **reading
        )
    table, written, sizes = found.table, found.written, found.sizes
    cautions = [f"{name}: {count(n, 'cell')} {what}" for (name, what), n in found.oddities.items()]
    clusters = range(max(found.n_clusters, max(sizes) + 1))
    if as_json:
        facts = {
            "rows": written.rows,
            "n_clusters": found.n_clusters,
            "sizes": [sizes[label] for label in clusters],
            "noise": sizes[-1],
            "columns": found.columns,
            "notes": table.worded_notes(as_flag) + cautions,
            "added_columns": list(written.names.values()),
            "escaped_cells": written.escaped,
        }
        say_json(facts, err=output == "-")
        return
    rows = [[str(at), f"{n:,}", percent(n / written.rows)] for at, n in sorted(sizes.items())]
    text = [f"Labelled {count(written.rows, 'row')}.", ""]
    text += aligned([["cluster", "rows", "share"], *rows], ">>>")
    text += ["-1 is no cluster: noise, or a row without values."] * (-1 in sizes)
    text += [
        "",
        *cautions,
        f"Read as {'; '.join(table.worded_notes(as_flag))}.",
        *written_lines(output, written),
    ]
    say(text, err=output == "-")
