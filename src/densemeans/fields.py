"""How a model states what it saves, and checks it before compiled code that trusts it sees it.

A field turns an attribute into plain values with `Field.dump`, and back with `Field.load`, which
raises ValueError for a wrong type, shape or range. An array's dimensions have names, such as
"clusters", and each name must have one size throughout a model.

>>> group = Group(dict, k=Count(sizes="clusters"), centers=Floats("clusters", 2))
>>> group.load({"k": 3, "centers": np.zeros((4, 2))}, "model", {})
Traceback (most recent call last):
ValueError: model.centers does not match the number of clusters
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from operator import attrgetter
from typing import Any

import numpy as np

Sizes = dict[str, int]
#: The least value of a field that must be above zero.
POSITIVE = math.ulp(0)


def require(holds: Any, where: str, fault: str = "does not match the rest of the model") -> None:
    """Raise ValueError unless a condition holds."""
    if not holds:
        raise ValueError(f"{where} {fault}")


def _agree(sizes: Sizes, name: str | int | None, size: int, where: str) -> None:
    if isinstance(name, str):
        require(sizes.setdefault(name, size) == size, where, f"does not match the number of {name}")
    require(not isinstance(name, int) or name == size, where, "has the wrong shape")


@dataclass(frozen=True)
class Field:
    """Any plain value. ``at`` is its attribute or a dotted path, if not the field's own name."""

    _: KW_ONLY
    at: str | None = None
    optional: bool = False

    def dump(self, value: Any) -> Any:
        return None if value is None else self._dump(value)

    def load(self, value: Any, where: str, sizes: Sizes) -> Any:
        return None if value is None and self.optional else self._load(value, where, sizes)

    def _dump(self, value: Any) -> Any:
        return value.item() if isinstance(value, np.number | np.bool_) else value

    def _load(self, value: Any, where: str, sizes: Sizes) -> Any:
        return value


@dataclass(frozen=True)
class Flag(Field):
    """True or false."""

    def _load(self, value: Any, where: str, sizes: Sizes) -> Any:
        require(isinstance(value, bool), where, "is not true or false")
        return value


@dataclass(frozen=True)
class Text(Field):
    """A string, which must be among the ``choices`` if there are any."""

    choices: tuple[str, ...] = ()

    def _load(self, value: Any, where: str, sizes: Sizes) -> Any:
        known = isinstance(value, str) and value in (self.choices or [value])
        require(known, where, "is not a known text")
        return value


@dataclass(frozen=True)
class Count(Field):
    """A whole number, which may give the size of the dimension that it ``sizes``."""

    least: int = 0
    sizes: str | None = None

    def _load(self, value: Any, where: str, sizes: Sizes) -> Any:
        whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
        require(whole and self.least <= value < 2**64, where, "is not a count in its range")
        _agree(sizes, self.sizes, value, where)
        return int(value)


@dataclass(frozen=True)
class Number(Field):
    """A real number. One that is only reported need not be ``finite``."""

    least: float = -math.inf
    finite: bool = True

    def _load(self, value: Any, where: str, sizes: Sizes) -> Any:
        real = isinstance(value, int | float | np.number) and not isinstance(value, bool)
        usable = real and (not self.finite or (math.isfinite(value) and value >= self.least))
        require(usable, where, "is not a number in its range")
        return float(value)


class NumberArray(Field):
    """An array of one of the ``dtypes``. In its ``shape``, None stands for any length.

    Its values lie from ``least`` to ``most``, and ``below`` the size of that name if one is given.
    """

    dtypes: tuple[str, ...]

    def __init__(
        self,
        *shape: str | int | None,
        least: float = -math.inf,
        most: float = math.inf,
        below: str | None = None,
        finite: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.shape, self.finite = shape, finite
        self.least, self.most, self.below = least, most, below

    def _load(self, value: Any, where: str, sizes: Sizes) -> Any:
        typed = isinstance(value, np.ndarray) and value.dtype.name in self.dtypes
        require(typed and value.ndim == len(self.shape), where, "is not an array of its kind")
        for name, size in zip(self.shape, value.shape, strict=True):
            _agree(sizes, name, size, where)
        if self.finite and value.size:
            low, high = value.min(), value.max()
            most = self.most if self.below is None else sizes.get(self.below, 0) - 1
            within = np.isfinite([low, high]).all() and self.least <= low and high <= most
            require(within, where, "has values out of range")
        return value


class Booleans(NumberArray):
    dtypes = ("bool",)


class Doubles(NumberArray):
    dtypes = ("float64",)


class Singles(NumberArray):
    dtypes = ("float32",)


class Floats(NumberArray):
    dtypes = ("float32", "float64")


class Longs(NumberArray):
    dtypes = ("int64",)


class Integers(NumberArray):
    dtypes = ("int32", "int64")


@dataclass(frozen=True)
class Each(Field):
    """A list of like items, of a ``size``, which is held as what ``make`` makes of it."""

    item: Field
    size: str | int | None = None
    make: Callable[[list[Any]], Any] = tuple

    def _dump(self, value: Any) -> Any:
        return [self.item.dump(item) for item in value]

    def _load(self, value: Any, where: str, sizes: Sizes) -> Any:
        require(isinstance(value, list | tuple | np.ndarray), where, "is not a list")
        _agree(sizes, self.size, len(value), where)
        items = enumerate(value)
        return self.make([self.item.load(item, f"{where}[{n}]", sizes) for n, item in items])


@dataclass(frozen=True)
class Keyed(Field):
    """A mapping, in order."""

    key: Field
    item: Field

    def _dump(self, value: Any) -> Any:
        return {self.key.dump(key): self.item.dump(item) for key, item in value.items()}

    def _load(self, value: Any, where: str, sizes: Sizes) -> Any:
        require(isinstance(value, dict), where, "is not a mapping")
        return {
            self.key.load(key, where, sizes): self.item.load(item, where, sizes)
            for key, item in value.items()
        }


class Group(Field):
    """Named ``fields``, which are checked in order and then handed to ``make`` by name."""

    def __init__(
        self,
        make: Callable[..., Any],
        /,
        at: str | None = None,
        optional: bool = False,
        **fields: Field,
    ) -> None:
        super().__init__(at=at, optional=optional)
        self.make, self.fields = make, fields

    def _dump(self, value: Any) -> Any:
        return {
            name: field.dump(attrgetter(field.at or name)(value))
            for name, field in self.fields.items()
        }

    def _load(self, value: Any, where: str, sizes: Sizes) -> Any:
        require(isinstance(value, Mapping), where, "is not a group of fields")
        # A default in place of a lost value would quietly change predictions.
        for name in sorted(value.keys() ^ self.fields.keys())[:1]:
            require(name in value, f"{where}.{name}", "is missing")
            require(False, f"{where}.{name}", "is not part of the model")
        parts = self.fields.items()
        return self.make(**{n: field.load(value[n], f"{where}.{n}", sizes) for n, field in parts})
