"""Finding a column by its name, and what the name says about it."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from densemeans.errors import InputError
from densemeans.tables.cells.words import fold_name

_CODE_WORDS = {"id", "uuid", "guid", "zip", "zipcode", "postal", "postcode", "sku"}
_SERIAL_WORDS = {"no", "nr", "number", "key", "code", "row", "rownames", "phone", "mobile"}
_CODING_WORDS = {"code", "codigo", "código", "codice", "kod", "fips", "geoid", "ibge", "insee"}
_CODING_WORDS |= {"plz", "cep", "naics", "isbn", "ean", "upc", "ssn", "ags"}
_RANK_WORDS = {"rank", "ranking", "rang", "position", "place", "standing", "platz", "puesto"}
_RANK_WORDS |= {"classement", "posición", "posizione", "posição", "место", "順位", "排名"}
# Words in the names that people give to a column that counts the rows.
_COUNTER_WORDS = _SERIAL_WORDS | {"n", "num", "index", "idx", "unnamed", "column", "serial", "sr"}
_COUNTER_WORDS |= {"record", "case", "obs", "observation", "line", "seq", "sequence", "ref"}
_COUNTER_WORDS |= {"order", "respondent", "participant", "subject", "sample", "customer"}
_COUNTER_WORDS |= {"entry", "item"}
_YEAR_WORDS = {"year", "yr", "año", "ano", "anno", "année", "annee", "jahr", "jaar", "år", "rok"}
_YEAR_WORDS |= {"год", "年", "年份", "年度", "time", "period", "fy", "fyear", "season"}
_PERIOD_WORDS = {"fiscal", "financial", "calendar", "survey", "report", "reporting", "reference"}
_DATE_WORDS = {"date", "datum", "fecha", "dob", "timestamp", "joined", "created", "updated"}


def match_names(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """Find each wanted column among ``names``, exactly or else apart from case and spacing."""
    exact = set(names)
    found = []
    for name in wanted:
        key = fold_name(name)
        same = [name] if name in exact else [n for n in names if fold_name(n) == key]
        if len(same) != 1:
            folded = {fold_name(other): other for other in names}
            near = [folded[match] for match in get_close_matches(key, folded, 1)]
            listed = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
            hint = f"did you mean {near[0]!r}?" if near else f"its columns are {listed}"
            raise InputError(f"the table has no column {name!r}; {hint}")
        found.append(same[0])
    return found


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
