"""Telling a waiting user how a long job is going."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from densemeans.engine.threads import stop_if_interrupted

Listener = Callable[[str, float, float | None], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def announce(stage: str, done: float = 0, total: float | None = None) -> None:
    """Say that ``done`` of at most ``total`` units of a stage are finished, if anyone listens."""
    stop_if_interrupted()
    if (listener := _listener.get()) is not None:
        listener(stage, done, total)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send this thread's announcements to ``listener``; ``None`` silences an inner job."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress_bar(shown: object) -> Iterator[None]:
    """Draw announcements as a bar on standard error, if ``shown`` and none is drawn yet."""
    if not shown or _listener.get() is not None:
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    bar = Progress(*columns, console=console, transient=console.is_terminal, redirect_stdout=False)
    task = bar.add_task("Starting", total=1)

    def draw(stage: str, done: float, total: float | None) -> None:
        bar.update(task, description=stage, completed=min(done / total, 0.99) if total else 0)

    with bar, listening(draw):
        yield
        bar.update(task, description="Done", completed=1)
