"""Reading a table within the memory that its method can have."""

from densemeans.errors import InputError
from densemeans.estimators.methods import MIXED
from densemeans.outputs import PathLike
from densemeans.tables.holding import HeldTable
from densemeans.tables.reading import Table
from densemeans.tables.schema.summaries import Numbers, Summary
from densemeans.tables.writing import check_table_output

# The methods that never need two blocks at once, as those with neighbours do.
BLOCKWISE = ("kmeans", "fcm", "weighted-fcm", "kfcm", "pcm", "kpcm")
# A fit's labels, bounds and hashes, and the report's ranks, in bytes for each row.
ROW_BYTES = 64


def hold_table(table: Table, method: str, room: float, output: PathLike | None = None) -> HeldTable:
    """Read a table once, into ``room`` bytes of memory or else to temporary files.

    Reading stops as soon as the rows are too many for the method, or for the ``output``.
    """

    def watch(summary: Summary) -> None:
        if output is not None:
            check_table_output(output, summary.rows, len(summary.columns) + 1)
        width = sum(isinstance(summary.columns[name], Numbers) for name in table.used)
        require_room(method, summary.rows * (8 * width + ROW_BYTES), room)

    # Joining the blocks copies them, and the matrix is about as large again.
    return HeldTable(table, room / 3, output is not None, watch)


def require_room(method: str, needed: float, room: float) -> None:
    """Refuse a method that cannot work from disk, if it needs more bytes than there are."""
    if method in BLOCKWISE or needed <= room:
        return
    remedy = "use densemeans stream" if method in MIXED else f"use one of {', '.join(BLOCKWISE)}"
    raise InputError(
        f"{method} needs all rows in memory, and they take more than the {room / 2**20:,.0f} MB "
        f"that are free for them; {remedy}, or fit on a sample with --save and then predict"
    )


def require_blockwise(method: str) -> None:
    """Refuse a method that cannot be fitted on a cluster of machines."""
    if method not in BLOCKWISE:
        raise InputError(
            f"{method} needs all rows on one machine; drop --scheduler, or use one of "
            + ", ".join(BLOCKWISE)
        )
