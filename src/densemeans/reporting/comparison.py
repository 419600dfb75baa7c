"""The page for a comparison of methods."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from densemeans.errors import InputError
from densemeans.profiles.names import number
from densemeans.profiles.shortening import shorten
from densemeans.reporting.rendering import Report, render

# Column -> its heading, and whether more is better.
MEASURES: dict[str, tuple[str, bool | None]] = {
    "n_clusters": ("Clusters", None),
    "inertia": ("Inertia", False),
    "gap": ("Gap to the best", False),
    "n_iter": ("Iterations", False),
    "seeding_time": ("Seeding time (s)", False),
    "total_time": ("Total time (s)", False),
    "accuracy": ("Accuracy", True),
    "nmi": ("NMI", True),
    "rand": ("Rand index", True),
    "adjusted_rand": ("Adjusted Rand index", True),
}
# Sums taken in another order differ in their last digits; such methods have tied.
TIE = 1e-9


@dataclass(frozen=True)
class Cell:
    """One method's value of one measure."""

    text: str
    span: str = ""
    best: bool = False
    #: The length of its bar, from 0 to 100.
    length: float = 0.0


@dataclass(frozen=True)
class Measure:
    """A column of the comparison."""

    heading: str
    more_is_better: bool | None
    cells: list[Cell]


def comparison_page(results: pd.DataFrame, **heading: Any) -> Report:
    """Show whatever columns the results have, with ``x_min`` and ``x_max`` as the range of x."""
    if results.empty or not MEASURES.keys() & set(results.columns):
        raise InputError("report takes a fitted model and its table, or the result of compare")
    if "method" in results.columns:
        results = results.set_index("method")
    spans = {f"{name}_{end}" for name in results.columns for end in ("min", "max")}
    measures = {name: _measure(results, name) for name in results.columns if name not in spans}
    methods = [str(method) for method in results.index]
    verdict = headline(results)
    return render("comparison.html", verdict=verdict, methods=methods, measures=measures, **heading)


def headline(results: pd.DataFrame) -> str:
    """Name the best methods: by their accuracy if there is a truth, and else by their inertia."""
    name, best = ("accuracy", "highest") if "accuracy" in results else ("inertia", "lowest")
    cells = _measure(results, name).cells if name in results else []
    winners = [str(method) for method, cell in zip(results.index, cells, strict=False) if cell.best]
    if len(winners) == len(results) > 1:
        return f"All {len(results)} methods reach the same {name}."
    if len(winners) > 3:
        return f"{len(winners)} of {len(results)} methods tie for the {best} {name}."
    if winners:
        return f"{best.capitalize()} {name}: {', '.join(winners)}."
    return f"{len(results)} methods compared."


def _measure(results: pd.DataFrame, name: Any) -> Measure:
    heading, more_is_better = MEASURES.get(name, (str(name).replace("_", " ").capitalize(), None))
    column = results[name]
    if column.dtype.kind not in "iuf" or column.isna().all():
        texts = ["–" if pd.isna(value) is True else shorten(str(value), 80) for value in column]
        return Measure(heading, None, [Cell(text) for text in texts])
    values, lows, highs = (
        results.get(key, column).to_numpy(dtype=np.float64, na_value=np.nan)
        for key in (name, f"{name}_min", f"{name}_max")
    )
    rivals = values
    if name == "inertia" and "gap" in results and results["gap"].notna().any():
        # A method without a gap found another number of clusters, so its J does not compare.
        rivals = np.where(results["gap"].notna(), values, np.nan)
    best = np.nanmax(rivals) if more_is_better else np.nanmin(rivals)
    longest = np.nanmax(np.abs(values)) or 1
    # Digits enough to show the differences, but not those of rounding.
    spread = max(np.nanmax(values) - np.nanmin(values), longest / 1000)

    def text(value: float) -> str:
        return f"{value:.2%}" if name == "gap" and np.isfinite(value) else number(value, spread)

    cells = [
        Cell(
            text(value),
            f"{text(low)} to {text(high)}" if low < high else "",
            more_is_better is not None and bool(abs(rival - best) <= TIE * longest),
            round(100 * value / longest, 1) if value > 0 else 0.0,
        )
        for value, rival, low, high in zip(values, rivals, lows, highs, strict=True)
    ]
    return Measure(heading, more_is_better, cells)
