"""The files that a workflow reads and writes. Importing it loads nothing heavy."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from densemeans.errors import InputError
from densemeans.outputs import PathLike, check_outputs, check_redirections

Paths = PathLike | Sequence[PathLike]


def as_paths(paths: Paths) -> list[str]:
    """One path or several, as a list of names."""
    return [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def table_arguments(preparer: Any, **reading: Any) -> dict[str, Any]:
    """The arguments of the `Table` that a preparer is to be fitted on, less those left open."""
    columns, ignore = preparer.chosen_columns()
    given = reading | {"missing": preparer.missing, "columns": columns, "ignore": ignore or None}
    return {name: value for name, value in given.items() if value is not None}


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
        from densemeans.tables.formats.parquet import parts_of

        place = Path(table or "").resolve()
        inside = any(place.is_relative_to(Path(name).resolve()) for name in folders)
        if inside and place.suffix.lower() == ".parquet":
            raise InputError(f"the output {table} would become a part of the input; put it outside")
        check_outputs(
            map(str, outputs), [part for name in folders for part in parts_of(Path(name))]
        )
