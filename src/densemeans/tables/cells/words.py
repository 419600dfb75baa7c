"""What cells mean to the people who type them."""

import re
import unicodedata

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "null", "<na>", "nat", "\\n", "?", ".", "..", "..."}
    | {"-", "--", "---", "–", "—", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#null!"}
    | {"#name?", "#nv"}
)
# Among numbers these words mean "no value"; among categories they are answers.
MISSING_NUMBER = MISSING | {"none", "nil", "missing", "unknown", "nd", "n/d", "k.a."}
# What statistical offices print for a value that is withheld or does not exist.
MISSING_NUMBER |= {":", "…", "[x]", "[z]", "[c]", "(na)", "(d)", "(s)", "(x)"}

# The separator that stands for runs of blanks, as in aligned text.
BLANKS = " "

# Past this many values a column names things rather than sorts them.
MAX_CATEGORIES = 1000
# The most steps in a scale such as 0, 1, 2, 3+.
MAX_SCALE = 12

# Leading zeros mark a code, and longer whole numbers would lose digits as floats.
CODE = r"^(?:0\d+|\d{16,})$"

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d{4}-\d\d"
    rf"|(?:\d\d?[-. ]+)?{_MONTH}[-, ]+\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}"
    r"|\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?)(?:,?[t ]\d\d?[:.]\d\d.*)?",
    re.IGNORECASE,
)


def fold(text: str) -> str:
    """Return what spellings share when they differ only in case, spacing or a final period."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").casefold().split())
    return text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text


def fold_name(name: str) -> str:
    """Return what ``Unit price``, ``unit_price`` and ``UnitPrice`` share."""
    return re.sub(r"[ _]", "", fold(name))


def is_date(text: str) -> bool:
    """Tell whether a cell is spelled like a date or a time of day."""
    return _DATE.fullmatch(text.strip()) is not None


def are_categories(distinct: int, filled: int) -> bool:
    """Tell whether text repeats enough to sort rows, unlike names and comments."""
    few = distinct <= 5 and distinct < filled
    return few or distinct <= min(filled / 2, MAX_CATEGORIES)
