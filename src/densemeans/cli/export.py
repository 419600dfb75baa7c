"""The ``export`` command: a saved model in a form that other programs can use."""

import click

from densemeans.cli.terminal import count, escaped_lines, say


@click.command()
@click.argument("model")
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    help="Write the centres as .csv, .parquet or .npy, or - for CSV.",
)
def export(model: str, output: str) -> None:
    """Write a saved model's centres, in the table's own units.

    MODEL comes from `densemeans fit --save`, with a method that has centres, such as kmeans.
    """
    from densemeans.workflows.export import export_model

    done = export_model(model, output)
    place = "standard output" if output == "-" else output
    wrote = f"Wrote {count(done.n_clusters, 'centre')} to {place}."
    say([wrote, *escaped_lines(done.escaped)], err=output == "-")
