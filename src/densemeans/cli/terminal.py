"""Putting results in front of a person, or of a script. Importing it loads nothing heavy."""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import click

from densemeans.engine.progress import progress_bar
from densemeans.errors import Argument
from densemeans.estimators.methods import OPTIONS

# A terminal would obey these if they stood in a cell or a column's name.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")


def printable(text: object) -> str:
    """The text on one line, without control characters."""
    return _CONTROLS.sub(" ", str(text))


def flags_of(name: str) -> tuple[str, ...]:
    """The flags that set one of the library's arguments."""
    own = OPTIONS[name].flags if name in OPTIONS else ()
    return own or ("--" + name.replace("_", "-"),)


def as_flag(argument: Argument) -> str:
    """An argument of the library as the command spells it."""
    flag = flags_of(argument.name)[0]
    return flag if argument.value is None else f"{flag} {argument.value}"


def sentence(text: str) -> str:
    """The text with a capital and a final period."""
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")


def say(lines: Iterable[str], err: bool = False) -> None:
    """Print lines on standard output, or with ``err`` on standard error."""
    click.echo("\n".join(printable(line).rstrip() for line in lines), err=err)


def say_json(facts: Any, err: bool = False) -> None:
    """Print one JSON object. NumPy's values become plain ones, and NaN becomes null."""
    click.echo(json.dumps(_plain(facts)), err=err)


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """Lines whose cells form columns, each set left or right by a ``<`` or ``>`` in ``sides``."""
    from rich.cells import cell_len

    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        return f"{cell:{side}{width - cell_len(cell) + len(cell) or 1}}"

    return ["  ".join(map(padded, row, widths, sides)).rstrip() for row in rows]


def count(number: int, noun: str) -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def written_lines(output: str, written: Any) -> list[str]:
    """What `write_table` did that its user should know."""
    names = list(written.names.values())
    if (n_soft := sum(key[-1].isdigit() for key in written.names)) > 1:  # One for each cluster.
        names[1 : n_soft + 1] = [f"{names[1]} to {names[n_soft]}"]
    *first, last = names
    added = f"the column {last}"
    if first:
        added = f"the columns {', '.join(first)} and {last}"
    place = "standard output" if output == "-" else output
    if output.lower().endswith(".npy"):
        return [f"Wrote {count(written.rows, 'label')} to {place}."]
    wrote = f"Wrote {count(written.rows, 'row')} to {place}, with {added}."
    return [wrote, *escaped_lines(written.escaped)]


def escaped_lines(escaped: int) -> list[str]:
    """A line on the cells that were escaped, if any were."""
    line = (
        f"Escaped {count(escaped, 'cell')} with a leading ', so that no spreadsheet runs a formula."
    )
    return [line] * bool(escaped)


def progress() -> AbstractContextManager[None]:
    """Draw a progress bar while the block runs, if standard error is a terminal."""
    return progress_bar(sys.stderr.isatty())


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
