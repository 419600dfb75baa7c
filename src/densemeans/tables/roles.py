"""What part each column plays in the distance: a number, a category or none."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from densemeans.errors import InputError
from densemeans.tables import words
from densemeans.tables.summaries import CODES, Column, Numbers, Summary, Texts

# In a shorter table, a run of consecutive whole numbers may well be a measurement.
MIN_ROW_NUMBERS = 12
# Spreadsheet day numbers from 1927 to 2064, and Unix seconds and milliseconds from 2001 to 2096.
DATE_RANGES = ((1e4, 6e4), (1e9, 4e9), (1e12, 4e12), (19000101, 21001231))


@dataclass(frozen=True)
class Role:
    """One column's part: ``kind`` is "number", "category" or "left out", for a ``reason``."""

    name: str
    kind: str
    reason: str = ""
    missing_codes: tuple[float, ...] = ()


def column_roles(
    summary: Summary, columns: Sequence[str] | None = None, ignore: Sequence[str] | None = None
) -> tuple[Role, ...]:
    """Give every column its role. Those named in ``columns`` are used even if they look unfit.

    Examples
    --------
    >>> import pandas as pd
    >>> from densemeans.tables.summaries import summarise
    >>> table = pd.DataFrame({"id": [7, 8, 9], "age": [31, 45, 38], "plan": ["a", "b", "a"]})
    >>> [role.kind for role in column_roles(summarise(table))]
    ['left out', 'number', 'category']
    """
    names = list(summary.columns)
    chosen = None if columns is None else set(match_names(columns, names))
    ignored = set(match_names(ignore or (), names))
    wanted = [name for name in names if name not in ignored and (chosen is None or name in chosen)]
    roles = {name: _role(name, summary.columns[name], chosen is not None) for name in wanted}
    if all(role.kind == "left out" for role in roles.values()):
        # Identical rows, or a lone run of whole numbers, are still something to cluster.
        roles |= {
            name: _role(name, summary.columns[name], True)
            for name, role in roles.items()
            if role.reason in ("constant", "row numbers")
        }
    if all(role.kind == "left out" for role in roles.values()):
        why = "; ".join(f"{role.name!r}: {role.reason}" for role in list(roles.values())[:8])
        raise InputError(
            f"no column is left to cluster on ({why or 'all are ignored'}); "
            "the table needs a column of numbers or of repeated categories"
        )
    return tuple(roles.get(name) or Role(name, "left out", "as asked") for name in names)


def match_names(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """Find each wanted column among ``names``, exactly or else apart from case and spacing."""
    exact = set(names)
    found = []
    for name in wanted:
        key = words.fold_name(name)
        same = [name] if name in exact else [n for n in names if words.fold_name(n) == key]
        if len(same) != 1:
            folded = {words.fold_name(other): other for other in names}
            near = [folded[match] for match in get_close_matches(key, folded, 1)]
            listed = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
            hint = f"did you mean {near[0]!r}?" if near else f"its columns are {listed}"
            raise InputError(f"the table has no column {name!r}; {hint}")
        found.append(same[0])
    return found


def distribution(
    column: Numbers, missing_codes: Sequence[float]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return a column's values in rising order, and their counts, without the missing codes."""
    near, far = column.edges()
    values = np.clip(near + (far - near) / 2, column.low, column.high)
    if len(values) > 1:
        values[[values.argmin(), values.argmax()]] = column.low, column.high
    real = (column.code_counts > 0) & np.array([code not in missing_codes for code in CODES])
    values = np.concatenate([values, CODES[real]])
    order = np.argsort(values, kind="stable")
    return values[order], np.concatenate([column.counts, column.code_counts[real]])[order]


def categories(spellings: dict[str, int]) -> dict[str, int]:
    """Count each category under its commonest spelling, commonest first."""
    labels: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for spelling, count in sorted(spellings.items(), key=lambda item: (-item[1], item[0])):
        if key := words.fold(spelling):
            counts[labels.setdefault(key, spelling.strip())] += count
    return dict(sorted(counts.items(), key=lambda item: (-item[1], words.fold(item[0]))))


def _role(name: str, column: Column, chosen: bool) -> Role:
    if isinstance(column, Numbers):
        codes = _missing_codes(column)
        reason = _unfit_numbers(name, column, codes)
        role = Role(name, "number", missing_codes=codes)
        usable = reason != "empty"
    else:
        reason = _unfit_text(name, column) if isinstance(column, Texts) else "dates or times"
        role = Role(name, "category")
        usable = isinstance(column, Texts) and bool(column.counts)
    if not reason or (chosen and usable):
        return role
    if chosen:
        raise InputError(f"cannot cluster on column {name!r} ({reason}); choose other columns")
    return Role(name, "left out", reason)


def _missing_codes(column: Numbers) -> tuple[float, ...]:
    """Pick the customary codes that lie far outside the other values."""
    if len(column.keys) < 4:
        return ()
    span = column.high - column.low
    below = column.low - CODES > span
    only_negative = (column.low >= 0) & (column.code_counts > 1)
    # A high code must stand further off: 99999 is often a cap on real amounts, and 99 a price.
    above = CODES - column.high > 3 * span
    # Counts that are nearly all small do reach 99 now and then.
    above &= (CODES > 99) | (column.whole and span <= 12)
    coded = np.where(CODES < 0, below | only_negative, above) & (column.code_counts > 0)
    return tuple(CODES[coded].tolist())


def _unfit_numbers(name: str, column: Numbers, codes: Sequence[float]) -> str:
    values, counts = distribution(column, codes)
    if len(values) < 2:
        return "constant" if len(values) else "empty"
    if words.names_a_date(name) and any(a <= values[0] and values[-1] <= b for a, b in DATE_RANGES):
        return "dates written as numbers"
    if not column.whole:
        return ""
    near, far = column.edges()
    unique = (column.counts <= np.floor(abs(far - near)) + 1).all() and column.code_counts.max() < 2
    filled = counts.sum()
    if words.names_a_code(name) or (unique and words.names_a_serial(name)):
        return "an identifier"
    # A tenth of slack: rows get deleted from a numbered table.
    if unique and filled >= MIN_ROW_NUMBERS and values[-1] - values[0] < 1.1 * filled:
        return "row numbers"
    return ""


def _unfit_text(name: str, column: Texts) -> str:
    if words.names_a_code(name):
        return "an identifier"
    scale = column.counts is not None and len(column.counts) <= words.MAX_SCALE
    if column.numbers > 0.9 * column.filled and not (column.codes or scale):
        if words.names_a_serial(name):
            return "an identifier"
        raise InputError(
            f"column {name!r} holds numbers stored as text; convert it (read_table does), "
            "give it the category dtype, or ignore it"
        )
    if column.counts is None:
        return "names, codes or free text"
    counts = categories(column.counts)
    if len(counts) < 2:
        return "constant" if counts else "empty"
    filled = sum(counts.values())
    if sum(count for label, count in counts.items() if words.is_date(label)) > 0.8 * filled:
        return "dates or times"
    if all(label.isdigit() for label in counts) and any(c[0] == "0" and c[1:] for c in counts):
        return "codes with leading zeros"
    return "" if words.are_categories(len(counts), filled) else "names, codes or free text"
