"""What every kind of file offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from types import MappingProxyType

import pyarrow as pa

from densemeans.tables.cells.blocks import Cells

# About 8 MB of numbers.
BLOCK_CELLS = 1 << 20


class Source(ABC):
    """An opened file, whose columns are known."""

    #: The file, as a message names it.
    name: str
    names: tuple[str, ...]
    #: How it was read.
    notes: list[str]
    #: The separator of a text file.
    sep: str | None = None
    #: The sheet, where there was a choice.
    sheet: str | None = None
    #: The kinds of column that the file declares, as for `Table`.
    kinds: Mapping[str, str] = MappingProxyType({})
    #: The columns that were a DataFrame's index.
    index: tuple[str, ...] = ()

    @abstractmethod
    def blocks(self) -> Iterator[Cells]:
        """Yield the data rows as written."""


def numbered(table: pa.Table, file: str, start: int) -> Cells:
    """Cells that are named by their row in a file."""
    return Cells(table, lambda row: f"{file}, row {start + row + 1}")
