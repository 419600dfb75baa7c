"""The content of the report's cards, heat map, distributions and tables of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from densemeans.profiles.columns import CategoryProfile, ColumnProfile, Groups, NumberProfile
from densemeans.profiles.fitted import Clustering
from densemeans.profiles.names import NOTABLE, percent, value_text
from densemeans.profiles.placement import Misfits
from densemeans.profiles.shortening import Labels, shorten
from densemeans.profiles.topics import Topic, text_columns
from densemeans.reporting.charts import Axis

# What a reader takes in at a glance. They also bound the page's size, whatever the table's.
CARD_COLUMNS = 6
TYPICAL_COLUMNS = 3
STACKED_LEVELS = 5
CELL_LENGTH, TEXT_LENGTH = 40, 160


@dataclass(frozen=True)
class Fact:
    """One column's value in one group, beside the whole table's."""

    label: str
    value: str
    overall: str
    contrast: float

    @property
    def direction(self) -> str:
        return "" if abs(self.contrast) < NOTABLE else "up" if self.contrast > 0 else "down"


@dataclass(frozen=True)
class QuotedRows:
    """Some rows of the table as text. Each is (its number, its group, its cells)."""

    header: list[str]
    rows: list[tuple[str, int, list[str]]]


@dataclass(frozen=True)
class Card:
    """What is said of one group."""

    facts: list[Fact]
    typical: QuotedRows
    texts: Sequence[str] = ()


@dataclass(frozen=True)
class Distribution:
    """A bar for each group and then the whole table: quantiles on an axis, or stacked shares."""

    name: str
    bars: list[list[float]]
    ticks: list[tuple[float, str]]
    levels: list[str]


def by_importance(summaries: Sequence[ColumnProfile], groups: Groups) -> list[ColumnProfile]:
    """Put first the columns that differ most between the clusters."""
    # The root lets a small cluster count, without letting a handful of rows decide.
    weights = np.sqrt(groups.shares)
    return sorted(summaries, key=lambda summary: -float(weights @ summary.contrasts**2))


def _fact(labels: Labels, summary: ColumnProfile, group: int, level: int | None = None) -> Fact:
    if isinstance(summary, NumberProfile):
        mean, overall = summary.means[[group, -1]]
        contrast = summary.contrasts[group]
        # An arrow must not contradict the two means that stand beside it.
        contrast *= (mean > overall) == (contrast > 0)
        texts = value_text(summary, mean), value_text(summary, overall)
        return Fact(labels(summary.name, 44), *texts, contrast)
    level = int(summary.telling[group]) if level is None else level
    share, overall = summary.shares[[group, -1], level]
    label = f"{labels(summary.name, 32)}: {summary.level(level, 24)}"
    return Fact(label, percent(share), percent(overall), summary.all_contrasts[group, level])


def card(
    clustering: Clustering,
    labels: Labels,
    summaries: Sequence[ColumnProfile],
    group: int,
    typical: np.ndarray,
    leading: list[str],
    topic: Topic | None,
) -> Card:
    """Give the columns that set a group apart most, and its typical rows in those columns.

    A ``topic`` gives its terms in place of the columns, and its texts in place of the rows.
    """
    ranked = sorted(summaries, key=lambda summary: -abs(summary.contrasts[group]))[:CARD_COLUMNS]
    columns = leading + [summary.name for summary in ranked[:TYPICAL_COLUMNS]]
    facts = [_fact(labels, summary, group) for summary in ranked]
    if topic is None:
        return Card(facts, rows_text(clustering, typical, columns))
    terms = [
        Fact(text, percent(share), percent(overall), share - overall)
        for text, share, overall in topic.terms[:CARD_COLUMNS]
    ]
    return Card(terms or facts, QuotedRows([], []), topic.texts)


def heat_rows(
    labels: Labels, summaries: Sequence[ColumnProfile], shown: Sequence[int]
) -> list[list[Fact]]:
    """Give a row of facts for each column of numbers, and for the telling levels of a category."""
    rows: list[list[Fact]] = []
    for summary in summaries:
        levels: list[int | None] = [None]
        if isinstance(summary, CategoryProfile):
            strength = np.abs(summary.all_contrasts[list(shown)]).max(axis=0)
            count = 1 if len(summary.levels) == 2 else 3
            levels = sorted(np.argsort(-strength, kind="stable")[:count].tolist())
        rows += [[_fact(labels, summary, group, level) for group in shown] for level in levels]
    return rows


def distribution(summary: ColumnProfile, shown: Sequence[int]) -> Distribution:
    """Lay out how a column's values are spread in each group. A group with none gets no bar."""
    levels: list[str]
    if isinstance(summary, NumberProfile):
        quantiles = summary.quantiles[[*shown, -1]]
        axis = Axis.around(quantiles)
        bars, ticks, levels = axis.place(quantiles), axis.ticks, []
        if summary.is_date:
            ticks = [
                (at, value_text(summary, np.interp(at, (0, 100), (axis.low, axis.high))))
                for at in (15, 50, 85)
            ]
    else:
        shares = 100 * summary.shares[[*shown, -1]]
        bars, ticks = shares[:, :STACKED_LEVELS], []
        levels = [summary.level(place, 40) for place in range(bars.shape[1])]
        if len(summary.levels) > STACKED_LEVELS:
            bars = np.column_stack([bars, shares[:, STACKED_LEVELS:].sum(axis=1)])
            levels = [*levels, "all others"]
    rows: list[list[float]] = [
        bar.round(2).tolist() if np.isfinite(bar).all() else [] for bar in bars
    ]
    return Distribution(summary.name, rows, ticks, levels)


def rows_text(clustering: Clustering, rows: np.ndarray, columns: list[str]) -> QuotedRows:
    """Write out some rows. An integer index counts from 0, and is shown counting from 1."""
    encodes, groups = clustering.model.encodes, clustering.groups
    part = clustering.frame[columns if columns or encodes else clustering.used[:1]].iloc[rows]
    lengths = dict.fromkeys(text_columns(clustering) if encodes else (), TEXT_LENGTH)
    numbers = part.index + 1 if part.index.dtype.kind in "iu" else part.index
    cells = [
        [_cell(column.array[at], lengths.get(name, CELL_LENGTH)) for name, column in part.items()]
        for at in range(len(part))
    ]
    lines = zip(map(_cell, numbers), groups.of_row[rows].tolist(), cells, strict=True)
    return QuotedRows(list(part.columns), list(lines))


def oddities(clustering: Clustering, labels: Labels, misfits: Misfits) -> list[str]:
    """For each row that fits badly, the column in which it stands out and its value there."""
    pairs = zip(misfits.rows, misfits.columns, strict=False)
    return [f"{labels(name, 32)}: {_cell(clustering.frame[name].iloc[row])}" for row, name in pairs]


def _cell(value: object, length: int = CELL_LENGTH) -> str:
    if pd.isna(value) is True or value is pd.NaT:
        return "–"
    if isinstance(value, float | np.floating):
        value = float(value)
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e17 and value % 1 == 0 else f"{value:.7g}"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return shorten(str(value), length)
