"""The table from a seeding's name to its method. Importing it loads nothing heavy."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from densemeans.errors import InputError

# Each is the module of that name in this package, with `_` for `-`, which defines `SEEDING`.
NAMES = (
    "density",
    "oicm",
    "cao",
    "max-min",
    "max-product",
    "closest-pair",
    "global",
    "fast-global",
    "modified-global",
    "k-means++",
    "random",
)
_MODULES = {"k-means++": "plus_plus", "global": "global_kmeans"}


@dataclass(frozen=True)
class Seeding:
    """A way to choose starting centres, and where it was published.

    ``choose(problem, **options)`` returns k distinct float64 centres, or every distinct row if
    there are fewer. A method with ``restarts`` is random: it takes the option ``rng``, and that is
    how many runs ``n_init="auto"`` makes.
    """

    choose: Callable[..., Any]
    reference: str
    restarts: int = 0


def find_seeding(name: str) -> Seeding:
    """The method of that name."""
    if name not in NAMES:
        raise InputError(f"there is no seeding called {name!r}; use one of {', '.join(NAMES)}")
    return import_module(f"densemeans.seeding.{_MODULES.get(name, name.replace('-', '_'))}").SEEDING
