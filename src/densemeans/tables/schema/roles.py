"""What part each column plays in the distance: a number, a category or none."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from densemeans.errors import InputError
from densemeans.tables.cells import words
from densemeans.tables.schema import answers
from densemeans.tables.schema.names import (
    hints_at_a_coding,
    match_names,
    names_a_code,
    names_a_coding,
    names_a_date,
    names_a_measure,
    names_a_period,
    names_a_serial,
)
from densemeans.tables.schema.summaries import (
    CODES,
    ColumnSummary,
    NumberSummary,
    Summary,
    TextSummary,
    VectorSummary,
)

# In a shorter table, a run of consecutive whole numbers may well be a measurement.
MIN_ROW_NUMBERS = 12

# The values of `Role.reason` that code tests. Saved models hold them.
NUMBERED, PAIR = "numbered", "two values"
CONSTANT, EMPTY, IDENTIFIER = "constant", "empty", "an identifier"
ROW_NUMBERS, PANEL_YEAR = "row numbers", "the year of a panel"
FREE_TEXT, PADDED_CODES = "names, codes or free text", "codes with leading zeros"
PROSE, VECTORS = "free text", "vectors"
ASKED, DESCRIBES = "as asked", "only describes the clusters"
# These also make a column's mean meaningless.
UNINFORMATIVE = frozenset(
    {CONSTANT, IDENTIFIER, ROW_NUMBERS, FREE_TEXT, PADDED_CODES, PROSE, VECTORS}
)

# Spreadsheet day numbers from 1927 to 2064, and Unix seconds and milliseconds from 2001 to 2096.
DATE_RANGES = ((1e4, 6e4), (1e9, 4e9), (1e12, 4e12), (19000101, 21001231))


@dataclass(frozen=True)
class Role:
    """One column's part: a ``kind`` such as "number" or "category", or "left out" for a ``reason``.

    A number has the ``unit`` that it was written with, if any. A category that has an order, or
    only two values, has ``ranks`` for its ``words``; the word "" stands for an empty cell. Beside
    a column of the kind "vector", or those of the kind "text", all others are left out.
    """

    name: str
    kind: str
    reason: str = ""
    missing_codes: tuple[float, ...] = ()
    unit: str = ""
    words: tuple[str, ...] = ()
    ranks: tuple[float, ...] = ()

    @property
    def is_ordered(self) -> bool:
        """Whether the ranks mean more and less. Those of a mere pair do not."""
        return bool(self.ranks) and self.reason != PAIR

    @property
    def read_as(self) -> str:
        """The kind that a reader is to give the column."""
        return "number" if self.reason == NUMBERED else self.kind

    @property
    def labels(self) -> dict[float, str]:
        """The first word of each rank."""
        return dict(sorted(dict(zip(self.ranks[::-1], self.words[::-1], strict=True)).items()))

    def ranks_of(self, spellings: Iterable[str], unseen: float) -> NDArray[np.float64]:
        """The rank of each spelling. An empty cell has NaN, unless it is one of the words."""
        known = {"": np.nan} | dict(zip(map(words.fold, self.words), self.ranks, strict=True))
        return np.array([known.get(words.fold(text), unseen) for text in spellings])


def column_roles(
    summary: Summary, columns: Sequence[str] | None = None, ignore: Sequence[str] | None = None
) -> tuple[Role, ...]:
    """Give every column its role. Those named in ``columns`` are used even if they look unfit.

    Examples
    --------
    >>> import pandas as pd
    >>> from densemeans.tables.schema.summaries import summarise
    >>> table = pd.DataFrame({"id": [7, 8, 9], "age": [31, 45, 38], "plan": ["a", "b", "a"]})
    >>> [role.kind for role in column_roles(summarise(table))]
    ['left out', 'number', 'category']
    """
    names = list(summary.columns)
    chosen = None if columns is None else set(match_names(columns, names))
    ignored = set(match_names(ignore or (), names))
    wanted = [name for name in names if name not in ignored and (chosen is None or name in chosen)]
    roles = {name: own_role(name, summary, chosen is not None) for name in wanted}
    if all(role.kind == "left out" for role in roles.values()):
        # Identical rows, or a lone run of whole numbers, are still something to cluster.
        roles |= {
            name: own_role(name, summary, True)
            for name, role in roles.items()
            if role.reason in (CONSTANT, ROW_NUMBERS, PANEL_YEAR)
        }
    if all(role.kind == "left out" for role in roles.values()):
        why = "; ".join(f"{role.name!r}: {role.reason}" for role in list(roles.values())[:8])
        raise InputError(
            f"no column is left to cluster on ({why or 'all are ignored'}); "
            "the table needs a column of numbers, repeated categories, vectors or sentences"
        )
    roles |= _ranked([role for role in roles.values() if role.kind == "category"], summary)
    return tuple(roles.get(name) or Role(name, "left out", ASKED) for name in names)


def distribution(
    column: NumberSummary, missing_codes: Sequence[float]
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


def level_counts(column: ColumnSummary, role: Role) -> dict[str, int]:
    """The categories of a column of text, or of numbers that are codes, commonest first."""
    if isinstance(column, NumberSummary):
        values, counts = distribution(column, role.missing_codes)
        return categories(dict(zip(map(str, map(int, values)), counts.tolist(), strict=True)))
    return categories(column.counts or {}) if isinstance(column, TextSummary) else {}


def _ranked(roles: Sequence[Role], summary: Summary) -> dict[str, Role]:
    """Give ranks to the categories that have an order, or two values."""
    ranked, scores = {}, {}
    for role in roles:
        column = summary.columns[role.name]
        labels = sorted(level_counts(column, role), key=words.fold)
        if isinstance(column, TextSummary) and column.order:
            ranked[role.name] = _with_ranks(role, {w: at + 1 for at, w in enumerate(column.order)})
        elif said := answers.yes_and_no(labels) or _ticks(column, summary.rows):
            others = dict.fromkeys(answers.NO, False) | dict.fromkeys(answers.YES, True)
            ranked[role.name] = _with_ranks(role, said | others)
        elif len(labels) <= 2 * words.MAX_SCALE and (graded := answers.grade(labels)):
            scores[role.name] = role, *graded
        elif len(labels) == 2:
            pair = replace(role, reason=PAIR)
            ranked[role.name] = _with_ranks(pair, {labels[0]: 0, labels[1]: 1})
    # The items of a survey share their steps, so one that nobody chose in an item still counts.
    steps: dict[str, set[float]] = defaultdict(set)
    for _, scale, found in scores.values():
        steps[scale].update(found.values())
    for name, (role, scale, found) in scores.items():
        order = sorted(steps[scale] if scale else set(found.values()))
        ranks = {word: order.index(score) + 1 for word, score in found.items()}
        ranked[name] = _with_ranks(role, found if scale == answers.NUMBERS else ranks)
    return ranked


def _with_ranks(role: Role, ranks: Mapping[str, float]) -> Role:
    return replace(role, words=tuple(ranks), ranks=tuple(map(float, ranks.values())))


def _ticks(column: ColumnSummary, n_rows: int) -> dict[str, bool] | None:
    """Yes for a column's one value and no for an empty cell, if it is a form's box."""
    if isinstance(column, NumberSummary):
        ones = column.low == column.high == 1 and not column.code_counts.any()
        counts = {"1": int(column.counts.sum())} if ones else {}
    else:
        counts = categories(column.counts or {}) if isinstance(column, TextSummary) else {}
    for label, count in counts.items() if len(counts) == 1 else ():
        # A yes that nearly all have given is a constant with missing values.
        yes = words.fold(label) in answers.YES and count <= 0.75 * n_rows
        if yes or (words.fold(label) in answers.TICKS and count < n_rows):
            return {label: True, "": False}
    return None


def own_role(name: str, summary: Summary, chosen: bool) -> Role:
    """A column's role among numbers and categories, before any are ranked."""
    column = summary.columns[name]
    if isinstance(column, NumberSummary):
        codes = _missing_codes(column)
        reason = _unfit_numbers(name, column, codes, summary.rows)
        role = Role(name, "number", missing_codes=codes, unit=summary.units.get(name, ""))
        if reason == NUMBERED or (reason == CONSTANT and _ticks(column, summary.rows)):
            role, reason = replace(role, kind="category", reason=NUMBERED), ""
        usable = reason != EMPTY
    else:
        reason = VECTORS if isinstance(column, VectorSummary) else "dates or times"
        if isinstance(column, TextSummary):
            reason = _unfit_text(name, column, summary.rows)
        role = Role(name, "category")
        usable = isinstance(column, TextSummary) and bool(column.counts)
    if name in summary.index and not reason:
        reason = "the saved table's index"
    if not reason or (chosen and usable):
        return role
    if chosen:
        raise InputError(f"cannot cluster on column {name!r} ({reason}); choose other columns")
    return Role(name, "left out", reason)


