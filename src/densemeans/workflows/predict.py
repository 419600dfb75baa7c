"""From a model and a table's files to a labelled table, block by block."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from densemeans.engine.progress import announce
from densemeans.outputs import PathLike
from densemeans.profiles.columns import count_labels
from densemeans.storage.archive import load
from densemeans.tables.reading import Table
from densemeans.tables.schema.frames import TypedBlock
from densemeans.tables.writing import Added, Written, write_table
from densemeans.workflows.files import Paths, as_paths, check_details_output, check_files
from densemeans.workflows.labels import Labeller


@dataclass(frozen=True)
class Prediction:
    """What was read and written, and the rows in each cluster by its number.

    ``oddities`` counts the cells that the model could only guess at, by column and by kind.
    """

    table: Table
    columns: list[str]
    written: Written
    n_clusters: int
    sizes: Counter[int]
    oddities: Counter[tuple[str, str]]


def predict_table(
    model: Any,
    tables: Paths,
    output: PathLike,
    *,
    details: bool = False,
    scheduler: str | None = None,
    **reading: Any,
) -> Prediction:
    """Write a table of any length with its rows' clusters, as ``densemeans predict`` does.

    Parameters
    ----------
    model : estimator, Pipeline or path
        A fitted model, or its file.
    tables : path or list of paths
    output : path
    details : bool
        Add each row's distance and second choice.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then label the rows.
    **reading
        ``sheet``, ``encoding``, ``sep``, ``decimal`` and ``header``, as for `read_table`.
    """
    saved = isinstance(model, str | os.PathLike)
    check_files([model] * saved + as_paths(tables), output)
    if details:
        check_details_output(output)
    labeller = Labeller(load(model) if saved else model, details)
    view, columns = labeller.model, labeller.columns
    kinds = view.kinds if columns else None
    table = Table(tables, kinds=kinds, columns=columns, missing=view.missing, **reading)
    sizes, oddities = Counter[int](), Counter[tuple[str, str]]()

    def counted(parts: Iterable[tuple[TypedBlock, Added]]) -> Iterator[tuple[TypedBlock, Added]]:
        for block, added in parts:
            sizes.update(count_labels(np.asarray(added["cluster"])))
            oddities.update(labeller.oddities(block.frame))
            announce(f"Labelling: {sizes.total():,} rows")
            yield block, added

    with ExitStack() as stack:
        parts = labeller.label(table.blocks())
        if scheduler is not None:
            from densemeans.workflows.remote import connect, label_on_workers

            client = stack.enter_context(connect(scheduler))
            parts = label_on_workers(client, labeller, table.blocks())
        written = write_table(output, counted(parts))
    used = columns or list(table.names)
    return Prediction(table, used, written, labeller.n_clusters, sizes, oddities)
