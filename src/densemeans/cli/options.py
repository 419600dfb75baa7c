"""The options that commands share, and the table that they describe.

A command takes them as ``**options``, and hands those to `reading` and `make_preparer`.
"""

import csv
import io
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

if TYPE_CHECKING:
    from densemeans.estimators.preparer import TablePreparer

READING = ("sheet", "encoding", "sep", "decimal", "header")
OUTPUT_HELP = (
    "Write the table with a cluster column: .csv, .tsv, .xlsx, .parquet, or - for CSV. "
    "A .npy file gets the labels alone."
)


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One decorator that adds several options, listed in this order."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(options), command)


def split_names(context: Any, option: Any, given: Sequence[str]) -> list[str] | None:
    """Read a repeatable list such as ``A,B``. A name that holds a comma goes in double quotes."""
    rows = csv.reader((text.replace("\r", " ").replace("\n", " ") for text in given), _Names)
    names = [name.strip() for row in rows for name in row if name.strip()]
    if given and not names:
        raise click.BadParameter("give at least one name")
    return names or None


def _join_names(names: Sequence[str]) -> str:
    """The text that `split_names` reads as these names."""
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(names)
    return text.getvalue()


class _Names(csv.excel):
    skipinitialspace = True


def names_option(flag: str, text: str) -> Callable[[Any], Any]:
    """An option whose value is a list of names, or ``None``."""
    return click.option(flag, metavar="A,B", multiple=True, callback=split_names, help=text)


class AutoOr(click.ParamType):
    """The word ``auto``, or a value of another type."""

    def __init__(self, kind: click.ParamType, name: str, meaning: str) -> None:
        self.kind, self.name, self.meaning = kind, name, meaning

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return f"{self.name}|auto"

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if str(value).lower() == "auto":
            return "auto"
        try:
            return self.kind.convert(value, param, ctx)
        except click.BadParameter:
            self.fail(f"give {self.meaning}, or auto, not {value!r}", param, ctx)


class CountOrRange(AutoOr):
    """As `AutoOr` for a count, and also a range such as 3-8."""

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "N|LEAST-MOST|auto"

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if not (ends := re.fullmatch(r"\s*(\d{1,9})\s*[-–]\s*(\d{1,9})\s*", str(value))):
            return super().convert(value, param, ctx)
        if not 0 < int(ends[1]) <= int(ends[2]):
            self.fail(
                f"a range starts with its least, which is 1 or more, unlike {value!r}", param, ctx
            )
        return int(ends[1]), int(ends[2])


tables_argument = click.argument("tables", metavar="TABLE...", nargs=-1, required=True)
reading_options = together(
    click.option("--sheet", metavar="NAME|N", help="A workbook's sheet; by default, the data's."),
    click.option("--encoding", metavar="NAME", help="The text's encoding, such as cp1252."),
    click.option("--sep", metavar="CHAR", help="The separator: a character, tab or space."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--header",
        type=click.IntRange(0),
        metavar="LINE",
        help="The line of the column names, or 0 if there is none.",
    ),
)
column_options = together(
    names_option("--columns", "Use exactly these columns."),
    names_option("--ignore", "Leave these columns out of the fit, the model and any report."),
    names_option("--missing", "Codes or words that mean no value, as in 98,99."),
)
scale_option = click.option(
    "--scale",
    type=click.Choice(["auto", "none", "standard", "minmax", "cosine"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="How numbers are scaled.",
)
describe_option = names_option("--describe", "Leave these columns out of the fit, but report them.")
text_options = together(
    names_option("--text", "Cluster by the text in these columns."),
    click.option(
        "--embed",
        metavar="MODEL",
        help="A sentence model for the text, by hub name or folder, in place of TF-IDF.",
    ),
)
details_option = click.option(
    "--details", is_flag=True, help="Add each row's distance and second choice to the output."
)
table_options = together(
    column_options, describe_option, text_options, scale_option, reading_options
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on a Dask cluster, as in tcp://HOST:8786."
)


def is_given(context: click.Context, name: str) -> bool:
    """Whether the user gave an option, rather than leaving its default."""
    return context.get_parameter_source(name) is not ParameterSource.DEFAULT


def command_line(context: click.Context) -> str:
    """The command that repeats the result. A page gets passed on, so it names no scheduler."""
    words = ["densemeans", str(context.command.name), *context.params["tables"]]
    for option in context.command.params:
        name, value = str(option.name), context.params.get(str(option.name))
        if name not in ("tables", "scheduler", "as_json") and is_given(context, name):
            value = "-".join(map(str, value)) if isinstance(value, tuple) else value
            text = _join_names(value) if isinstance(value, list) else str(value)
            words += [option.opts[0]] if value is True else [option.opts[0], text]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def make_preparer(options: Mapping[str, Any], **more: Any) -> "TablePreparer":
    """An unfitted preparer as the options say. ``more`` overrides its arguments."""
    from densemeans.estimators.preparer import TablePreparer

    names = "scale", "columns", "ignore", "describe", "missing", "text", "embed"
    given = {name: options[name] for name in names}
    if options.get("metric") == "cosine" and given["scale"] == "auto":
        given["scale"] = "cosine"
    return TablePreparer(**(given | more))


def reading(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that say how to read a file."""
    return {name: options[name] for name in READING}
