"""The fuzzy methods against scikit-fuzzy's FCM, and the memory that large images take."""

import time
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np

from benchmarks.harness import (
    Arena,
    duration,
    new_process,
    peak_megabytes,
    print_header,
    print_row,
    synthetic_rows,
)

ITERATIONS = 30
PEER = "scikit-fuzzy"
# Powers of 2 and 1.5 need only products and roots; 1.3 takes the general path.
TABLES = [(300_000, 2, 3, m) for m in (2.0, 1.3)]
TABLES += [(*shape, m) for shape in ((200_000, 16, 10), (20_000, 128, 20)) for m in (2.0, 1.5, 1.3)]


def table(n_rows, n_columns, k, m, n_blobs=None):
    return synthetic_rows(n_rows, n_columns, n_blobs or k), k, m


def picture(shape, n_channels, k):
    """Synthetic 8-bit stripes of k colours, with noise."""
    rng = np.random.default_rng(0)
    stripes = sum(axis // 37 for axis in np.indices(shape, np.int16, sparse=True)) % k
    colours = np.stack([rng.permutation(np.linspace(40, 215, k)) for _ in range(n_channels)], 1)
    image = colours.astype(np.float32)[stripes]
    image += 15 * rng.standard_normal(image.shape, np.float32)
    return image.clip(0, 255).astype(np.uint8), k, 2.0


def our_iterations(X, k, m):
    from densemeans import FCM

    model = FCM(k, m=m, init=X[:k] + 0.1, max_iter=ITERATIONS, tol=0)
    model.fit(X[:100])  # Loading compiled code is no part of a fit's memory.
    return lambda: model.fit(X).cluster_centers_


def their_iterations(X, k, m):
    from scipy.spatial.distance import cdist
    from skfuzzy import cmeans

    X = X.reshape(-1, X.shape[-1]).astype(float, copy=False)
    first = cdist(X[:k] + 0.1, X) ** (-2 / (m - 1))
    first /= first.sum(axis=0)
    return lambda: cmeans(X.T, k, m, 0, ITERATIONS, init=first)[0]


def our_image(image, k, m):
    from densemeans import segment

    return lambda: segment(image, k, m=m, channel_axis=-1, max_iter=ITERATIONS, tol=0).n_iter


def our_whole_fit(X, k, m):
    from densemeans import DLFCM

    return lambda: attrgetter("n_iter_", "partition_coefficient_")(DLFCM(k).fit(X))


def their_whole_fit(X, k, m):
    from skfuzzy import cmeans

    # The stopping rule of scikit-fuzzy's own examples.
    return lambda: cmeans(X.T, k, m, 0.005, 1000, seed=0)[5:]


def _segment_once(shape, n_channels, k):
    import resource

    from densemeans import segment

    image = picture(shape, n_channels, k)[0]
    start = time.perf_counter()
    found = segment(image, k, channel_axis=-1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return duration(time.perf_counter() - start), found.n_iter, f"{peak:.2f} GB"


def _versus(timings, per=1):
    ours, theirs = timings["ours"].seconds, timings.get(PEER)
    if theirs is None:
        return [duration(ours / per), "skipped", ""]
    return [duration(ours / per), duration(theirs.seconds / per), f"{theirs.seconds / ours:.1f}×"]


def _memory(contenders, workload):
    return " / ".join(f"{peak_megabytes(each, workload):.0f}" for each in contenders.values())


def fcm_iterations():
    print(f"FCM from the same start: a whole fit of {ITERATIONS} iterations, per iteration.\n")
    print_header("Rows × columns, k", "m", "Ours", PEER, "Ratio", "MB, ours / theirs", "Centre gap")
    contenders = {"ours": our_iterations, PEER: their_iterations}
    with Arena() as arena:
        for n, p, k, m in TABLES:
            workload = partial(table, n, p, k, m)
            timings = arena.race(contenders, workload)
            answers = [timing.answers[0] for timing in timings.values()]
            gap = f"{np.abs(answers[0] - answers[-1]).max():.0e}" if PEER in timings else ""
            memory = _memory(contenders, workload) if m != 1.3 else ""
            print_row([f"{n:,} × {p}, {k}", m, *_versus(timings, ITERATIONS), memory, gap])


def image_iterations():
    print(
        "\nDLFCM on an image against plain FCM, per iteration. Ours includes its k-means start.\n"
    )
    print_header("Image, k", "Ours", PEER, "Ratio")
    images = {"512 × 512 grey": ((512, 512), 1, 4), "512 × 512 colour": ((512, 512), 3, 6)}
    with Arena() as arena:
        for title, shape in (images | {"64³ volume": ((64, 64, 64), 1, 3)}).items():
            contenders = {"ours": our_image, PEER: their_iterations}
            timings = arena.race(contenders, partial(picture, *shape))
            print_row([f"{title}, {shape[2]}", *_versus(timings, ITERATIONS)])


def whole_fits():
    print("\nDLFCM against plain FCM, whole fits of 200,000 × 16 with k = 10.")
    print("A partition coefficient of 0.10 means that all centres met.\n")
    print_header("Data", "Ours", PEER, "Ratio", "Iterations (coefficient), ours / theirs")
    with Arena() as arena:
        for title, n_blobs in ("10 blobs", 10), ("One Gaussian", 1):
            contenders = {"ours": our_whole_fit, PEER: their_whole_fit}
            timings = arena.race(contenders, partial(table, 200_000, 16, 10, 2.0, n_blobs))
            counts = " / ".join("{} ({:.2f})".format(*each.answers[0]) for each in timings.values())
            print_row([title, *_versus(timings), counts])


def large_images():
    print("\nThe default segmentation of large synthetic images.\n")
    print_header("Image, k", "Time", "Iterations", "Peak memory of the process")
    images = {"12 megapixels, colour": ((3000, 4000), 3, 8), "256³ volume": ((256,) * 3, 1, 4)}
    for title, shape in images.items():
        with new_process() as worker:
            print_row([f"{title}, {shape[2]}", *worker.submit(_segment_once, *shape).result()])


def run(data: Path | None) -> None:
    fcm_iterations()
    image_iterations()
    whole_fits()
    large_images()
