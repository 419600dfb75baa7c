"""How a file was read: the records that reading leaves, and their wording."""

from collections.abc import Callable
from dataclasses import dataclass

from densemeans.errors import Argument
from densemeans.tables.cells.words import BLANKS

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", BLANKS: "blanks"}

DECIMAL_COMMAS = "decimal commas"
# A column's note is saved with its `Reading`, as text.
UNIT = "numbers in {}"
STRAY_WORDS = "read as text, since words such as {!r} stand among its numbers"
AMBIGUOUS_DATES = "dates kept as text: day and month cannot be told apart"


@dataclass(frozen=True)
class Format:
    """The file's format or, for text with a separator, its encoding."""

    name: str
    sep: str | None = None


@dataclass(frozen=True)
class Sheet:
    title: str
    others: tuple[str, ...]


@dataclass(frozen=True)
class Header:
    """The first and the last line of the names, or their one line, or none."""

    lines: tuple[int, ...]


@dataclass(frozen=True)
class Titles:
    lines: tuple[int, ...]


@dataclass(frozen=True)
class Footer:
    line: int
    is_total: bool
    text: str


@dataclass(frozen=True)
class Sums:
    """Rows that add up others: the number of the first, as a "line" or a "row", and how many."""

    unit: str
    first: int
    count: int


Note = Format | Sheet | Header | Titles | Footer | Sums


def word_note(note: Note, spell: Callable[[Argument], str], quoting: bool) -> str:
    """The note in English. Without ``quoting`` it shows no cell's text."""
    match note:
        case Format(name, sep):
            return f"{name} text, separated by {SEPARATORS.get(sep, repr(sep))}" if sep else name
        case Sheet(title, others):
            choice = f" ({spell(Argument('sheet'))} picks another: {', '.join(map(repr, others))})"
            return f"sheet {title!r}{choice if others else ''}"
        case Header(lines):
            span = " to ".join(map(str, lines))
            return f"header on line{'s' * (len(lines) > 1)} {span}" if lines else "no header"
        case Titles(lines):
            return f"titles or units skipped on line {', '.join(map(str, lines))}"
        case Footer(line, is_total, text):
            quote = f": {text!r}" if quoting else ""
            return f"line {line} skipped as {'totals' if is_total else 'a note'}{quote}"
        case Sums(unit, first, count):
            more = f" and {count - 1:,} more" if count > 1 else ""
            return f"{unit} {first}{more} skipped as the sum of rows above"
