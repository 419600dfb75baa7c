"""The ``fit`` command."""

import click


@click.command()
def fit() -> None:
    """Not written yet."""
    raise click.UsageError("this command is not written yet")
