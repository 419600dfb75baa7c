"""How lines of delimited text become rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, takewhile

from densemeans.errors import Argument, InputError
from densemeans.tables.cells.blocks import RowError
from densemeans.tables.cells.notes import SEPARATORS
from densemeans.tables.cells.numbers import is_number
from densemeans.tables.cells.words import BLANKS
from densemeans.tables.formats.layout import HEAD_ROWS, Row
from densemeans.tables.formats.limits import MAX_CELL

# The lines that a dialect is sniffed from, beside those above a header that is given.
HEAD_LINES = 10 * HEAD_ROWS

# A row that starts with # or % and a digit is data: "#1042".
_COMMENT = re.compile(r"\s*$|(?:[#%]|//)(?:[ \t#%]|\s*$)")

_END = "\ufdd0"  # a noncharacter, fed after the last line to reveal an unclosed quote


@dataclass(frozen=True)
class Dialect:
    """How lines split into cells. ``padded`` means that a space precedes opening quotes."""

    sep: str
    padded: bool = False


def split_rows(lines: Iterable[str], dialect: Dialect, file: str, after: int = 0) -> Iterator[Row]:
    """Split lines into rows as they arrive, skipping blank ones; ``after`` lines came before."""
    if dialect.sep == BLANKS:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    skip = dialect.padded or dialect.sep == BLANKS
    reader = csv.reader(chain(lines, [_END]), delimiter=dialect.sep, skipinitialspace=skip)
    line = after + 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith(_END):
                if cells == [_END]:
                    return
                fault = f"{file}, line {line}: a quote is never closed"
                raise RowError(fault, "; close or delete it")
            if "".join(cells).strip(" \t\r\n\0\x1a\xa0"):
                yield Row(line, cells, after + reader.line_num)
            line = after + reader.line_num + 1
    except csv.Error as error:
        raise RowError(
            f"{file}, line {line}: a cell is longer than the limit of {MAX_CELL:,} characters",
            "; shorten it, or look for a quote that is never closed",
        ) from error


def sniff_dialect(
    lines: list[str], sep: str | None, header: int | None
) -> tuple[list[str], Dialect]:
    """Return a file's first lines with the comments above the table blanked, and its dialect."""
    lines = list(lines)
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        sep, lines[0] = sep or hint[1], "\n"
    comments = len(list(takewhile(_COMMENT.match, lines)))
    if not header and comments < len(lines):
        if any(map(is_number, re.split(r"[\s,;|]+", lines[comments]))):
            # Data may follow at once, under a header in the last comment, as NumPy writes it.
            comments = max((at for at in range(comments) if lines[at].strip()), default=0)
        lines[:comments] = ["\n"] * comments
    sep = _named_separator(sep) if sep else _find_separator(lines[(header or 1) - 1 :])
    padded = re.search(rf'{re.escape(sep)} +"[^{sep}\r\n]', "".join(lines[:HEAD_ROWS]))
    return lines, Dialect(sep, padded is not None)


def _named_separator(sep: str) -> str:
    sep = {"\\t": "\t", "tab": "\t", "space": BLANKS}.get(sep, sep)
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n':
        raise InputError(Argument("sep"), f" must be one character, 'tab' or 'space', not {sep!r}")
    return sep


def _find_separator(lines: list[str]) -> str:
    """Pick the separator that gives most rows one width; the rarer in prose wins a tie."""
    tabbed = next((line for line in lines if "\t" in line), "")

    def regularity(sep: str) -> float:
        rows: list[Row] = []
        with suppress(InputError):
            rows.extend(islice(split_rows(lines, Dialect(sep, sep != "\t"), ""), HEAD_ROWS))
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        if not widths or (count := max(widths.values())) <= len(rows) / 4:
            return 0
        cells = rows[len(rows) // 2].cells
        if sep == BLANKS and len(tabbed.split("\t")) == len(cells) < len(tabbed.split()):
            return 0  # a header of tabs, whose names hold blanks
        if sep == BLANKS and (not any(map(is_number, cells)) or re.search("[,;|]", "".join(cells))):
            # Blanks also part words, thousands and padding, so they are the last resort.
            return 0.2 * (count == len(rows) and any(map(is_number, cells)))
        joined = (",".join(row.cells) for row in rows[1:])
        if sep == "," and len(rows[0].cells) == 1 and all(map(is_number, joined)):
            return 0  # one column, with decimal commas
        # The first row breaks near-ties: decimal commas split the data, but not the header.
        return count / len(rows) + 0.1 * (widths[len(rows[0].cells)] == count)

    scores = {sep: regularity(sep) for sep in SEPARATORS if sep == BLANKS or sep in "".join(lines)}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else "\t"
