"""Cells that hold a list of numbers, stored as such or written as in ``[0.1, -2]``."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densemeans.tables.cells.words import MISSING, are_categories

Column: TypeAlias = pa.Array | pa.ChunkedArray
#: The name of the column of vectors in a file that gives it none.
VECTOR = "vector"
#: Lists up to this long are points, or bands such as [0, 10], rather than embeddings.
MOST_AXES = 3

_NUMBER = r"(?i:[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf|infinity))"
# Commas as in JSON, or blanks as NumPy prints an array. It shortens a long one with dots.
_LIST = rf"^\s*\[(?:[\s,]|{_NUMBER}|null|\.\.\.)*\]\s*$"
_SAMPLED = 200


def is_number_list(kind: pa.DataType) -> bool:
    """Tell whether a stored type is a list of numbers."""
    lists = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    return any(test(kind) for test in lists) and (
        pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    )


def are_vectors(cells: Column) -> bool:
    """Tell vectors from all else, such as lists of ids, which are whole numbers of any count."""
    if is_number_list(cells.type):
        lists, whole = cells, pa.types.is_integer(cells.type.value_type)
    elif pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        if not pc.any(pc.starts_with(cells, "[")).as_py():
            return False
        texts = _filled(cells).drop_null()
        written = texts[:_SAMPLED].filter(pc.match_substring_regex(texts[:_SAMPLED], _LIST))
        if len(written) < 0.9 * len(texts[:_SAMPLED]):
            return False
        lists = _split(_unbracketed(written))
        whole = not pc.any(pc.match_substring(written, ".")).as_py()
        short = (pc.max(pc.list_value_length(lists)).as_py() or 0) <= MOST_AXES
        if short and are_categories(pc.count_distinct(texts).as_py(), len(texts)):
            return False
    else:
        return False
    lengths = set(pc.unique(pc.list_value_length(lists)).to_pylist()) - {None, 0}
    return lengths != {1} and (len(lengths) == 1 or not whole)


def as_lists(cells: Column) -> tuple[pa.ChunkedArray, int]:
    """The cells as lists of float32, or of float64 if they are stored so.

    Also gives the first row that is no list of numbers, or -1. Such rows become null.
    """
    cells = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    if is_number_list(cells.type):
        double = np.result_type(cells.type.value_type.to_pandas_dtype(), np.float32) == np.float64
        return cells.cast(pa.large_list(pa.float64() if double else pa.float32()), safe=False), -1
    texts = _filled(cells)
    lists, bad = split_numbers(_unbracketed(texts))
    unclosed = pc.and_(pc.starts_with(texts, "["), pc.invert(pc.ends_with(texts, "]")))
    faults = [row for row in (bad, pc.index(unclosed, True).as_py()) if row >= 0]
    return lists, min(faults, default=-1)


def split_numbers(texts: pa.ChunkedArray) -> tuple[pa.ChunkedArray, int]:
    """As `as_lists`, for numbers that only blanks part."""
    kind = pa.large_list(pa.float32())
    try:
        return pa.chunked_array([_split(part).cast(kind) for part in texts.chunks], kind), -1
    except pa.ArrowInvalid:
        sound = pc.match_substring_regex(texts, rf"^\s*(?:{_NUMBER}(?:\s+|$))*$")
        return _split(pc.if_else(sound, texts, None)).cast(kind), pc.index(sound, False).as_py()


def list_texts(lists: pa.ChunkedArray) -> pa.ChunkedArray:
    """Lists of numbers as they are written in JSON."""
    if pa.types.is_float16(lists.type.value_type):
        lists = lists.cast(pa.list_(pa.float32()))
    parts = []
    for part in lists.cast(pa.list_(pa.string())).chunks:
        cells = pa.ListArray.from_arrays(part.offsets, part.values.fill_null("null"))
        texts = pc.binary_join_element_wise("[", pc.binary_join(cells, ", "), "]", "")
        parts.append(pc.if_else(part.is_valid(), texts, None))
    return pa.chunked_array(parts, pa.string())


def _filled(texts: Column) -> Column:
    texts = pc.ascii_trim_whitespace(texts)
    starts = pc.utf8_lower(pc.utf8_slice_codeunits(texts, 0, 12))
    return pc.if_else(pc.is_in(starts, pa.array(sorted(MISSING), texts.type)), None, texts)


def _unbracketed(texts: Column) -> Column:
    return pc.replace_substring(
        pc.replace_substring(pc.ascii_trim(texts, "[]"), ",", " "), "null", "nan"
    )


def _split(texts: Column) -> Column:
    texts = pc.ascii_trim_whitespace(texts)
    return pc.ascii_split_whitespace(pc.if_else(pc.equal(texts, ""), None, texts))