def _missing_codes(column: NumberSummary) -> tuple[float, ...]:
    """Pick the customary codes that lie far outside the other values."""
    span = column.high - column.low
    # A few values are no guide, unless they are the steps of a scale or a flag.
    steps = column.whole and column.low in (0, 1) and len(column.keys) == span + 1 > 1
    enough = len(column.keys) >= 4 or steps
    below = column.low - CODES > span
    only_negative = (column.low >= 0) & (column.code_counts > 1)
    # A high code must stand further off: 99999 is often a cap on real amounts, and 99 a price.
    above = CODES - column.high > 3 * span
    # Counts that are nearly all small do reach 99 now and then.
    above &= (CODES > 99) | (column.whole and span <= 12)
    coded = np.where(CODES < 0, below | only_negative, above) & (column.code_counts > 0)
    found = CODES[coded & enough].tolist()
    return tuple(sorted(found + _codes_beside_steps(column, found)))


def _codes_beside_steps(column: NumberSummary, found: Sequence[float]) -> list[float]:
    """The 8 and 9, or the -1 to -9, of a few rows, where a short scale stops well short of them."""
    if len(column.keys) > 2 * words.MAX_SCALE:
        return []
    values, counts = distribution(column, found)
    apart = np.isin(values, [*range(-9, 0), 8, 9])
    steps, rest = values[~apart].tolist(), values[apart].tolist()
    scale = len(steps) > 1 and steps[0] in (0, 1) and (np.diff(steps) == 1).all()
    if not scale or {steps[0] - 1, steps[-1] + 1} & {*rest} or (8 in rest and 9 not in rest):
        return []
    few = 3 <= counts[apart].sum() <= counts.sum() / 5
    return rest if few and steps[-1] <= 7 else []


