"""The ``predict`` command: label new rows with a saved model, block by block."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext
from typing import Any

import click

from densemeans.cli import options as shared
from densemeans.cli.terminal import aligned, count, progress, say, say_json, written_lines
from densemeans.engine.progress import announce


@click.command()
@click.argument("model")
@shared.tables_argument
@click.option("-o", "--output", metavar="OUT", required=True, help=shared.OUTPUT_HELP)
@shared.json_option
@shared.reading_options
@shared.scheduler_option
def predict(model: str, tables: tuple[str, ...], output: str, **options: Any) -> None:
    """Label the rows of a table with a saved model.

    MODEL comes from `densemeans fit --save`. Columns are matched by name, and the table may be
    of any length.
    """
    shared.check_files([model, *tables], output)

    from densemeans.storage.models import load
    from densemeans.tables.writing import write_table
    from densemeans.workflows.predict import Labeller

    labeller, sizes = Labeller(load(model)), Counter[int]()
    oddities = Counter[tuple[str, str]]()
    table = shared.open_table(
        tables, options, kinds=labeller.kinds, columns=labeller.columns, missing=labeller.missing
    )
    with ExitStack() as stack, nullcontext() if output == "-" else progress():
        parts = labeller.label(table.blocks())
        if options["scheduler"] is not None:
            from densemeans.workflows.remote import connect, label_on_workers

            client = stack.enter_context(connect(options["scheduler"]))
            parts = label_on_workers(client, labeller, table.blocks())
        written = write_table(output, _counting(parts, labeller, sizes, oddities))
    cautions = [f"{name}: {count(n, 'cell')} {what}" for (name, what), n in oddities.items()]
    clusters = range(max(labeller.n_clusters, max(sizes) + 1))
    if options["as_json"]:
        facts = {
            "rows": written.rows,
            "n_clusters": labeller.n_clusters,
            "sizes": [sizes[label] for label in clusters],
            "noise": sizes[-1],
            "columns": labeller.columns or table.names,
            "notes": table.notes + cautions,
            "added_columns": list(written.names.values()),
            "escaped_cells": written.escaped,
        }
        say_json(facts, err=output == "-")
        return
    from densemeans.profiles.names import percent

    rows = [[str(at), f"{n:,}", percent(n / written.rows)] for at, n in sorted(sizes.items())]
    text = [f"Labelled {count(written.rows, 'row')}.", ""]
    text += aligned([["cluster", "rows", "share"], *rows], ">>>")
    text += ["-1 is no cluster: noise, or a row without values."] * (-1 in sizes)
    text += ["", *cautions, f"Read as {'; '.join(table.notes)}.", *written_lines(output, written)]
    say(text, err=output == "-")


def _counting(
    parts: Iterable[tuple[Any, Any]], labeller: Any, sizes: Counter[int], oddities: Counter[Any]
) -> Iterator[tuple[Any, Any]]:
    import pandas as pd

    for block, added in parts:
        sizes.update(pd.Series(added["cluster"]).value_counts().to_dict())
        oddities.update(labeller.oddities(block.frame))
        announce(f"Labelling: {sizes.total():,} rows")
        yield block, added
