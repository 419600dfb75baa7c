"""Short vectors as values inside kernels.

A compiler vectorises a plain loop only when it can prove that safe and thinks it worthwhile, and
never keeps a tile of results in registers. ``Lanes`` states the vector form outright, in LLVM's
portable vector types, which it maps to whatever registers the processor has. Each lane is computed
as written, so results do not depend on the processor. Arithmetic and comparisons work lane by
lane, and a scalar operand stands for that value in every lane. Under ``NUMBA_BOUNDSCHECK``,
`load` and `store` check that they stay within their array; otherwise no index is checked.
"""

import operator
import os
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from densemeans.engine.numba_internals import cgutils

_INDEX = ir.IntType(32)
# Measured: a processor may not fetch ahead of partial loads by itself, and then streams memory at a
# fifth of its speed. So each one asks for the bytes this far on.
_AHEAD, _CACHE_LINE = 2048, 64
_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES
# Whether the registers hold 2,048 bytes. With AVX2, and on ARM, they hold 512, and a kernel that
# keeps more sums than fit runs at half its speed.
_HAS_ROOM = "+avx512bw" in _FEATURES
# Tiles of either size give the same results on any processor, which the checks make use of.
ROOMY = bool(os.environ.get("DENSEMEANS_OTHER_TILES")) != _HAS_ROOM
# Whether `add_quad_products` is one instruction, and so twice as fast as `pair_products`.
FAST_BYTES = ROOMY and "+avx512vnni" in _FEATURES
CHECKED = bool(config.BOUNDSCHECK)  # type: ignore[attr-defined]


class Lanes(types.Type):
    """The Numba type of ``count`` values of one scalar type."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        scalar = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(scalar, lanes.count))


def shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    """Emit the vector of the lanes at ``order``, counting through both operands."""
    order = list(order)
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(order))(order))


def _joined(builder: Any, parts: list[Any]) -> Any:
    """Emit the vector of some equally long ones, whose number is a power of two."""
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [shuffle(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def copies(builder: Any, value: Any, count: int) -> Any:
    """Emit a vector with a scalar in every lane."""
    empty = ir.VectorType(value.type, count)(ir.Undefined)
    return shuffle(builder, builder.insert_element(empty, value, _INDEX(0)), empty, [0] * count)


def masked(builder: Any, verb: str, vector: Any, *arguments: Any) -> Any:
    """Emit a "load" or a "store" of some lanes of the type ``vector``."""
    name = f"llvm.masked.{verb}.v{vector.count}{vector.element.intrinsic_name}.p0"
    result = vector if verb == "load" else ir.VoidType()
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """Emit the address of an element, given the types and values of an array and an index."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    if isinstance(kinds[1], types.Tuple | types.UniTuple):
        index = zip(cgutils.unpack_tuple(builder, values[1]), kinds[1].types, strict=True)
    else:
        index = zip(values[1:2], kinds[1:2], strict=True)
    offsets = [context.cast(builder, value, kind, types.intp) for value, kind in index]
    return cgutils.get_item_pointer(context, builder, kinds[0], array, offsets)


def _span(context: Any, builder: Any, kinds: Any, values: Any, count: int) -> Any:
    """Emit the address of ``count`` consecutive elements, which may run on into the next row."""
    start = address(context, builder, kinds, values)
    if CHECKED:
        array = context.make_array(kinds[0])(context, builder, values[0])
        places = (builder.ptrtoint(at, array.nitems.type) for at in (start, array.data))
        first = builder.sdiv(builder.sub(*places), array.itemsize)
        for place in first, builder.add(first, first.type(count - 1)):
            cgutils.do_boundscheck(context, builder, place, array.nitems)
    return start


def _lines(context: Any, builder: Any, kinds: Any, values: Any, count: int) -> list[Any]:
    """Emit the addresses of an element of a matrix, and of those below it."""
    start = address(context, builder, kinds, values)
    width = builder.extract_value(
        context.make_array(kinds[0])(context, builder, values[0]).shape, 1
    )
    return [builder.gep(start, [builder.mul(width, width.type(line))]) for line in range(count)]


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    return copies(builder, context.cast(builder, value, kind, lanes.dtype), lanes.count)


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    pairs = zip(values, kinds, strict=True)
    return [_spread(context, builder, value, kind, _lanes_of(kinds)) for value, kind in pairs]


