"""What each column holds in each cluster, and how far that sets the cluster apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from densemeans.engine.once import once
from densemeans.errors import InputError
from densemeans.estimators.coercion import as_array, numbered_names
from densemeans.profiles.shortening import Labels
from densemeans.tables.cells.words import fold
from densemeans.tables.schema.frames import as_spellings
from densemeans.tables.schema.roles import categories
from densemeans.tables.schema.vectors import is_vectors, with_typed_vectors

NOISE = -1
Sizes = Mapping[int, int] | Sequence[int] | NDArray[np.integer]
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
# Ranks and quantiles need a sort, so they come from a sample. 2,000 rows of a cluster place its
# mean rank to within 0.7%.
SAMPLE_PER_CLUSTER = 2000
SAMPLE_IN_ALL = 60_000
# Text with more distinct values than this is prose or an identifier, not a category.
MAX_LEVELS = 2000
# Whole numbers that never come this low are more likely measurements than counts.
FEW = 10
MISSING = "(missing)"


@dataclass(frozen=True)
class Groups:
    """The rows of a table by cluster. Noise, where there is any, is the last group."""

    ids: NDArray[np.int64]
    sizes: NDArray[np.int64]
    #: Each row's position in ``ids``.
    of_row: NDArray[np.intp]
    #: For each group, how many of its rows were given.
    counts: NDArray[np.int64]
    #: A hash of each row, or None. With it, the samples do not depend on the rows' order.
    hashes: NDArray[np.uint64] | None = None
    #: How many rows of the whole table have no values. They count among the noise.
    n_empty: int = 0

    @once
    def samples(self) -> list[NDArray[np.intp]]:
        """For each group, some of its rows: evenly spaced in the order of their hashes."""
        n_rows, n_groups, random = len(self.of_row), len(self.ids), np.random.default_rng(0)
        hashes = random.bit_generator.random_raw(n_rows) if self.hashes is None else self.hashes
        # Group, hash and row in one integer, which NumPy sorts with vector instructions.
        row_bits, group_bits = np.uint64(n_rows.bit_length()), np.uint64(n_groups.bit_length())
        keys = hashes >> (row_bits + group_bits) << row_bits | np.arange(n_rows, dtype=np.uint64)
        keys |= self.of_row.astype(np.uint64) << (np.uint64(64) - group_bits)
        keys.sort()
        limit = int(np.clip(SAMPLE_IN_ALL // n_groups, 20, SAMPLE_PER_CLUSTER))
        samples = []
        for some in np.split(keys, self.counts.cumsum()[:-1]):
            count = min(limit, len(some))
            picked = some[random.permutation(count) * len(some) // max(count, 1)]
            samples.append((picked % (np.uint64(1) << row_bits)).astype(np.intp))
        return samples

    @once
    def sampled(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """All the samples' rows, and the group of each."""
        rows = np.concatenate(self.samples)
        return rows, self.of_row[rows]

    @once
    def weights(self) -> NDArray[np.float64]:
        """For each group, how many rows of the whole table one given row stands for."""
        return self.sizes / np.maximum(self.counts, 1)

    @property
    def shares(self) -> NDArray[np.float64]:
        return self.sizes / self.sizes.sum()

    @property
    def n_clusters(self) -> int:
        return int((self.ids != NOISE).sum())


@dataclass(frozen=True)
class NumberProfile:
    """A column of numbers, or of dates as seconds. Arrays end with a row for the whole table."""

    name: str
    means: NDArray[np.float64]
    quantiles: NDArray[np.float64]
    #: Mean percentile in each group, from 0 to 1.
    ranks: NDArray[np.float64]
    #: Chance that a row of the group is above a row outside it, less the chance that it is below.
    contrasts: NDArray[np.float64]
    is_date: bool
    is_count: bool
    is_flag: bool


@dataclass(frozen=True)
class CategoryProfile:
    """A column of categories, the commonest first. ``shares`` ends with the whole table's row."""

    name: str
    levels: list[str]
    shares: NDArray[np.float64]
    #: Each level's share in the group less its share outside: the same scale as for numbers.
    all_contrasts: NDArray[np.float64]
    #: For each group, the level that sets it apart most, and that level's contrast.
    telling: NDArray[np.intp]
    contrasts: NDArray[np.float64]

    def level(self, place: int, length: int) -> str:
        """A level's short form, which differs from the others'."""
        return self._labels(self.levels[place], length)

    @once
    def _labels(self) -> Labels:
        return Labels(self.levels)


ColumnProfile = NumberProfile | CategoryProfile


def named_frame(table: Any) -> pd.DataFrame:
    """A DataFrame with its vectors typed, and an array as one with the columns x0, x1 and so on."""
    if isinstance(table, pd.DataFrame):
        return with_typed_vectors(table)
    if np.ndim(table) != 2:
        raise InputError(
            "the table must be a DataFrame or a 2-D array; to read a file, call read_table first"
        )
    values = as_array(table)
    return pd.DataFrame(values, columns=numbered_names(values.shape[1]), copy=False).infer_objects()


def count_labels(labels: NDArray[np.integer]) -> dict[int, int]:
    """The rows of each label that occurs."""
    # NumPy sorts with vector instructions, which is quicker than hashing.
    ids, counts = np.unique(labels, return_counts=True)
    return dict(zip(ids.tolist(), counts.tolist(), strict=True))


