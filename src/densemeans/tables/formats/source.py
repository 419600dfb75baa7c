"""What every kind of file offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType

from densemeans.tables.cells.blocks import Cells
from densemeans.tables.cells.notes import Note

# About 8 MB of numbers.
BLOCK_CELLS = 1 << 20


class Source(ABC):
    """An opened file, whose columns are known."""

    #: The file, as a message names it.
    name: str
    names: tuple[str, ...]
    #: What opening it has found. A block has the notes on its own rows.
    notes: Sequence[Note]
    #: The separator of a text file.
    sep: str | None = None
    #: The sheet, where there was a choice.
    sheet: str | None = None
    #: The kinds of column that the file declares, as for `Table`.
    kinds: Mapping[str, str] = MappingProxyType({})
    #: The columns that were a DataFrame's index.
    index: tuple[str, ...] = ()

    #: Whether an array's rows are read as vectors, or under what name. None for any other file.
    vectors: str | bool | None = None

    @abstractmethod
    def blocks(self) -> Iterator[Cells]:
        """Yield the data rows as written."""
