"""Checking the arguments of public functions and estimators."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from densemeans.errors import Argument, InputError


def check_count(name: str, value: Any, least: int = 1, also: Collection[Any] = ()) -> None:
    """Require a whole number of at least ``least``, or one of ``also``."""
    whole = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
    _require(whole, name, f"a whole number of {least} or more", value, also)


def check_number(name: str, value: Any, least: float = 0.0, also: Collection[Any] = ()) -> None:
    """Require a finite number of at least ``least``, or one of ``also``."""
    number = isinstance(value, Real) and least <= float(value) < math.inf
    _require(number, name, f"a number of {least:g} or more", value, also)


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Require one of a few names."""
    known = isinstance(value, str) and value in choices
    _require(known, name, f"one of {', '.join(map(repr, choices))}", value)


def check_jobs(n_jobs: Any) -> None:
    """Require ``None`` or a whole number other than 0."""
    usable = n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)
    _require(usable, "n_jobs", "None, a count, or -1 for every core", n_jobs)


def check_enough_rows(n_clusters: int, n_rows: int) -> None:
    """Require at least as many rows as clusters."""
    if n_clusters > n_rows:
        raise InputError(
            f"{n_clusters} clusters cannot be made from {n_rows} rows (",
            Argument("n_clusters", n_clusters),
            f", n_samples={n_rows}); ask for at most {n_rows}",
        )


def _require(holds: bool, name: str, wanted: str, value: Any, also: Collection[Any] = ()) -> None:
    if not holds and not (isinstance(value, str | None) and value in also):
        others = "".join(f" or {choice!r}" for choice in also)
        raise InputError(Argument(name), f" must be {wanted}{others}, not {value!r}")