def group_rows(labels: ArrayLike, n_rows: int, sizes: Sizes | None = None) -> Groups:
    """Group rows by label. ``sizes`` are the true sizes, when the rows are only a sample."""
    labels = np.asarray(labels)
    if n_rows == 0:
        raise InputError("the table has no rows; pass the rows that were clustered")
    if labels.shape != (n_rows,) or labels.dtype.kind not in "iu" or labels.min() < NOISE:
        raise InputError(
            f"labels must be {n_rows} cluster numbers, one for each row (-1 for noise); "
            f"got {labels.dtype} of shape {labels.shape}"
        )
    seen = count_labels(labels)
    stated = seen if sizes is None else sizes
    pairs = stated.items() if isinstance(stated, Mapping) else enumerate(stated)
    true = {int(label): int(size) for label, size in pairs if size > 0}
    if unsized := seen.keys() - true.keys():
        raise InputError(
            f"sizes lacks cluster {min(unsized)}; give a mapping from each label to its size"
        )
    ids = np.array(sorted(true, key=lambda label: (label == NOISE, label)))
    of_row = pd.Index(ids).get_indexer(labels.astype(np.int64, copy=False))
    counts = np.array([seen.get(label, 0) for label in ids.tolist()])
    totals = np.array([true[label] for label in ids])
    return Groups(ids, totals, of_row, counts)


def summarise(column: pd.Series, groups: Groups, used: bool = True) -> ColumnProfile | None:
    """Describe a column by cluster, unless it is empty, vectors, prose or an unused identifier."""
    if is_vectors(column):
        return None
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind in "iufM":
        return _numbers(column, groups)
    if not used:
        sample = column.iloc[groups.sampled[0]].astype("string")
        if sample.nunique() > max(sample.count() / 2, 2):
            return None
    return _categories(column, groups)


def _numbers(column: pd.Series, groups: Groups) -> NumberProfile | None:
    name, is_date = str(column.name), column.dtype.kind == "M"
    if is_date:
        times = pd.DatetimeIndex(column).tz_localize(None).as_unit("s")
        column = pd.Series((times - np.datetime64(0, "s")).total_seconds())
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    known = np.isfinite(values)
    if not known.any():
        return None
    k = len(groups.ids)
    if known.all():
        counts, sums = groups.counts, np.bincount(groups.of_row, values, k)
    else:
        counts = np.bincount(groups.of_row, known, k)
        sums = np.bincount(groups.of_row, np.where(known, values, 0), k)
    rows, owner = groups.sampled
    pooled, owner = values[rows[known[rows]]], owner[known[rows]]
    lengths = np.bincount(owner, minlength=k)
    if not lengths.any():
        return None
    present = counts * groups.weights * (lengths > 0)
    present /= present.sum()
    distinct, position = np.unique(pooled, return_inverse=True)
    mass = np.bincount(position, present[owner] / lengths[owner])
    below = mass.cumsum()
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.append(sums / counts, sums @ groups.weights / (counts @ groups.weights))
        ranks = np.bincount(owner, (below - mass / 2)[position], k) / lengths
    # Sorting by group, and then by place among the distinct values, sorts every group at once.
    ordered = distinct[np.sort(owner * len(distinct) + position) % len(distinct)]
    overall = distinct[np.searchsorted(below, QUANTILES)]
    return NumberProfile(
        name,
        means,
        np.vstack([_quantiles(ordered, lengths), overall]),
        ranks,
        _against_rest(2 * (ranks - 0.5), present),
        is_date=is_date,
        is_count=bool(0 <= distinct[0] <= FEW and (distinct == distinct.round()).all()),
        is_flag=distinct.tolist() == [0, 1],
    )


def _quantiles(ordered: NDArray[np.float64], lengths: NDArray[np.intp]) -> NDArray[np.float64]:
    """Interpolate the QUANTILES of sorted runs that lie end to end. An empty run gives NaN."""
    places = (lengths.cumsum() - lengths)[:, None] + np.outer(lengths - 1, QUANTILES)
    found = np.interp(places, np.arange(len(ordered)), ordered)
    return np.where(lengths[:, None] > 0, found, np.nan)


def _categories(column: pd.Series, groups: Groups) -> CategoryProfile | None:
    places, spellings = as_spellings(column)
    if not 0 < len(spellings) <= MAX_LEVELS:
        return None
    # Spellings that the preparer takes for one category are one category here too.
    seen = np.bincount(places + 1)[1:].tolist()
    levels = [MISSING, *categories(dict(zip(spellings, seen, strict=True)))]
    code_of = {fold(level): code for code, level in enumerate(levels)}
    codes = np.array([*(code_of.get(fold(text), 0) for text in spellings), 0])[places]
    k, width = len(groups.ids), len(levels)
    counts = np.bincount(groups.of_row * width + codes, minlength=k * width).reshape(k, width)
    overall = groups.weights @ counts
    order = sorted(np.flatnonzero(overall), key=lambda level: (-overall[level], levels[level]))
    counts = np.vstack([counts, overall])[:, order]
    with np.errstate(invalid="ignore"):
        shares = counts / counts.sum(axis=1, keepdims=True)
    contrasts = _against_rest(shares[:-1] - shares[-1], groups.shares[:, None])
    return CategoryProfile(
        str(column.name),
        [levels[level] for level in order],
        shares,
        contrasts,
        contrasts.argmax(axis=1),
        contrasts.max(axis=1),
    )


def _against_rest(excess: NDArray[np.float64], share: NDArray[np.float64]) -> NDArray[np.float64]:
    # A large cluster is close to the whole table by its size alone; compare it with the others.
    contrast = np.divide(excess, 1 - share, out=np.zeros_like(excess), where=share < 1)
    return np.nan_to_num(contrast).clip(-1, 1).round(9)
