"""Moving squares of 8 × 8 values between a table and a sheet, transposed in registers.

All loads come before all stores. Passing through memory between them, as ``lanes.transpose``
would, takes over twice as long.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from densemeans.engine.lanes import address, copies, masked, shuffle
from densemeans.engine.numba_internals import cgutils

SIDE = 8
_INDEX, _WHOLE = ir.IntType(32), ir.IntType(64)
_LINE = ir.VectorType(ir.DoubleType(), SIDE)
_PLACE = types.UniTuple(types.int64, 2)


def _transposed(builder: Any, lines: list[Any]) -> list[Any]:
    for step in 1, 2, 4:  # Swap the off-diagonal corners of ever larger squares.
        upper = [at + (SIDE - step if at & step else 0) for at in range(SIDE)]
        lower = [at + step for at in upper]
        lines = [
            shuffle(builder, lines[at & ~step], lines[at | step], lower if at & step else upper)
            for at in range(SIDE)
        ]
    return lines


class _Grid:
    """Emits the addresses of lines in a two-dimensional array."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any) -> None:
        self.context, self.builder, self.kind, self.array = context, builder, kind, array
        self.line = ir.VectorType(context.get_value_type(kind.dtype), SIDE)

    def at(self, row: Any, column: Any) -> Any:
        place = self.context.make_tuple(self.builder, _PLACE, [row, column])
        start = address(self.context, self.builder, (self.kind, _PLACE), (self.array, place))
        return self.builder.bitcast(start, self.line.as_pointer())

    def present(self, column: Any) -> Any:
        """Which lanes from ``column`` on lie inside a row."""
        shape = self.context.make_array(self.kind)(self.context, self.builder, self.array).shape
        room = copies(
            self.builder, self.builder.sub(self.builder.extract_value(shape, 1), column), SIDE
        )
        return self.builder.icmp_signed("<", room.type(list(range(SIDE))), room)


def _following(builder: Any, first: Any, last: Any = None) -> list[Any]:
    numbers = [builder.add(first, _WHOLE(step)) for step in range(SIDE)]
    if last is None:
        return numbers
    return [builder.select(builder.icmp_signed("<", n, last), n, last) for n in numbers]


def _typed_read(
    typing: Any, table: Any, span: Any, shifts: Any, scale: Any, sheet: Any, corner: Any
) -> Any:
    """Write ``(rows - shifts) * scale`` to ``sheet[corner]``, transposed.

    ``span`` is the first row and the table's last, which is repeated if it comes too soon. The
    first column is the corner's line.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source = _Grid(context, builder, table, values[0])
        target = _Grid(context, builder, sheet, values[4])
        column, lane = cgutils.unpack_tuple(builder, values[5])
        present, factor, lines = source.present(column), copies(builder, values[3], SIDE), []
        for row in _following(builder, *cgutils.unpack_tuple(builder, values[1])):
            start, zeros = source.at(row, column), source.line(None)
            line = masked(builder, "load", source.line, start, _INDEX(1), present, zeros)
            line = line if line.type == _LINE else builder.fpext(line, _LINE)
            lines.append(builder.fmul(builder.fsub(line, values[2]), factor))
        for at, line in zip(_following(builder, column), _transposed(builder, lines), strict=True):
            builder.store(line, target.at(at, lane), align=1)

    return types.void(table, _PLACE, shifts, types.float64, sheet, _PLACE), emit


def _typed_write(typing: Any, sheet: Any, corner: Any, table: Any, span: Any, slots: Any) -> Any:
    """The reverse of ``read_square``. Row i goes to ``slots[i]``, unless that is ``None``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source = _Grid(context, builder, sheet, values[0])
        target = _Grid(context, builder, table, values[2])
        column, lane = cgutils.unpack_tuple(builder, values[1])
        rows = _following(builder, *cgutils.unpack_tuple(builder, values[3]))
        if slots != types.none:
            starts = [address(context, builder, (slots, types.int64), (values[4], r)) for r in rows]
            rows = [builder.sext(builder.load(start), _WHOLE) for start in starts]
        starts = [source.at(at, lane) for at in _following(builder, column)]
        lines = _transposed(builder, [builder.load(s, align=1, typ=_LINE) for s in starts])
        present = target.present(column)
        # Backwards, so that the last row's own line replaces any spare ones.
        for row, line in reversed(list(zip(rows, lines, strict=True))):
            line = line if target.line == _LINE else builder.fptrunc(line, target.line)
            masked(builder, "store", target.line, line, target.at(row, column), _INDEX(1), present)

    return types.void(sheet, _PLACE, table, _PLACE, slots), emit


read_square: Any = intrinsic(_typed_read)
write_square: Any = intrinsic(_typed_write)
