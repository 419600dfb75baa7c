"""Repeat the papers' experiments. Each is a module of this package with ``run(data, out)``.

``data`` is the folder of public data sets, or ``None``. Tables go to standard output as Markdown,
and pictures to the folder ``out``.
"""

import argparse
import pkgutil
from importlib import import_module
from pathlib import Path

from benchmarks.harness import MissingDataError


def main() -> None:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    names = [module.name for module in modules if not module.name.startswith("_")]
    parser = argparse.ArgumentParser(prog="python -m experiments")
    parser.add_argument("papers", nargs="*", metavar="NAME", help=f"any of: {', '.join(names)}")
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for pictures")
    options = parser.parse_args()
    if unknown := set(options.papers) - set(names):
        parser.error(f"no experiment is called {min(unknown)}; choose from {', '.join(names)}")
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.papers or names:
        print(f"\n## {name}\n", flush=True)
        try:
            import_module(f"experiments.{name}").run(options.data, options.out)
        except MissingDataError as error:
            print(f"Skipped: {error}")


if __name__ == "__main__":
    main()