def _unfit_numbers(name: str, column: NumberSummary, codes: Sequence[float], n_rows: int) -> str:
    values, counts = distribution(column, codes)
    if len(values) < 2:
        return CONSTANT if len(values) else EMPTY
    if names_a_date(name) and any(a <= values[0] and values[-1] <= b for a, b in DATE_RANGES):
        return "dates written as numbers"
    if not column.whole:
        return ""
    near, far = column.edges()
    unique = (column.counts <= np.floor(abs(far - near)) + 1).all() and column.code_counts.max() < 2
    filled = counts.sum()
    if names_a_code(name) or (unique and names_a_serial(name)):
        return IDENTIFIER
    one_width = values[0] >= 10_000 and len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}")
    if names_a_coding(name) or (one_width and hints_at_a_coding(name)):
        few = len(values) <= words.MAX_SCALE and words.are_categories(len(values), filled)
        return NUMBERED if few else IDENTIFIER
    # A panel has about as many rows of each year. The years of cars or of births pile up.
    years = values[0] >= 1800 and values[-1] <= 2100 and names_a_period(name)
    if years and counts.max() <= 2 * np.median(counts):
        return PANEL_YEAR
    # A tenth of slack: rows get deleted from a numbered table.
    span = float(values[-1]) - float(values[0]) + 1
    if unique and filled >= MIN_ROW_NUMBERS and span - 1 < 1.1 * filled:
        # A rank passes over the rows that lack one. A count of the rows does not.
        passing = filled < n_rows and (span == filled or filled < 0.9 * n_rows)
        return "" if passing or names_a_measure(name) else ROW_NUMBERS
    return ""


def _unfit_text(name: str, column: TextSummary, n_rows: int) -> str:
    if names_a_code(name):
        return IDENTIFIER
    scale = column.counts is not None and len(column.counts) <= words.MAX_SCALE
    if column.numbers > 0.9 * column.filled and not (column.codes or scale):
        if names_a_serial(name):
            return IDENTIFIER
        raise InputError(
            f"column {name!r} holds numbers stored as text; convert it (read_table does), "
            "give it the category dtype, or ignore it"
        )
    free = PROSE if column.phrases > column.filled / 2 else FREE_TEXT
    if column.counts is None:
        return free
    counts = categories(column.counts)
    filled = sum(counts.values())
    if (column.order and len(counts) > 1) or _ticks(column, n_rows):
        return ""
    if len(counts) < 2:
        return CONSTANT if counts else EMPTY
    if sum(count for label, count in counts.items() if words.is_date(label)) > 0.8 * filled:
        return "dates or times"
    if all(label.isdigit() for label in counts) and any(c[0] == "0" and c[1:] for c in counts):
        return PADDED_CODES
    return "" if words.are_categories(len(counts), filled) else free
