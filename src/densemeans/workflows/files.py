"""The files that a workflow reads and writes. Importing it loads nothing heavy."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from densemeans.errors import Argument, InputError
from densemeans.outputs import PathLike, check_outputs, check_redirections

Paths = PathLike | Sequence[PathLike]


def as_paths(paths: Paths) -> list[str]:
    """One path or several, as a list of names."""
    return [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def table_arguments(preparer: Any, tables: Paths, **reading: Any) -> dict[str, Any]:
    """The arguments of the `Table` that a preparer is to be fitted on, less those left open."""
    columns, ignore = preparer.chosen_columns()
    given = reading | {"missing": preparer.missing, "columns": columns, "ignore": ignore or None}
    if preparer.text:  # As they are read at `predict`, even if they repeat or look like numbers.
        given["kinds"] = dict.fromkeys(columns, "text")
    if preparer.scales_columns and any(name.lower().endswith(".npy") for name in as_paths(tables)):
        given["vectors"] = False
    return {name: value for name, value in given.items() if value is not None}


def check_details_output(output: PathLike | None) -> None:
    """Refuse an output that has no place for each row's details."""
    if output is None or Path(output).suffix.lower() == ".npy":
        problem = " adds columns to a table; give one such as labelled.csv as "
        raise InputError(Argument("details"), problem, Argument("output"))


def check_files(tables: Paths, table: PathLike | None = None, *others: PathLike | None) -> None:
    """Refuse at once an output table, which may be ``-``, or another output that is unusable."""
    inputs = as_paths(tables)
    if "-" in others:
        raise InputError("only the table can go to standard output; give the other output a name")
    if inputs.count("-") > 1:
        raise InputError("standard input can be read only once; give - once")
    outputs = [name for name in (table, *others) if name not in (None, "-")]
    # /dev/stdin finds the file behind `< table.csv`.
    sources = ["/dev/stdin" if name == "-" else name for name in inputs]
    check_outputs(map(str, outputs), sources)
    check_redirections([*sources, *map(str, outputs)] if table == "-" else sources)
    if table is not None:
        from densemeans.tables.writing import check_table_output

        check_table_output(table)
    if folders := [name for name in inputs if Path(name).is_dir()]:
        from densemeans.tables.formats.detection import shards_of
        from densemeans.tables.formats.parquet import parts_of

        place = Path(table or "").resolve()
        for folder in map(Path, folders):
            shards = shards_of(folder)
            endings = [".parquet", *[".npy"] * bool(shards)]
            if place.is_relative_to(folder.resolve()) and place.suffix.lower() in endings:
                raise InputError(
                    f"the output {table} would become a part of the input; put it outside"
                )
            check_outputs(map(str, outputs), shards or parts_of(folder))
