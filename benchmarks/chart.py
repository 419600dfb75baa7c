"""Draw docs/images/performance.png from the tables in docs/performance.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
BLUE, ORANGE, GREEN = "#0072b2", "#e69f00", "#009e73"
BELOW = {"frameon": False, "loc": "upper center", "bbox_to_anchor": (0.5, -0.15)}


def rows_under(heading):
    section = (
        (DOCS / "performance.md").read_text("utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]
    )
    lines = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("|")]
    return [cells for cells in lines if any(re.search(r"\d×$", cell) for cell in cells)]


def main():
    figure = Figure((11, 4.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    fits = [cells for cells in rows_under("The default fit") if cells[1].isdigit()]
    for column, name, colour in (
        (4, "scikit-learn, 1 run", ORANGE),
        (5, "scikit-learn, 10 restarts", BLUE),
        (6, "bkmeans", GREEN),
    ):
        gaps, ratios = zip(
            *(map(float, cells[column].rstrip("×").split("%, ")) for cells in fits), strict=True
        )
        left.scatter(ratios, gaps, color=colour, label=name, alpha=0.85)
    left.scatter([1], [0], marker="*", s=220, color="black", label="densemeans")
    left.set(xscale="log", xlabel="Time, relative to densemeans", ylabel="J above densemeans' (%)")
    left.set_title(f"The default fit on {len(fits)} public sets", loc="left")
    left.legend(ncols=2, **BELOW)

    loops = rows_under("Lloyd's loop")
    shapes = list(dict.fromkeys(cells[0] for cells in loops))
    for kind, colour in ("blobs", BLUE), ("noise", ORANGE):
        chosen = [cells for cells in loops if cells[1].startswith(kind)]
        places = [shapes.index(cells[0]) for cells in chosen]
        right.scatter(
            [float(cells[8].rstrip("×")) for cells in chosen], places, color=colour, label=kind
        )
    right.axvline(1, color="black", linewidth=1)
    right.set_yticks(range(len(shapes)), [shape.replace(", ", ", k = ") for shape in shapes])
    right.set(xlabel="Speed-up over the fastest exact peer", xlim=(0, None))
    right.set_title("Lloyd's loop, in float32 and float64", loc="left")
    right.invert_yaxis()
    right.legend(ncols=2, **BELOW)
    for axes in left, right:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / "performance.png", dpi=130)


if __name__ == "__main__":
    main()
