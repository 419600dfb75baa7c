"""Objects that wait on disk."""

import pickle
from collections.abc import Iterator
from typing import Any

from densemeans.engine.scratch import Scratch


class Spool:
    """A list in a temporary file, which can be read any number of times."""

    def __init__(self) -> None:
        self._scratch = Scratch()
        self._extents: list[tuple[int, tuple[int]]] = []

    def append(self, item: Any) -> None:
        data = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
        self._extents.append((self._scratch.write(data), (len(data),)))

    def __iter__(self) -> Iterator[Any]:
        # The file has no name, so it holds only what `append` wrote.
        return (pickle.loads(self._scratch.read(*at).data) for at in self._extents)
