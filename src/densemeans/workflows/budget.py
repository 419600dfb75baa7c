"""Reading a table within the memory that its method can have."""

from densemeans.errors import Argument, InputError
from densemeans.estimators.methods import METHODS, Method
from densemeans.outputs import PathLike
from densemeans.tables.cache import CachedTable
from densemeans.tables.reading import Table
from densemeans.tables.schema.summaries import NumberSummary, Summary
from densemeans.tables.writing import check_table_output

# The methods whose prepared rows can wait on disk or on workers, which hold only numbers.
BLOCKWISE = [name for name, m in METHODS.items() if "file" in m.runners and not m.is_mixed]
# A fit's labels, bounds and hashes, and the report's ranks, in bytes for each row.
ROW_BYTES = 64


def hold_table(
    table: Table, method: Method, room: float, output: PathLike | None = None
) -> CachedTable:
    """Read a table once, into ``room`` bytes of memory or else to temporary files.

    Reading stops as soon as the rows are too many for the method, or for the ``output``.
    """

    def watch(summary: Summary) -> None:
        if output is not None:
            check_table_output(output, summary.rows, len(summary.columns) + 1)
        width = sum(isinstance(summary.columns[name], NumberSummary) for name in table.used)
        require_room(method, summary.rows * (8 * width + ROW_BYTES), room)

    # Joining the blocks copies them, and the matrix is about as large again.
    return CachedTable(table, room / 3, output is not None, watch)


def require_room(method: Method, needed: float, room: float) -> None:
    """Refuse a method that cannot work from disk, if it needs more bytes than there are."""
    if method.name in BLOCKWISE or needed <= room:
        return
    remedy = "use densemeans stream" if method.streams else f"use one of {', '.join(BLOCKWISE)}"
    raise InputError(
        f"{method.name} needs all rows in memory, and they take more than the "
        f"{room / 2**20:,.0f} MB that are free for them; {remedy}, or fit on a sample, save the "
        "model and then predict"
    )


def require_blockwise(method: Method) -> None:
    """Refuse a method that cannot be fitted on a cluster of machines."""
    able = [name for name in BLOCKWISE if "dask" in METHODS[name].runners]
    if method.name not in able:
        raise InputError(
            f"{method.name} needs all rows on one machine; drop ",
            Argument("scheduler"),
            f", or use one of {', '.join(able)}",
        )