def _lanes_of(kinds: Any) -> Any:
    found = {kind for kind in kinds if isinstance(kind, Lanes)}
    return found.pop() if len(found) == 1 else None


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    vector = isinstance(kind, ir.VectorType)
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if vector else kind.intrinsic_name
    signature = ir.FunctionType(kind, [kind] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _prefetch(builder: Any, pointer: Any, n_bytes: int, locality: int) -> None:
    place = builder.gep(builder.bitcast(pointer, cgutils.voidptr_t), [_INDEX(n_bytes)])
    kind = ir.FunctionType(ir.VoidType(), [place.type, _INDEX, _INDEX, _INDEX])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [place, _INDEX(0), _INDEX(locality), _INDEX(1)])


def _compare(builder: Any, symbol: str, first: Any, second: Any) -> Any:
    whole = isinstance(first.type.element, ir.IntType)
    return (builder.icmp_signed if whole else builder.fcmp_ordered)(symbol, first, second)


def _arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, first: Any, second: Any) -> Any:
        whole = isinstance(first.type.element, ir.IntType)
        return getattr(builder, name if whole else "f" + name)(first, second)

    return emit


def _define(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    """Give a function of two operands its meaning on lanes."""

    @type_callable(function)
    def _type(context: Any) -> Any:
        def typer(first, second):  # type: ignore[no-untyped-def]  # Numba rejects annotations.
            lanes = _lanes_of((first, second))
            return lanes and Lanes(result or lanes.dtype, lanes.count)

        return typer

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, values))

    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *kinds)(lower)


_define(operator.add, _arithmetic("add"))
_define(operator.sub, _arithmetic("sub"))
_define(operator.mul, _arithmetic("mul"))
_define(operator.truediv, _arithmetic("div"))
_define(operator.lt, lambda builder, a, b: _compare(builder, "<", a, b), types.boolean)
_define(operator.le, lambda builder, a, b: _compare(builder, "<=", a, b), types.boolean)
_define(operator.gt, lambda builder, a, b: _compare(builder, ">", a, b), types.boolean)
_define(operator.eq, lambda builder, a, b: _compare(builder, "==", a, b), types.boolean)


