"""Putting clusters into words: their names, their values, and the verdict on them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from densemeans.profiles.columns import NOISE, CategoryProfile, ColumnProfile, Groups, NumberProfile
from densemeans.profiles.shortening import Labels

if TYPE_CHECKING:
    from densemeans.profiles.evidence import Evidence
    from densemeans.selection.verdict import Verdict

# The contrast from which a column is worth naming: the cluster's row is on the named side of an
# outside row in about two pairs of three.
NOTABLE = 0.3
NAME_LENGTH = 32
_PLURAL = re.compile(r"[a-z]+(?<![suia])s( per \w+)?", re.IGNORECASE)


def name_groups(summaries: Sequence[ColumnProfile], groups: Groups) -> list[str]:
    """Give every group a different name, from the columns that set it apart."""
    k = groups.n_clusters
    noise = noise_names(groups)
    if k == 1 and noise != ["noise"]:
        return ["all rows", *noise]
    summaries = _with_spoken_names(summaries)
    traits = [_main_traits(summaries, group) for group in range(k)]
    # Two further columns and their values at most: longer names stop being names.
    for _ in range(4 if summaries else 0):
        for twins in _twins(traits):
            _tell_apart(twins, traits, summaries)
    names = [", ".join(phrases.values()) or "near average" for phrases in traits]
    for twins in _twins(traits):
        for group in twins:
            names[group] += f" ({groups.ids[group]})"
    return names + noise


def noise_names(groups: Groups) -> list[str]:
    """The name of the group that is no cluster, if there is one."""
    return ["no values" if groups.n_empty == groups.sizes[-1] else "noise"] * (NOISE in groups.ids)


def _with_spoken_names(summaries: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    """The summaries under short names that differ."""
    full = [summary.name.replace("_", " ") for summary in summaries]
    # A unit in brackets is the part to spare first.
    plain = [name.partition(" (")[0] if len(name) > NAME_LENGTH else name for name in full]
    counts = Counter(plain)
    names = [short if counts[short] == 1 else name for name, short in zip(full, plain, strict=True)]
    labels = Labels(names)
    return [replace(s, name=labels(n, NAME_LENGTH)) for s, n in zip(summaries, names, strict=True)]


def _main_traits(summaries: Sequence[ColumnProfile], group: int) -> dict[int, str]:
    strengths = np.array([_strength(summary, group) for summary in summaries])
    strongest = np.argsort(-strengths, kind="stable")[:2]
    return {int(at): _phrase(summaries[at], group) for at in strongest if strengths[at] >= NOTABLE}


def _strength(summary: ColumnProfile, group: int) -> float:
    contrast = summary.contrasts[group]
    if isinstance(summary, CategoryProfile):
        # A name should be true of most of the cluster.
        return contrast if summary.shares[group, summary.telling[group]] >= 0.5 else 0.0
    if summary.is_flag:
        return abs(contrast) if (summary.means[group] >= 0.5) == (contrast > 0) else 0.0
    # Outliers can put the mean on the other side, and "high" must not head a low mean.
    agrees = (summary.means[group] > summary.means[-1]) == (contrast > 0)
    return abs(contrast) if agrees else 0.0


def _phrase(summary: ColumnProfile, group: int, exact: bool = False) -> str:
    name = summary.name
    if isinstance(summary, CategoryProfile):
        level = int(np.nan_to_num(summary.shares[group]).argmax())
        share = summary.shares[group, level]
        extent = f" ({percent(share)})" if exact or share < 0.5 else ""
        return f"{name}: {summary.level(level, 24)}{extent}"
    mean = summary.means[group]
    if np.isnan(mean):
        return f"{name} unknown"
    if exact:
        return f"{name} near {value_text(summary, mean)}"
    if summary.is_flag:
        return f"{name}: {int(mean >= 0.5)}"
    if _strength(summary, group) < NOTABLE:
        return f"mid {name}"
    words = ("low", "high")
    if summary.is_date or name.lower() == "year":
        words = ("early", "late")
    elif summary.is_count and _PLURAL.fullmatch(name):
        words = ("few", "many")
    return f"{words[int(summary.contrasts[group] > 0)]} {name}"


def _twins(traits: list[dict[int, str]]) -> list[list[int]]:
    # "high x, low y" and "low y, high x" are the same name.
    by_name = defaultdict(list)
    for group, phrases in enumerate(traits):
        by_name[frozenset(phrases.values())].append(group)
    return [twins for twins in by_name.values() if len(twins) > 1]


def _tell_apart(
    twins: list[int], traits: list[dict[int, str]], summaries: Sequence[ColumnProfile]
) -> None:
    def spread(summary: ColumnProfile) -> float:
        values = summary.ranks if isinstance(summary, NumberProfile) else summary.shares
        return float(np.ptp(np.nan_to_num(values[twins]), axis=0).max())

    spreads = np.array([spread(summary) for summary in summaries])
    if len(named := list(traits[twins[0]])) < min(2, len(summaries)):
        # A second column says more than the exact value of the first.
        spreads[named] = -1
    at = int(spreads.argmax())
    for group in twins:
        traits[group][at] = _phrase(summaries[at], group, exact=at in traits[group])


def verdict(
    n_clusters: int, judged: "Verdict | None" = None, *, noise: int = 0, empty: int = 0
) -> str:
    """Say in a sentence how many groups there are, and how clear they are.

    Parameters
    ----------
    n_clusters : int
        The number of clusters, not counting noise.
    judged : Verdict, optional
        Whether valleys part them. Without it, nothing is claimed.
    noise : int, default 0
        The number of rows with values that are in no cluster.
    empty : int, default 0
        The number of rows without values.

    Examples
    --------
    >>> verdict(3, noise=12)
    '3 clusters; 12 rows are in no group.'
    """
    if n_clusters == 0:
        return "No clear groups: every row is noise."
    if n_clusters == 1:
        text = "One group"
    elif judged is None:
        text = f"{n_clusters} clusters"
    elif judged.kind == "none":
        text = f"No clear groups: these {n_clusters} clusters are only a way to divide the rows"
    elif judged.kind == "clear":
        text = f"{n_clusters} clear, well-separated groups"
    else:
        text = f"{n_clusters} groups, not all of them distinct"
    if noise:
        text += f"; {noise:,} {'row is' if noise == 1 else 'rows are'} in no group"
    if empty:
        text += f"; {empty:,} {'row has' if empty == 1 else 'rows have'} no values to go by"
    return text + "."


def grounds(evidence: "Evidence") -> str:
    """Say in a sentence what the verdict rests on."""
    judged = evidence.verdict
    tested = judged.borders[~np.isnan(judged.borders)]
    if len(tested) < 2:
        return "Too few rows, or only unrelated categories, show where the rows thin out."
    if judged.n_parted == 1:
        return "The rows do not thin out between the clusters by more than chance would make them."
    if judged.n_parted < len(tested):
        return f"The rows surely thin out between only {judged.n_parted} sets of these clusters."
    usual = float(np.median(tested))
    if usual < 0.005:
        return "Next to no rows lie between the groups."
    return f"Rows are typically linked {percent(usual)} as strongly across a border as inside."


def value_text(summary: NumberProfile, value: float) -> str:
    """Write a value of a column with enough digits to tell the clusters apart."""
    if summary.is_date and np.isfinite(value):
        return str(np.datetime64(int(value), "s").astype("datetime64[D]"))
    return number(value, float(np.ptp(summary.quantiles[-1])))


def number(value: float, spread: float = 0.0) -> str:
    """Write three significant digits, or more where values differ only by about ``spread``."""
    if not np.isfinite(value):
        return "–"
    size = abs(value)
    if size == 0:
        return "0"
    unit = int(np.floor(np.log10(min(size, spread) if spread > 0 else size))) - 2
    if not 1e-5 <= size < 1e15:
        return f"{value:.{min(int(np.floor(np.log10(size))) - unit, 14)}e}"
    # No separator in four digits, which may be a year.
    text = f"{value:{',' * bool(size >= 1e4)}.{min(max(-unit, 0), 10)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(share: float) -> str:
    """Write a share without rounding a few to none, or most to all."""
    if np.isnan(share):
        return "–"
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
