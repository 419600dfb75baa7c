"""The ``predict`` command."""

import click


@click.command()
def predict() -> None:
    """Not written yet."""
    raise click.UsageError("this command is not written yet")
