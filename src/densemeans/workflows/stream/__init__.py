"""Labelling rows as they arrive, with checkpoints."""

import os
from contextlib import ExitStack
from typing import Any

from densemeans.outputs import PathLike, sole_writer
from densemeans.tables.writing import check_growing_output
from densemeans.workflows.files import check_files
from densemeans.workflows.stream.options import StreamOptions
from densemeans.workflows.stream.run import Run, StreamResult


def stream_table(
    table: PathLike, output: PathLike, state: PathLike | None = None, **options: Any
) -> StreamResult:
    """Give rows a cluster and an anomaly score as they arrive, as ``densemeans stream`` does.

    Parameters
    ----------
    table : path
        A file, or "-" for standard input.
    output : path
        A .csv or .tsv file, or "-" for standard output.
    state : path, optional
        Resume from this model file if it exists, and save checkpoints to it.
    **options
        The command's other options by name, and ``on_event``: a function that is called with
        each record of `densemeans.workflows.stream.events`.

    Returns
    -------
    StreamResult
        It has the ``model``, what was ``written``, and the count of ``malformed`` rows.
    """
    settings = StreamOptions(**options)
    table, output = os.fspath(table), os.fspath(output)
    state = None if state is None else os.fspath(state)
    check_files(table, output, state)
    check_growing_output(output)
    with ExitStack() as stack:
        for path in filter(None, [state, None if output == "-" else output]):
            stack.enter_context(sole_writer(path))
        return Run(table, state, output, settings).follow()
