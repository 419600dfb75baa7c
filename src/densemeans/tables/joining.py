"""Stacking blocks of rows, as written or typed."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import accumulate

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals

from densemeans.tables.schema.columns import Cells
from densemeans.tables.schema.remarks import index_of, joined_units, remark, units_of
from densemeans.tables.schema.words import fold, joined_order
from densemeans.tables.threads import each

# Each column of a block costs about as much in Python as 5,000 of its cells do in Arrow and
# NumPy, so the short blocks of wide tables and of small files are gathered up to this.
GATHERED_ROWS = 20_000


def join_cells(blocks: Sequence[Cells]) -> Cells:
    """Stack blocks as written, without copying them."""
    starts = [0, *accumulate(len(cells.table) for cells in blocks)]

    def locate(row: int) -> str:
        place = int(np.searchsorted(starts, row, "right")) - 1
        return blocks[place].locate(row - starts[place])

    return Cells(pa.concat_tables([cells.table for cells in blocks]), locate)


def gather(blocks: Iterable[Cells], most_bytes: float) -> Iterator[Cells]:
    """Join short blocks that store their columns alike, until they hold ``most_bytes``."""
    held: list[Cells] = []
    rows = size = 0
    for cells in blocks:
        if held and cells.table.schema != held[0].table.schema:
            yield join_cells(held)
            held, rows, size = [], 0, 0
        held.append(cells)
        rows, size = rows + len(cells.table), size + cells.table.get_total_buffer_size()
        if rows >= GATHERED_ROWS or size >= most_bytes:
            yield join_cells(held)
            held, rows, size = [], 0, 0
    if held:
        yield join_cells(held)


def join_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack typed blocks, giving each category one spelling throughout."""
    if len(frames) == 1:
        return frames[0].reset_index(drop=True)
    stacks = list(zip(*([column for _, column in frame.items()] for frame in frames), strict=True))
    columns = each(_join_column, stacks, sum(map(len, frames)))
    joined = pd.DataFrame(dict(zip(frames[0].columns, columns, strict=True)), copy=False)
    return remark(joined, reduce(joined_units, map(units_of, frames)), index_of(frames[0]))


def _join_column(parts: Sequence[pd.Series]) -> np.ndarray | pd.Categorical | pd.Series:
    if all(part.dtype == np.float64 for part in parts):
        return np.concatenate([part.to_numpy() for part in parts])
    if not all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        return pd.concat(parts, ignore_index=True)
    joined = union_categoricals(parts, ignore_order=True)
    orders = [tuple(part.cat.categories) if part.cat.ordered else () for part in parts]
    if order := reduce(joined_order, orders):
        return joined.set_categories(order, ordered=True)
    keys = [fold(label) for label in joined.categories]
    labels = dict(zip(keys[::-1], joined.categories[::-1], strict=True))
    places = {key: place for place, key in enumerate(sorted(labels))}
    codes = np.array([*(places[key] for key in keys), -1])[joined.codes]
    return pd.Categorical.from_codes(codes, [labels[key] for key in places])
