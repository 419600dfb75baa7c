"""The sizes past which a table is refused, before it can exhaust memory."""

from densemeans.errors import InputError

MAX_COLUMNS = 16_384  # as in a workbook
MAX_CELL = 131_072  # characters; the default of Python's csv module
MAX_LINE = 4 << 20  # bytes; 256 for each of the most columns
MAX_UNPACKED = 1 << 30  # bytes in a workbook, which is held whole in memory
MAX_SHEET_CELLS = 50_000_000  # in the rectangle that a sheet uses, 32 bytes each
XLSX_ROWS = 1_048_575  # in a sheet that is written; one more goes to the header
XLSX_CELL = 32_767  # characters


def check_width(columns: int, file: str) -> None:
    """Refuse a table with too many columns."""
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{file} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}; "
            "drop some, or transpose the table if its columns are the things to cluster"
        )


def line_too_long(place: str) -> InputError:
    return InputError(
        f"{place}: a line is longer than the limit of {MAX_LINE >> 20} MB; "
        "check that the input is a table"
    )
