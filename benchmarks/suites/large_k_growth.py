"""What ten times the k costs, and `predict` in three columns against SciPy's k-d tree."""

from functools import partial

from benchmarks.harness import Arena, duration, print_header, print_row, synthetic_rows
from benchmarks.token_tables import shuffled_tokens


def workload(n_columns, k):
    return synthetic_rows(10**6, 3, 1) if n_columns == 3 else shuffled_tokens("MiniLM"), k


def fit(X, k, **options):
    from densemeans import KMeans

    return lambda: KMeans(k, **options).fit(X).inertia_


def _fitted(X, k):
    from densemeans import KMeans

    return KMeans(k, search="quick").fit(X)


def predict(X, k):
    model = _fitted(X, k)
    return lambda: int(model.predict(X).sum())


def tree_query(X, k):
    from scipy.spatial import KDTree

    centers = _fitted(X, k).cluster_centers_
    return lambda: int(KDTree(centers).query(X, workers=-1)[1].sum())


def run(data):
    fits = {"densemeans": fit, "densemeans, quick": partial(fit, search="quick")}
    with Arena() as arena:
        print_header("Columns, k", *fits)
        for n_columns, ks in (3, [1000, 10_000, 100_000]), (384, [1000, 10_000]):
            before = None
            for k in ks:
                times = arena.race(fits, partial(workload, n_columns, k), turns=2)
                cells = (
                    duration(timing)
                    + (f", {timing.seconds / before[name].seconds:.1f}×" if before else "")
                    for name, timing in times.items()
                )
                print_row([f"{n_columns}, {k:,}", *cells])
                before = times
        print()
        print_header("k", "predict", "SciPy's KDTree", "Ratio", "Same labels")
        for k in 1000, 10_000, 100_000:
            lookups = {"densemeans": predict, "SciPy": tree_query}
            ours, theirs = arena.race(lookups, partial(workload, 3, k)).values()
            ratio, same = theirs.seconds / ours.seconds, ours.answers[0] == theirs.answers[0]
            print_row([f"{k:,}", duration(ours), duration(theirs), f"{ratio:.1f}×", same])
