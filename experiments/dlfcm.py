"""Wu (2018), doi:10.11907/rjdk.172554: five fuzzy methods by NMI and Rand index, and on images."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.metrics import normalized_mutual_info_score, rand_score

import densemeans
from benchmarks.harness import data_file, print_header, print_row

METHODS = ["FCM", "KFCM", "PCM", "KPCM", "DLFCM", "KMeans"]
MEANS = np.array([[1.0, 3.0], [2.0, 10.0], [9.0, 4.0]])
SIZES, VARIANCES = [400, 300, 200], np.array([[6, 5], [6, 6], [5, 6]])
DRAWS = 20
TABLES = ["iris_fisher", "wine", "seeds", "glass", "ecoli", "breast_cancer_wisconsin", "ionosphere"]
NOISES = {
    "Gaussian, sd 30": {"sd": 30},
    "Gaussian, sd 50": {"sd": 50},
    "10% set to 0 or 255": {"share": 0.1},
    "30% set to 0 or 255": {"share": 0.3},
}
SEGMENTERS = ["DLFCM", "FCM", "Median filter, then FCM", "FLICM", "FCMS"]


def gaussians(seed: int, noise: float = 0, n_outliers: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The paper's synthetic set. Outliers come last, and have no class."""
    rng, y = np.random.default_rng(seed), np.repeat([0, 1, 2], SIZES)
    X = rng.normal(MEANS[y], np.sqrt(VARIANCES[y])) + noise * rng.normal(size=(len(y), 2))
    return np.vstack([X, rng.uniform(-20, 30, (n_outliers, 2))]), y


def on_gaussians(method: str, **damage: float) -> np.ndarray:
    """The mean NMI, Rand index and distance from the true centres."""
    results = []
    for seed in range(DRAWS):
        X, y = gaussians(seed, **damage)
        model = getattr(densemeans, method)(3).fit(X)
        gaps = cdist(model.cluster_centers_, MEANS)
        error = gaps[linear_sum_assignment(gaps)].mean()
        results.append([*agreement(y, model.labels_[: len(y)]), error])
    return np.mean(results, axis=0)


def agreement(y: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    return normalized_mutual_info_score(y, labels), rand_score(y, labels)


def disc(sd: float = 0, share: float = 0, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A synthetic 96×96 image of two halves and a disc, with noise, and its true segments."""
    rng, (down, across) = np.random.default_rng(seed), np.indices((96, 96)) - 47.5
    truth = np.where(np.hypot(down, across) <= 24, 2, across > 0)
    image = (np.array([50, 125, 200])[truth] + sd * rng.normal(size=truth.shape)).clip(0, 255)
    hit = rng.random(truth.shape) < share
    return np.where(hit, rng.choice([0, 255], truth.shape), image), truth


def segment_by(name: str, image: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    if name.startswith("Median"):
        name, image = "FCM", median_filter(image, 3)
    return densemeans.segment(image, 3, method=name.lower(), mask=mask).labels


def brain_dice(data: Path | None, name: str, noise: float) -> list[float]:
    """Dice for fluid, grey and white matter. ``noise`` is a share of the white matter's mean."""
    scan = np.load(data_file(data, "images/brain"))
    t1, tissue = scan["t1"], scan["tissue"]
    noisy = np.random.default_rng(0).normal(t1, noise * t1[tissue == 3].mean())
    labels = segment_by(name, noisy, scan["mask"]) + 1
    pairs = [(labels == number, tissue == number) for number in (1, 2, 3)]
    return [2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs]


def run(data: Path | None, out: Path) -> None:
    draw_memberships(out / "fuzzy-memberships.png")
    draw_segments(out / "noisy-segments.png")
    print(f"The paper's synthetic set, means of {DRAWS} draws: NMI / Rand / centre error.\n")
    print_header("Data", *METHODS)
    kinds = {"clean": {}, "N(0, 1) noise": {"noise": 1}, "180 outliers": {"n_outliers": 180}}
    for title, damage in kinds.items():
        print_row([title, *(_cell(on_gaussians(method, **damage)) for method in METHODS)])
    print("\nA synthetic image, means of 5 draws: the share of pixels in the right segment.\n")
    print_header("Noise", *SEGMENTERS)
    for title, noise in NOISES.items():
        draws = [disc(**noise, seed=seed) for seed in range(5)]
        right = [np.mean([segment_by(name, x) == y for x, y in draws]) for name in SEGMENTERS]
        print_row([title, *(_cell([share]) for share in right)])
    paths = [data_file(data, f"uci/{name}") for name in TABLES]
    print("\nUCI sets, unscaled, without incomplete rows: NMI / Rand.\n")
    print_header("Data", *METHODS)
    for name, path in zip(TABLES, paths, strict=True):
        X = pd.read_csv(path).dropna()
        y = X.pop("class")
        fits = (getattr(densemeans, method)(y.nunique()).fit(X) for method in METHODS)
        print_row([name, *(_cell(agreement(y, model.labels_)) for model in fits)])
    print("\nThe brain volume: Dice for fluid / grey matter / white matter, and their mean.\n")
    print_header("Method", "Clean", "Mean", "9% noise", "Mean")
    for name in SEGMENTERS:
        scores = [brain_dice(data, name, noise) for noise in (0, 0.09)]
        print_row([name, *(_cell(part) for dice in scores for part in (dice, [np.mean(dice)]))])


def _cell(values) -> str:
    return " / ".join(f"{value:.3f}" for value in values)


def _panels(n_rows: int, n_columns: int, height: float):
    from matplotlib.figure import Figure

    figure = Figure((10, height), dpi=90, layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, subplot_kw={"xticks": [], "yticks": []})


def draw_memberships(path: Path) -> None:
    X, _ = gaussians(0, n_outliers=180)
    figure, axes = _panels(1, 3, 3.7)
    inks = np.array([[0.0, 0.45, 0.7], [0.9, 0.5, 0.0], [0.0, 0.6, 0.4]])
    for name, panel in zip(["FCM", "DLFCM", "PCM"], axes, strict=True):
        model = getattr(densemeans, name)(3).fit(X)
        shares = model.typicalities_ if name == "PCM" else model.memberships_
        ink = inks[cdist(model.cluster_centers_, MEANS).argmin(axis=1)][model.labels_]
        strength = shares.max(axis=1, keepdims=True) ** (0.25 if name == "PCM" else 2)
        panel.scatter(*X.T, s=9, c=strength * ink + (1 - strength) * 0.85, linewidths=0)
        panel.scatter(*MEANS.T, s=90, facecolors="none", edgecolors="black", label="true mean")
        panel.scatter(*model.cluster_centers_.T, s=60, c="black", marker="+", label="centre")
        panel.set(title=name, xlim=(-12, 20), ylim=(-10, 22), aspect="equal")
    axes[0].legend(loc="lower left")
    figure.savefig(path)


def draw_segments(path: Path) -> None:
    figure, axes = _panels(2, 4, 5.5)
    for title, panels in zip(["Gaussian, sd 50", "30% set to 0 or 255"], axes, strict=True):
        image, truth = disc(**NOISES[title])
        panels[0].imshow(image, cmap="gray")
        panels[0].set_title(title, size=10)
        for name, panel in zip([*SEGMENTERS[1:3], "DLFCM"], panels[1:], strict=True):
            panel.imshow(labels := segment_by(name, image))
            panel.set_title(f"{name}: {(labels == truth).mean():.1%}", size=10)
    figure.savefig(path)
