"""The fuzzy methods and ``segment`` on inputs that nothing was tuned on."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Arena, duration, peak_megabytes, print_header, print_row
from benchmarks.shapes import Shape
from benchmarks.suites.fuzzy import PEER, picture

ESTIMATORS = ["FCM", "WeightedFCM", "FCMS", "FLICM", "DLFCM", "KFCM", "PCM", "KPCM"]
USUAL, TENFOLD = Shape(20_000, 10, 12), Shape(200_000, 10, 12)
SHAPES = [
    Shape(50, 4, 3),
    USUAL,
    TENFOLD,
    Shape(20_000, 1, 16),
    Shape(1000, 2000, 10),
    Shape(50_000, 20, 2, n_blobs=5),
    Shape(100_000, 6, 20, "repeated"),
    Shape(10_000, 40, 40, "Cauchy"),
    Shape(20_000, 5, 30, "sorted"),
]
MANY_CLUSTERS = Shape(8192, 8, 4096, n_blobs=300)
IMAGES = {
    "16 × 16 grey": ((16, 16), 1, 2),
    "512 × 512 grey": ((512, 512), 1, 4),
    "1,620 × 1,620 grey": ((1620, 1620), 1, 4),
    "128 × 128, 200 bands": ((128, 128), 200, 6),
    "128 × 128 colour": ((128, 128), 3, 64),
}
# scikit-fuzzy stops by the rule of its own examples, or else here, so that the suite ends.
PEER_ITERATIONS, PEER_CELLS = 1000, 5e7
PEER_SCRIPT = """
import sys, numpy, skfuzzy, PIL.Image
image = numpy.asarray(PIL.Image.open(sys.argv[1]))
u = skfuzzy.cmeans(image.reshape(1, -1).astype(float), int(sys.argv[2]), 2, 0.005, 1000, seed=0)[1]
PIL.Image.fromarray(u.argmax(axis=0).astype("u1").reshape(image.shape)).save(sys.argv[3])
"""


def our_fit(X, k, name, **options):
    import densemeans

    kind = getattr(densemeans, name)
    kind(2).fit(X[:20])  # Loads the compiled code.
    return lambda: kind(k, **options).fit(X).n_iter_


def their_fit(X, k, m=2):
    from skfuzzy import cmeans

    X = X.reshape(-1, X.shape[-1]).astype(float, copy=False)
    most = int(np.clip(PEER_CELLS // (len(X) * k), 3, PEER_ITERATIONS))
    return lambda: f"{(count := cmeans(X.T, k, m, 0.005, most, seed=0)[5])}{'+' * (count == most)}"


def our_prediction(X, k, name, count):
    import densemeans

    model = getattr(densemeans, name)(k, init=X[:k], max_iter=3).fit(X)
    predict, new = (
        getattr(model, "predict_proba", None) or model.predict_typicality,
        X[:count] + 0.1,
    )
    return lambda: predict(new).shape


def their_prediction(X, k, count):
    from skfuzzy import cmeans_predict

    new = X[:count] + 0.1
    return lambda: cmeans_predict(new.T, X[:k], 2, 0.005, PEER_ITERATIONS, seed=0)[0].shape


def our_segments(image, k, m, method):
    from densemeans import segment

    segment(image[:8, :8], 2, method=method, channel_axis=-1)
    return lambda: segment(image, k, method=method, channel_axis=-1).n_iter


def command(source, k, arguments):
    words = [word.format(source=source, k=k, target=source.with_stem("out")) for word in arguments]
    return lambda: subprocess.run([sys.executable, *words], check=True, capture_output=True) and ""


def _time(arena, contender, workload, worker="ours"):
    """One turn, as a cell. All our methods share a process."""
    timing = arena.race({worker: contender}, workload, turns=1).get(worker)
    counted = timing and isinstance(timing.answers[0], int | str) and timing.answers[0]
    return duration(timing) + (f" ({counted})" if counted else "")


def fits(arena):
    print("Default fits, with their iterations. A + marks a peer that was stopped early.\n")
    print_header("Input", PEER, *ESTIMATORS)
    for shape in [*SHAPES, MANY_CLUSTERS]:
        names = ESTIMATORS if shape in SHAPES else ["FCM"]
        ours = {name: _time(arena, partial(our_fit, name=name), shape.workload) for name in names}
        theirs = _time(arena, their_fit, shape.workload, PEER)
        print_row([shape, theirs, *(ours.get(name, "") for name in ESTIMATORS)])


def predictions(arena):
    print("\nMemberships of new rows.\n")
    names = ["FCM", "FCMS", "DLFCM", "KFCM", "PCM"]  # The others predict as one of these does.
    print_header("Input", "New rows", PEER, *names)
    for shape in USUAL, SHAPES[4]:
        for count in 1, shape.n_rows:
            ours = [partial(our_prediction, name=name, count=count) for name in names]
            theirs = _time(arena, partial(their_prediction, count=count), shape.workload, PEER)
            cells = [_time(arena, contender, shape.workload) for contender in ours]
            print_row([shape, f"{count:,}", theirs, *cells])


def memory():
    print("\nPeak megabytes above the input's.\n")
    contenders = {PEER: their_fit} | {n: partial(our_fit, name=n) for n in ("FCM", "DLFCM")}
    print_header("Input", *contenders)
    for shape in USUAL, TENFOLD:
        peaks = [peak_megabytes(each, shape.workload) for each in contenders.values()]
        print_row([shape, *(f"{peak:.0f}" for peak in peaks)])


def segmentations(arena):
    from PIL import Image

    print("\nSegmentations of synthetic stripes.\n")
    print_header("Image, k", PEER, "fcm", "dlfcm")
    for title, shape in IMAGES.items():
        workload = partial(picture, *shape)
        ours = [_time(arena, partial(our_segments, method=m), workload) for m in ("fcm", "dlfcm")]
        print_row([f"{title}, {shape[2]}", _time(arena, their_fit, workload, PEER), *ours])
    with tempfile.TemporaryDirectory() as folder:
        image, k, _ = picture(*IMAGES["512 × 512 grey"])
        Image.fromarray(image[..., 0]).save(source := Path(folder, "in.png"))
        ours = [
            "-m",
            "densemeans",
            "segment",
            "{source}",
            "-k",
            "{k}",
            "-o",
            "{target}",
            "--method",
        ]
        theirs = ["-c", PEER_SCRIPT, "{source}", "{k}", "{target}"]
        runs = [theirs, [*ours, "fcm"], [*ours, "dlfcm"]]
        workload = partial(tuple, (source, k))
        cells = [_time(arena, partial(command, arguments=run), workload) for run in runs]
        print_row([f"The command on a 512 × 512 PNG, {k}", *cells])


def run(data: Path | None) -> None:
    with Arena() as arena:
        _time(arena, partial(our_fit, name="DLFCM"), USUAL.workload)  # Loads the rest of the code.
        fits(arena)
        predictions(arena)
        segmentations(arena)
    memory()
