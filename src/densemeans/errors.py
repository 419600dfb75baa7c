"""What the library raises."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Argument:
    """A function's argument, as part of a message. The command spells it as a flag."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"


def worded(parts: Iterable[object], spell: Callable[[Argument], str] = str) -> str:
    """Join the parts of a message: text, arguments, and the errors that it passes on."""

    def text(part: object) -> str:
        if isinstance(part, InputError):
            return worded(part.parts, spell)
        return spell(part) if isinstance(part, Argument) else str(part)

    return "".join(map(text, parts))


class InputError(ValueError):
    """Bad data or options. The message says what was wrong, where, and what to do.

    It is given in parts, as in ``InputError("give ", Argument("sep"))``.
    """

    @property
    def parts(self) -> tuple[object, ...]:
        return self.args

    def __str__(self) -> str:
        return worded(self.parts)


class InputTypeError(InputError, TypeError):
    """Input of a type that cannot be used, for which scikit-learn's callers expect a TypeError."""


class NotFiniteError(InputError):
    """A cell holds NaN or infinity. Rows and columns are counted from 0."""

    def __init__(self, value: float, row: int, column: int | str) -> None:
        super().__init__(value, row, column)
        self.value, self.row, self.column = value, row, column

    @property
    def parts(self) -> tuple[object, ...]:
        what = "a missing value (NaN)" if math.isnan(self.value) else "infinity"
        return (
            f"row {self.row}, column {self.column!r} holds {what}; ",
            "fill or drop such values, or use TablePreparer",
        )


@contextmanager
def plain_interrupts() -> Iterator[None]:
    """Raise Ctrl-C, or an exit on a signal, as itself.

    Numba calls Python while it returns an array. A signal that is handled just then comes out as
    the cause of a ``SystemError``.
    """
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, Exception):
            cause = cause.__cause__ or cause.__context__
        if cause is None:
            raise
        raise cause from None
