"""The papers' seedings: exact OICM against SciPy, and each at scale against scikit-learn's fit."""

from functools import partial

import numpy as np

from benchmarks.harness import (
    Arena,
    duration,
    peak_megabytes,
    print_header,
    print_row,
    synthetic_rows,
)
from densemeans.seeding.methods import NAMES

K = 20
KINDS = {"clustered": K, "one Gaussian": 1}
_BLOCK = 128  # Rows of distances at a time: 20 MB.


def workload(n_rows, n_blobs):
    return (synthetic_rows(n_rows, 16, n_blobs),)


def ours(X, method="oicm", **options):
    from densemeans import initial_centers

    return lambda: initial_centers(X, K, method, random_state=0, **options)


def scikit_learn(X):
    from sklearn.cluster import KMeans

    return lambda: KMeans(K, random_state=0).fit(X).cluster_centers_


def scipy_oicm(X):
    """The same rule on `cdist` in blocks, with one sweep for ε and one for all the radii."""
    from scipy.spatial.distance import cdist

    def densities(Z, radii):
        counts, sums = np.zeros((2, len(radii), len(Z)))
        for first in range(0, len(Z), _BLOCK):
            block = cdist(Z[first : first + _BLOCK], Z)
            rows, columns = (block <= radii[0]).nonzero()
            near, size = block[rows, columns], len(block)
            for at, radius in enumerate(radii):  # Each radius sifts what the one before kept.
                kept = near <= radius
                rows, near = rows[kept], near[kept]
                counts[at, first : first + size] = np.bincount(rows, minlength=size)
                sums[at, first : first + size] = np.bincount(rows, near, size)
        with np.errstate(divide="ignore"):
            return counts / sums

    def walk(Z, density, radius, limit, apart):
        picks, balls, covered = [], [], np.zeros(len(Z), bool)
        for row in (-density).argsort(kind="stable"):
            if not covered[row]:
                ball = cdist(Z[[row]], Z)[0] <= radius
                if all(
                    np.count_nonzero(ball & b) < limit * np.count_nonzero(ball | b) for b in balls
                ):
                    picks, balls, covered = [*picks, row], [*balls, ball], covered | ball & apart
                    if len(picks) == K:
                        return picks
        return None

    def seed():
        rows = X[np.lexsort(X.T[::-1])]
        Z, n = (rows - rows.min(0)) / np.ptp(rows, axis=0), len(rows)
        blocks = (cdist(Z[at : at + _BLOCK], Z[at:]) for at in range(0, n, _BLOCK))
        eps = sum(2 * block.sum() - block[:, :_BLOCK].sum() for block in blocks) / (n * (n - 1))
        radii = eps * 0.8 ** np.arange(0 if eps <= 2 / 3 else 1, 16)
        found = []
        for radius, density in zip(radii, densities(Z, radii), strict=True):
            if radius == eps and (picks := walk(Z, density, eps, eps, False)):
                return rows[picks]
            if radius < eps and (picks := walk(Z, density, radius, min(eps, 0.5), True)):
                found.append(rows[picks])
        return min(found, key=lambda centers: cdist(rows, centers, "sqeuclidean").min(1).sum())

    return seed


def run(data):
    print(f"Exact OICM on 20,000 × 16 synthetic rows, k = {K}:\n")
    print_header("Data", "densemeans", "SciPy", "Speed-up", "Memory", "Same rows")
    exact = partial(ours, exact=True)
    with Arena() as arena:
        for kind, n_blobs in KINDS.items():
            rows = partial(workload, 20_000, n_blobs)
            mine, peer = arena.race({"ours": exact, "SciPy": scipy_oicm}, rows).values()
            same = np.array_equal(mine.answers[0], peer.answers[0])
            memory = f"{peak_megabytes(exact, rows):.0f} MB"
            ratio = f"{peer.seconds / mine.seconds:.1f}×"
            print_row(
                [kind, duration(mine), duration(peer), ratio, memory, "yes" if same else "no"]
            )
    print(f"\nSeeding 1,000,000 × 16 synthetic rows, k = {K}, against scikit-learn's whole fit:\n")
    print_header("Data", "Seeding", "Time", "scikit-learn", "Share of its time")
    contenders = {name: partial(ours, method=name) for name in NAMES if name != "global"}
    with Arena() as arena:
        for kind, n_blobs in KINDS.items():
            rows = partial(workload, 1_000_000, n_blobs)
            peer = arena.race({"scikit-learn": scikit_learn}, rows)["scikit-learn"]
            for name, contender in contenders.items():
                # One process serves all of ours in turn, so that one copy of the rows is held.
                mine = arena.race({"ours": contender}, rows)["ours"]
                share = f"{mine.seconds / peer.seconds:.2f}×"
                print_row([kind, name, duration(mine), duration(peer), share])
