"""A table that is parsed once, and kept in memory or, once it outgrows that, on disk."""

from collections.abc import Callable, Iterator

import pandas as pd

from densemeans.engine.progress import announce
from densemeans.engine.spool import Spool
from densemeans.tables.reading import Table
from densemeans.tables.schema.frames import TypedBlock
from densemeans.tables.schema.summaries import Summary, merge, summarise


class CachedTable:
    """A table's typed blocks and their summary.

    Parameters
    ----------
    table : Table
    room : float
        The bytes that the blocks may take in memory.
    as_written : bool
        Whether `blocks` will be wanted, so that the cells as written are worth their memory.
    watch : callable, optional
        Called with the summary so far after each block. It may raise, to stop the reading.
    """

    def __init__(
        self,
        table: Table,
        room: float,
        as_written: bool = True,
        watch: Callable[[Summary], None] | None = None,
    ) -> None:
        self.table, self.summary, self.nbytes = table, Summary(0, {}), 0
        self._frames: list[pd.DataFrame] = []
        self._blocks: list[TypedBlock] = []
        self._spool: Spool | None = None
        for block in table.blocks():
            self.summary = merge(self.summary, summarise(block.frame))
            announce(f"Reading: {self.summary.rows:,} rows")
            if watch:
                watch(self.summary)
            self._frames.append(block.frame)
            self.nbytes += _size(block.frame)
            if as_written:
                self._blocks.append(block)
                self.nbytes += block.cells.get_total_buffer_size()
            if self.on_disk or self.nbytes > room:
                self.spill()

    @property
    def on_disk(self) -> bool:
        """Whether the blocks have left memory."""
        return self._spool is not None

    def spill(self) -> None:
        """Move the typed blocks to disk. The cells as written can be read again."""
        self._spool = self._spool or Spool()
        for frame in self._frames:
            self._spool.append(frame)
        self._frames, self._blocks, self.nbytes = [], [], 0

    def frames(self) -> Iterator[pd.DataFrame]:
        """Yield the typed blocks."""
        yield from self._spool or ()
        yield from self._frames

    def blocks(self) -> Iterator[TypedBlock]:
        """Yield the blocks both typed and as written."""
        return iter(self._blocks) if self._blocks else self.table.blocks(self.frames())


def _size(frame: pd.DataFrame) -> int:
    if all(dtype.kind == "f" for dtype in frame.dtypes):  # Asking each of many columns is slow.
        return 8 * frame.size
    return int(frame.memory_usage(deep=True).sum())