def _operation(typer: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(typer)


@_operation
def splat(typing: Any, value: Any, count: Any) -> Any:
    """``count`` copies of a scalar. ``count`` is a constant, here and below."""
    lanes = Lanes(types.unliteral(value), count.literal_value)
    return lanes(value, count), lambda c, b, s, v: _spread(c, b, v[0], value, lanes)


@_operation
def load(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """``count`` consecutive elements of a contiguous array, from ``index`` on."""
    lanes = Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = _span(context, builder, signature.args, values, lanes.count)
        vector = context.get_value_type(lanes)
        return builder.load(builder.bitcast(start, vector.as_pointer()), align=1, typ=vector)

    return lanes(array, index, count), emit


@_operation
def load_part(typing: Any, array: Any, index: Any, count: Any, present: Any, fill: Any) -> Any:
    """As ``load``, but read only the first ``present`` elements, and put ``fill`` in the rest."""
    lanes = Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(lanes)
        start = builder.bitcast(
            address(context, builder, signature.args, values), vector.as_pointer()
        )
        for line in range(0, lanes.count * array.dtype.bitwidth // 8, _CACHE_LINE):
            _prefetch(builder, start, _AHEAD + line, locality=3)
        limit = _spread(context, builder, values[3], present, Lanes(types.int32, lanes.count))
        wanted = builder.icmp_signed("<", limit.type(list(range(lanes.count))), limit)
        arguments = start, _INDEX(1), wanted, _spread(context, builder, values[4], fill, lanes)
        return masked(builder, "load", vector, *arguments)

    return lanes(array, index, count, present, fill), emit


@_operation
def every(typing: Any, lanes: Any, first: Any, step: Any) -> Any:
    """``lanes[first::step]``, for constants with ``first < step``."""
    order = range(first.literal_value, lanes.count, step.literal_value)
    result = Lanes(lanes.dtype, len(order))
    return result(lanes, first, step), lambda c, b, s, v: shuffle(b, v[0], v[0], order)


@_operation
def repeat(typing: Any, lanes: Any, times: Any) -> Any:
    """Copies of the lanes, one after another."""
    order = list(range(lanes.count)) * times.literal_value
    result = Lanes(lanes.dtype, len(order))
    return result(lanes, times), lambda c, b, s, v: shuffle(b, v[0], v[0], order)


@_operation
def splat_column(typing: Any, array: Any, index: Any, n_lines: Any, count: Any) -> Any:
    """``count`` copies of the element at ``index``, then of each below it, for ``n_lines``."""
    height, each = n_lines.literal_value, count.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = [
            _spread(context, builder, builder.load(line), array.dtype, Lanes(array.dtype, each))
            for line in _lines(context, builder, signature.args, values, height)
        ]
        return _joined(builder, parts)

    return Lanes(array.dtype, height * each)(array, index, n_lines, count), emit


@_operation
def gather(typing: Any, array: Any, indices: Any) -> Any:
    """The elements of a one-dimensional array at each lane's index."""
    lanes = Lanes(array.dtype, indices.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        result = context.get_value_type(lanes)(ir.Undefined)
        for lane in map(_INDEX, range(lanes.count)):
            element = builder.load(builder.gep(data, [builder.extract_element(values[1], lane)]))
            result = builder.insert_element(result, element, lane)
        return result

    return lanes(array, indices), emit


@_operation
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for an element's cache line, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _prefetch(builder, address(context, builder, signature.args, values), 0, locality=2)

    return types.void(array, index), emit


@_operation
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write the lanes to consecutive elements of an array of their type."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = _span(context, builder, signature.args, values, lanes.count)
        builder.store(values[2], builder.bitcast(start, values[2].type.as_pointer()), align=1)

    return (types.void(array, index, lanes), emit) if array.dtype == lanes.dtype else None


@_operation
def convert(typing: Any, lanes: Any, dtype: Any) -> Any:
    """The values in another floating-point type, or rounded to the nearest signed integers."""
    source, result = lanes.dtype, Lanes(dtype.dtype, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target = context.get_value_type(result)
        if source == result.dtype:
            return values[0]
        if isinstance(source, types.Integer):
            return builder.sitofp(values[0], target)
        if isinstance(result.dtype, types.Integer):
            return builder.fptosi(_call(builder, "rint", values[0]), target)
        resize = builder.fpext if source.bitwidth < result.dtype.bitwidth else builder.fptrunc
        return resize(values[0], target)

    return result(lanes, dtype), emit


@_operation
def reinterpret(typing: Any, lanes: Any, dtype: Any) -> Any:
    """The same bits, read as lanes of another type."""
    result = Lanes(dtype.dtype, lanes.count * lanes.dtype.bitwidth // dtype.dtype.bitwidth)
    return result(lanes, dtype), lambda c, b, s, v: b.bitcast(v[0], c.get_value_type(result))


@_operation
def where(typing: Any, test: Any, chosen: Any, other: Any) -> Any:
    """``chosen`` in the lanes where ``test`` holds, and ``other`` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *_operands(context, builder, (chosen, other), values[1:]))

    return _lanes_of((chosen, other))(test, chosen, other), emit


def _extreme(symbol: str, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = _operands(context, builder, signature.args, values)
        return builder.select(_compare(builder, symbol, a, b), a, b)

    return _lanes_of((first, second))(first, second), emit


@_operation
def minimum(typing: Any, first: Any, second: Any) -> Any:
    """The lesser in each lane; ``second`` where either is NaN."""
    return _extreme("<", first, second)


@_operation
def maximum(typing: Any, first: Any, second: Any) -> Any:
    """The greater in each lane; ``second`` where either is NaN."""
    return _extreme(">", first, second)


@_operation
def fma(typing: Any, first: Any, second: Any, addend: Any) -> Any:
    """``first * second + addend``, rounded once."""
    kinds = first, second, addend
    return _lanes_of(kinds)(*kinds), lambda c, b, s, v: _call(b, "fma", *_operands(c, b, kinds, v))


@_operation
def sqrt(typing: Any, lanes: Any) -> Any:
    """The square root of each lane."""
    return lanes(lanes), lambda c, b, s, v: _call(b, "sqrt", v[0])


@_operation
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, added as a tree of neighbouring pairs."""
    return _reduction(lanes, _arithmetic("add"))


@_operation
def least(typing: Any, lanes: Any) -> Any:
    """The least of the lanes, none of which is NaN."""
    return _reduction(lanes, lambda b, x, y: b.select(_compare(b, "<", x, y), x, y))


def _reduction(lanes: Any, join: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rest = values[0]
        while (count := rest.type.count) > 1:
            halves = [shuffle(builder, rest, rest, range(first, count, 2)) for first in (0, 1)]
            rest = join(builder, *halves)
        return builder.extract_element(rest, _INDEX(0))

    return lanes.dtype(lanes), emit


@_operation
def bits(typing: Any, test: Any) -> Any:
    """The result of a comparison of up to 32 lanes as an integer, with bit i set for lane i."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(test.count)), ir.IntType(64))

    return types.int64(test), emit


@_operation
def lowest_bit(typing: Any, mask: Any) -> Any:
    """The position of the lowest set bit. ``mask &= mask - 1`` then clears it."""
    return types.int64(types.int64), lambda c, b, s, v: b.cttz(v[0], cgutils.true_bit)


@_operation
def pair_products(typing: Any, first: Any, second: Any) -> Any:
    """Read each int32 lane as two int16 values, and give the dot product of the two pairs."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = 2 * first.count
        halves, wide = ir.VectorType(ir.IntType(16), count), ir.VectorType(_INDEX, count)
        a, b = _operands(context, builder, signature.args, values)
        both = builder.mul(*(builder.sext(builder.bitcast(x, halves), wide) for x in (a, b)))
        return builder.add(*(shuffle(builder, both, both, range(at, count, 2)) for at in (0, 1)))

    return first(first, second), emit


@_operation
def add_quad_products(typing: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Read each int32 lane as four bytes, and add the dot product of the two fours to ``sums``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if FAST_BYTES and sums.count % 16 == 0:  # LLVM does not find this instruction by itself.
            whole = ir.VectorType(_INDEX, 16)
            kind, name = ir.FunctionType(whole, [whole] * 3), "llvm.x86.avx512.vpdpbusd.512"
            function = cgutils.get_or_insert_function(builder.module, kind, name)
            spans = (range(at, at + 16) for at in range(0, sums.count, 16))
            parts = ([shuffle(builder, v, v, span) for v in values] for span in spans)
            return _joined(builder, [builder.call(function, part) for part in parts])
        count, result = 4 * sums.count, values[0]
        fours, wide = ir.VectorType(ir.IntType(8), count), ir.VectorType(_INDEX, count)
        a, b = (builder.bitcast(value, fours) for value in values[1:])
        both = builder.mul(builder.zext(a, wide), builder.sext(b, wide))
        for at in range(4):
            result = builder.add(result, shuffle(builder, both, both, range(at, count, 4)))
        return result

    return sums(sums, unsigned, signed), emit


@_operation
def transpose(typing: Any, source: Any, corner: Any, target: Any, to: Any, count: Any) -> Any:
    """Copy the square of side ``count`` at ``source[corner]`` to ``target[to]``, transposed."""
    side = count.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = context.get_value_type(Lanes(source.dtype, side))

        def lines(at: int) -> list[Any]:
            starts = _lines(context, builder, signature.args[at:], values[at:], side)
            return [builder.bitcast(start, vector.as_pointer()) for start in starts]

        square = [builder.load(line, align=1, typ=vector) for line in lines(0)]
        half = side // 2
        woven = [lane + offset for lane in range(side) for offset in (0, side)]
        # Interleaving line i with line i + side/2, log2(side) times over, is a transposition.
        for _ in range(side.bit_length() - 1):
            square = [
                shuffle(builder, square[line], square[line + half], order)
                for line in range(half)
                for order in (woven[:side], woven[side:])
            ]
        for line, place in zip(square, lines(2), strict=True):
            builder.store(line, place, align=1)

    return types.void(source, corner, target, to, count), emit
