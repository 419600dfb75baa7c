"""Print the tables of docs/performance.md. A suite is a module of ``suites`` with ``run(data)``."""

import argparse
import os
import pkgutil
from importlib import import_module
from pathlib import Path


def main() -> None:
    # These force an older BLAS kernel, which would handicap the peers.
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(name, None)
    from benchmarks.harness import MissingDataError, machine

    names = [
        module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "suites")])
    ]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of: {', '.join(names)}")
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(names):
        parser.error(f"no suite is called {', '.join(unknown)}; choose from {', '.join(names)}")
    print(machine())
    for name in options.suites or names:
        print(f"\n## {name}\n", flush=True)
        try:
            import_module(f"benchmarks.suites.{name}").run(options.data)
        except (MissingDataError, ModuleNotFoundError) as error:
            print(f"Skipped: {error}")


if __name__ == "__main__":
    main()
