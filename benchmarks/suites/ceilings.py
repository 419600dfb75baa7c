"""How near one thread's search for nearest centres comes to the processor's own limits."""

import timeit

import numba
import numpy as np

from benchmarks.harness import print_header, print_row, synthetic_rows
from densemeans.engine.lanes import fma, load, splat, store
from densemeans.engine.rows import ArrayRows, frozen
from densemeans.geometry.codes import TILE
from densemeans.geometry.nearest import find_nearest
from densemeans.geometry.quantized_filter import center_codes
from densemeans.geometry.space import make_space

CHAINS, ROUNDS = 256, 2_000_000


@numba.njit
def _multiply_add(values):
    """Independent chains of float32 multiply-adds that never leave the registers."""
    sums, factor = load(values, 0, CHAINS), splat(values[0], CHAINS)
    for _ in range(ROUNDS):
        sums = fma(sums, factor, factor)
    store(values, 0, sums)


def _best(function):
    return min(timeit.repeat(function, number=1, repeat=7))


def run(data):
    peak = CHAINS * ROUNDS / _best(lambda: _multiply_add(np.full(CHAINS, 0.5, np.float32)))
    memory = np.ones(2**27, np.float32)
    bandwidth = memory.nbytes / _best(memory.max)
    print(
        f"One thread: {peak / 1e9:.0f} G float32 multiply-adds "
        f"and {bandwidth / 1e9:.0f} GB a second.\n"
    )
    print_header(
        "Rows × columns, k",
        "Codes",
        "Per row",
        "Share of arithmetic limit",
        "Share of memory limit",
    )
    for n_rows, n_columns, k in (
        (4_000_000, 3, 64),
        (1_000_000, 16, 64),
        (400_000, 54, 20),
        (200_000, 128, 256),
        (30_000, 768, 1000),
    ):
        X = frozen(synthetic_rows(n_rows, n_columns, 1, "float32"))
        centers = X[:k].astype(np.float64) / 2
        quantizer = make_space(ArrayRows(X), centers, k).quantizer
        arguments = (
            X,
            np.arange(n_rows, dtype=np.int32),
            centers,
            center_codes(X, centers, quantizer),
            quantizer,
        )
        arguments += np.empty(n_rows + TILE, np.int32), np.empty(n_rows + TILE, np.float32)
        seconds = _best(lambda arguments=arguments: find_nearest(*arguments))
        limit = peak * (2 if quantizer.integer else 1)  # int16 does twice the products.
        shares = X.size * k / seconds / limit, X.nbytes / seconds / bandwidth
        words = "int16" if quantizer.integer else "float32"
        print_row(
            [
                f"{n_rows:,} × {n_columns}, {k:,}",
                words,
                f"{seconds / n_rows * 1e9:.0f} ns",
                *(f"{share:.0%}" for share in shares),
            ]
        )
