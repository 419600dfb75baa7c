"""Shortening names so that they stay apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import takewhile


def shorten(text: str, length: int) -> str:
    """Fit text on one line of at most ``length`` characters, keeping both of its ends."""
    text, tail = _one_line(text), length // 3
    return text if len(text) <= length else f"{text[: length - tail - 1]}…{text[-tail:]}"


class Labels:
    """Short forms of some texts. Those that differ only in the middle show their middles.

    >>> asked = [f"How much do you like the {part} of our new shop?" for part in ("size", "smell")]
    >>> [Labels(asked)(text, 24) for text in asked]
    ['How much…size…', 'How much…smell…']
    """

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._texts = list(texts)
        self._by_length: dict[int, dict[str, str]] = {}

    def __call__(self, text: str, length: int) -> str:
        if len(text) <= length:
            return _one_line(text)
        if length not in self._by_length:
            self._by_length[length] = _apart(set(map(_one_line, self._texts)), length)
        return self._by_length[length].get(_one_line(text)) or shorten(text, length)


def _one_line(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


def _shared_start(texts: list[str]) -> str:
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in alike)


def _apart(texts: set[str], length: int) -> dict[str, str]:
    alike = defaultdict(list)
    for text in texts:
        alike[shorten(text, length)].append(text)
    labels = {twins[0]: short for short, twins in alike.items() if len(twins) == 1}
    for twins in (twins for twins in alike.values() if len(twins) > 1):
        # What they share is cut off at the end of a word, unless that word is very long.
        start = re.sub(r"[^\W_]{1,12}$", "", _shared_start(twins))
        rests = [text[len(start) :] for text in twins]
        end = len(re.sub(r"[^\W_]{1,12}$", "", _shared_start([rest[::-1] for rest in rests])))
        cores = [rest[: len(rest) - end] for rest in rests]
        inner = _apart(set(cores), max(length * 2 // 3 - 2, 8)) if start or end else {}
        lead = start[: length // 3] + "…" * (len(start) > length // 3)
        labels |= {
            text: lead + inner.get(core, core) + "…" * bool(end)
            for text, core in zip(twins, cores, strict=True)
        }
    counts = Counter(labels.values())
    return {text: label if counts[label] == 1 else text for text, label in labels.items()}
