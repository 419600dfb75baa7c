"""``densemeans stream``: label rows as they arrive."""

from typing import Any

import click

from densemeans.cli.options import column_options, reading_options
from densemeans.cli.terminal import say


@click.command()
@click.argument("table", metavar="TABLE|-")
@click.option("--state", metavar="MODEL", help="Resume from this file, and save checkpoints to it.")
@click.option("--label", metavar="COLUMN", help="Learn this column, and add the predicted label.")
@click.option(
    "-o", "--output", metavar="OUT", default="-", help="A .csv or .tsv file; by default, - for CSV."
)
@click.option(
    "--checkpoint",
    type=click.FloatRange(0),
    metavar="SECONDS",
    default=5,
    show_default=True,
    help="The time between checkpoints.",
)
@click.option(
    "--follow", is_flag=True, help="Wait for more rows at the file's end, and through its rotation."
)
@column_options
@reading_options
def stream(table: str, state: str | None, output: str, **options: Any) -> None:
    """Give rows a cluster and an anomaly score as they arrive, and announce new clusters.

    Each row is judged by those before it, so the first 32 get cluster -1. A malformed row is
    reported and passed through unlabelled.

    With --state, the input is taken up after the rows already learnt, and OUT is added to.
    """
    from densemeans.cli.stream_news import announce, closing_lines
    from densemeans.workflows.stream import stream_table

    result = stream_table(table, output, state, on_event=announce, **options)
    say(closing_lines(result, output), err=output == "-")
