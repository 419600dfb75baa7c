"""What a stream is told to do."""

from collections.abc import Sequence
from dataclasses import dataclass

from densemeans.workflows.stream.events import Watcher


@dataclass(frozen=True)
class StreamOptions:
    """The options of ``densemeans stream``, and the function that is told of each event."""

    label: str | None = None
    checkpoint: float = 5
    follow: bool = False
    columns: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    missing: Sequence[float | str] | None = None
    sheet: str | None = None
    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    header: int | None = None
    on_event: Watcher = lambda event: None
