"""What cells and column names mean to the people who type them."""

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
_CODE_WORDS = {"id", "uuid", "guid", "zip", "zipcode", "postal", "postcode", "sku"}
_SERIAL_WORDS = {"no", "nr", "number", "key", "code", "row", "rownames", "phone", "mobile"}
_CODING_WORDS = {"code", "codigo", "código", "codice", "kod", "fips", "geoid", "ibge", "insee"}
_CODING_WORDS |= {"plz", "cep", "naics", "isbn", "ean", "upc", "ssn", "ags"}
_RANK_WORDS = {"rank", "ranking", "rang", "position", "place", "standing", "platz", "puesto"}
_RANK_WORDS |= {"classement", "posición", "posizione", "posição", "место", "順位", "排名"}
# Words in the names that people give to a column that counts the rows.
_COUNTER_WORDS = _SERIAL_WORDS | {"n", "num", "index", "idx", "unnamed", "column", "serial", "sr"}
_COUNTER_WORDS |= {
    "record",
    "case",
    "obs",
    "observation",
    "line",
    "seq",
    "sequence",
    "ref",
    "order",
}
_COUNTER_WORDS |= {"respondent", "participant", "subject", "sample", "customer", "entry", "item"}
_YEAR_WORDS = {"year", "yr", "año", "ano", "anno", "année", "annee", "jahr", "jaar", "år", "rok"}
_YEAR_WORDS |= {"год", "年", "年份", "年度", "time", "period", "fy", "fyear", "season"}
_PERIOD_WORDS = {"fiscal", "financial", "calendar", "survey", "report", "reporting", "reference"}
_DATE_WORDS = {"date", "datum", "fecha", "dob", "timestamp", "joined", "created", "updated"}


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


def name_words(name: str) -> list[str]:
    """Split ``CustomerID`` or ``customer_id`` into lower-case words."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def names_a_code(name: str) -> bool:
    """Tell whether a column's name says that its numbers are labels, not amounts."""
    words = name_words(name)
    ending = words[-2:] if words[-1:] in (["code"], ["number"], ["no"]) else words[-1:]
    phone = ending[1:] and ending[0] in ("phone", "telephone", "mobile")
    return words[:1] == ["id"] or bool(phone) or not _CODE_WORDS.isdisjoint(ending)


def names_a_serial(name: str) -> bool:
    """Tell whether a column's name suggests an identifier, should no value repeat."""
    words = name_words(name)
    return names_a_code(name) or not words or words[-1] in _SERIAL_WORDS


def names_a_coding(name: str) -> bool:
    """Tell whether a name such as ``region_code`` says that its numbers stand for things."""
    words = name_words(name)
    return not _CODING_WORDS.isdisjoint(words[-1:]) and "of" not in words


def hints_at_a_coding(name: str) -> bool:
    """Tell whether a name such as ``cod_municipio`` may say so. ``code_lines`` passes too."""
    words = name_words(name)
    return not (_CODING_WORDS | {"cod", "cd"}).isdisjoint(words) and "of" not in words


def names_a_measure(name: str) -> bool:
    """Tell whether a name such as ``Rank`` or ``Ease of Trade`` is none for a count of the rows."""
    words = name_words(name)
    described = sum(map(str.isalpha, words)) > 1 and _COUNTER_WORDS.isdisjoint(words)
    return described or not _RANK_WORDS.isdisjoint(words)


def names_a_period(name: str) -> bool:
    """Tell whether a name is ``Year`` or ``fiscal_year``, rather than ``year_built``."""
    words = set(name_words(name)) - _PERIOD_WORDS
    return bool(words) and words <= _YEAR_WORDS


def names_a_date(name: str) -> bool:
    """Tell whether a column's name says that it holds dates."""
    return not _DATE_WORDS.isdisjoint(name_words(name))


def joined_order(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """The one order of categories that holds both, or none."""
    short, long = sorted([first, second], key=len)
    return long if short and short == tuple(label for label in long if label in short) else ()
