"""How a text file's bytes become text."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

import chardet
import numpy as np

from densemeans.errors import Argument, InputError
from densemeans.tables.formats.limits import MAX_LINE, line_too_long

# What programs save tables in: Unicode, and the code pages of Windows.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "ascii"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp874", "cp932", "cp949", "gb18030", "big5", "euc-jp", "koi8-r"),
)
# Measured on lists of place names: no guess this sure was wrong, and a few words are often enough.
_SURE = 0.05
_WIDE_BYTES, _EVIDENCE_BYTES = 2**12, 2**17
_FOR_EXAMPLE = Argument("encoding", "cp1252")
_FOREIGN_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*[\x80-\xff][0-9@-\xff]*")


def settle_encoding(head: bytes, file: str, encoding: str | None) -> str:
    """Return the codec asked for, or else the one that the file's first bytes show."""
    if encoding is None:
        words = _evidence(head)
        guess = chardet.detect(words, include_encodings=_ENCODINGS)
        if (encoding := guess["encoding"]) is None:
            raise InputError(
                f"{file} is not text; save it as CSV, xlsx or Parquet, or give ",
                Argument("encoding"),
            )
        reading, western = (words.decode(name, "replace") for name in (encoding, "cp1252"))
        if guess["confidence"] < _SURE and reading == western and not words.isascii():
            encoding = "cp1252"  # Nothing speaks for the guess, and later words may differ in it.
        elif guess["confidence"] < _SURE and reading != western:
            raise InputError(
                f"{file} has too little text to show its encoding: {western[:30]!r} in cp1252 is "
                f"{reading[:30]!r} in {encoding}; say which it is, as in ",
                _FOR_EXAMPLE,
            )
    try:
        b"a".decode(encoding, "replace")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"unknown encoding {encoding!r}; try utf-8, cp1252 or gbk") from error
    return codecs.lookup(encoding).name.replace("ascii", "utf-8")


def _evidence(head: bytes) -> bytes:
    """The distinct words that are not ASCII. Among a table's numbers they would be lost."""
    if b"\0" in head[:_WIDE_BYTES]:  # Two bytes to a letter, or no text at all.
        return head[:_WIDE_BYTES]
    if head.isascii():
        return b""
    window = b"".join(line for line in head.splitlines(keepends=True) if not line.isascii())
    first = int((np.frombuffer(window, np.uint8) > 127).argmax())
    window = window[max(first - 40, 0) : first + _EVIDENCE_BYTES]
    words = _FOREIGN_WORD.findall(window)
    cut = len(words) > 1 and window.endswith(words[-1])  # Perhaps inside a letter.
    return b" ".join(dict.fromkeys(words[: len(words) - cut]))


def undecodable(place: str, encoding: str) -> InputError:
    """The error for bytes that do not fit the encoding."""
    return InputError(
        f"{place}: not {encoding.removesuffix('-sig')} text; name the file's encoding, as in ",
        _FOR_EXAMPLE,
    )


def decode_stream(
    pieces: Iterator[bytes], name: str, encoding: str | None, growing: bool
) -> Iterator[str]:
    """Yield the text, and "" for each pause. The first lines beyond ASCII settle the encoding."""
    waiting = b""
    for data in pieces:
        waiting += data
        if not encoding and waiting.isascii() and b"\0" not in waiting:
            yield waiting.decode()
            waiting = b""
        elif waiting and (encoding or re.search(rb"[\x80-\xff\0][^\r\n]*+[\r\n]", waiting)):
            break
        elif not data:
            yield ""
        if len(waiting) > MAX_LINE:
            raise line_too_long(name)
    else:
        if growing and waiting:  # All that is beyond ASCII lies in a line that is half written.
            waiting = re.split(rb"[\x80-\xff\0]", waiting)[0] + b"?"
    if not waiting:
        return
    codec = settle_encoding(waiting, name, encoding)
    decoder = codecs.getincrementaldecoder("utf-8-sig" if codec == "utf-8" else codec)()
    for data in chain([waiting], pieces):
        try:
            text = decoder.decode(data)
        except UnicodeDecodeError as error:
            yield error.object[: error.start].decode(codec, "ignore").removeprefix("\ufeff")
            error.encoding = codec
            raise
        if text or not data:
            yield text
    if decoder.getstate()[0] and not growing:
        decoder.decode(b"", final=True)
