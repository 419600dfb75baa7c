"""Synthetic inputs with known groups, and with none."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree


def _figure(random, n):
    """One group in the plane, about a unit across: a blob, disc, bar, arc, ring or letter."""
    kind, along = random.integers(6), random.random(n)
    if kind == 0:
        points = random.normal(size=(n, 2)) * [0.3, 0.3 / random.uniform(1, 4)]
    elif kind == 1:
        angles = random.uniform(0, 2 * np.pi, n)
        points = 0.6 * np.sqrt(along)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    elif kind == 2:
        points = (random.random((n, 2)) - 0.5) * [2, random.uniform(0.1, 1.2)]
    elif kind == 5:
        points = _letter(random, n)
    else:
        angles = along * np.pi * (2 if kind == 4 else random.uniform(0.7, 1.6))
        points = np.column_stack([np.cos(angles), np.sin(angles)])
        points += random.normal(size=(n, 2)) * random.uniform(0.01, 0.08)
    return points @ np.linalg.qr(random.normal(size=(2, 2)))[0] * random.uniform(0.6, 1.6)


def _letter(random, n):
    """Strokes of unlike widths, each from an end or the middle of an earlier one, evenly filled."""
    places, widths, ends = [], [], [np.zeros(2)]
    angle, usual, steps = 0.0, random.uniform(0.06, 0.2), np.linspace(0, 1, 40)
    for _ in range(random.integers(1, 5)):
        turns = angle + steps * random.choice([0, random.uniform(-3.5, 3.5)])
        line = np.column_stack([np.cos(turns), np.sin(turns)]).cumsum(axis=0)
        places.append(ends[random.integers(len(ends))] + line * random.uniform(0.02, 0.05))
        widths.append(usual * 2 ** np.interp(steps, [0, 0.5, 1], random.uniform(-0.5, 0.5, 3)))
        ends, angle = [*ends, places[-1][20], places[-1][-1]], angle + np.pi / 2
    places, widths = np.concatenate(places), np.concatenate(widths)
    points = random.uniform(places.min(axis=0) - 0.3, places.max(axis=0) + 0.3, (40 * n, 2))
    distances, nearest = KDTree(places).query(points)
    points = points[distances < widths[nearest]][:n]
    return points - points.mean(axis=0)


def figures(random, most=8, sizes=(1.9, 3), noise=(0, 0, 0.05, 0.15)):
    """Uneven figures packed closely, half of the time over a background of noise."""
    usual, parts = int(10 ** random.uniform(*sizes)), []
    for _ in range(random.integers(2, most + 1)):
        points, reach = _figure(random, int(usual * 2 ** random.uniform(-1, 1.3))), 0.2
        margin = 1.5 * np.median(KDTree(points).query(points, 6)[0][:, -1])
        others = KDTree(np.concatenate(parts)) if parts else None
        while True:
            placed, reach = points + random.normal(size=2) * reach, reach * 1.03
            if others is None or np.quantile(others.query(placed)[0], 0.01) > margin:
                break
        parts.append(placed)
    X, y = np.concatenate(parts), np.repeat(range(len(parts)), list(map(len, parts)))
    n_noise = int(len(X) * random.choice(noise))
    noise = random.uniform(X.min(axis=0), X.max(axis=0), (n_noise, 2))
    if random.random() < 0.4:  # A thin line of it bridges the figures.
        noise[::3, 1] = np.median(X[:, 1]) + 0.01 * random.normal(size=len(noise[::3]))
    return np.concatenate([X, noise]), np.append(y, np.full(n_noise, -1))


def padded(random):
    """Figures beside columns of noise."""
    X, y = figures(random, most=4)
    return np.column_stack([X, random.normal(0, X.std(), (len(X), random.integers(1, 9)))]), y


def blobs(random):
    """From 2 to 40 Gaussians, each 3.5 to 7 deviations from its nearest, in 2 to 5 columns."""
    k, width = int(2 * 20 ** random.random()), random.choice([2, 2, 2, 3, 5])
    apart, centers, reach = random.uniform(3.5, 7), [np.zeros(width)], 1.0
    while len(centers) < k:
        center, reach = random.uniform(-reach, reach, width), reach * 1.002
        if np.linalg.norm(centers - center, axis=1).min() > apart:
            centers.append(center)
    sizes = (10 ** random.uniform(1.6, 2.6) * 2 ** random.uniform(-1, 1, k)).astype(int)
    y = np.repeat(range(k), sizes)
    spreads = random.uniform(0.7, 1.15, (k, width))
    return np.array(centers)[y] + random.normal(size=(len(y), width)) * spreads[y], y


def crowds(random):
    """From 6 to 60 blobs in the plane, each beside several others. Some have heavy tails."""
    k, apart = int(6 * 10 ** random.random()), random.uniform(3.3, 5.5)
    centers, reach = [np.zeros(2)], 1.0
    while len(centers) < k:
        center, reach = random.uniform(-reach, reach, 2), reach * 1.0005
        if np.linalg.norm(centers - center, axis=1).min() > apart:
            centers.append(center)
    y = np.repeat(range(k), int(min(10 ** random.uniform(1.6, 2.7), 7000 / k)))
    offsets = random.normal(size=(len(y), 2)) * random.uniform(0.7, 1.1, (k, 2))[y]
    freedom = random.choice([4, 8, 1000, 1000])
    return np.array(centers)[y] + offsets / np.sqrt(
        random.gamma(freedom, 1 / freedom, (len(y), 1))
    ), y


def ellipses(random):
    """From 2 to 9 Gaussians of unlike shapes that overlap or cross, in 2 to 4 columns."""
    k, width = int(2 * 5 ** random.random()), random.choice([2, 2, 2, 3, 4])
    stretch, apart = 10 ** random.uniform(0, 1.3), random.uniform(0.9, 2.2)
    usual, shapes, centers = 10 ** random.uniform(1.7, 2.9), [], []
    while len(shapes) < k:
        axes = np.linalg.qr(random.normal(size=(width, width)))[0]
        shape = axes * stretch ** random.uniform(-0.5, 0.5, width) * 2 ** random.uniform(-0.4, 0.4)
        own, center, reach = shape @ shape.T, np.zeros(width), 0.5
        while any(
            _bhattacharyya(center - theirs, own, other @ other.T) < apart
            for theirs, other in zip(centers, shapes, strict=True)
        ):
            center, reach = random.normal(size=width) * reach, reach * 1.02
        shapes.append(shape)
        centers.append(center)
    y = np.repeat(range(k), (usual * 2 ** random.uniform(-1, 1, k)).astype(int))
    offsets = np.einsum("ijk,ik->ij", np.array(shapes)[y], random.normal(size=(len(y), width)))
    return np.array(centers)[y] + offsets, y


def _bhattacharyya(offset, first, second):
    mean, logs = (first + second) / 2, np.log(np.linalg.det(first) * np.linalg.det(second))
    return offset @ np.linalg.solve(mean, offset) / 8 + np.log(np.linalg.det(mean)) / 2 - logs / 4


def drawn(random):
    """A few figures whose points keep their distance, as when they are placed by hand."""
    X, y = figures(random, most=6, sizes=(2.4, 3.1), noise=[0])
    tree, kept = KDTree(X), np.ones(len(X), bool)
    radius = np.median(tree.query(X, random.integers(4, 12))[0][:, -1])
    for at, near in enumerate(tree.query_ball_point(X, radius)):
        if kept[at]:
            kept[near] = np.equal(near, at)
    return X[kept], y[kept]


def lumpy(random):
    """Figures whose points come in small clumps, as repeated measurements do."""
    X, y = figures(random, most=6, sizes=(2, 2.7), noise=[0])
    spacing = np.median(KDTree(X).query(X, 2)[0][:, -1]) * random.uniform(0.3, 1.5)
    copies = random.geometric(1 / random.uniform(1.5, 6), len(X))
    X, y = X.repeat(copies, axis=0), y.repeat(copies)
    return X + random.normal(size=X.shape) * spacing, y


def windings(random):
    """Spiral arms, or rings inside each other."""
    k, n = random.integers(2, 5), int(10 ** random.uniform(2, 3.2))
    y, along = np.repeat(range(k), n), random.random(k * n)
    along = np.arange(k * n) % n / n if random.random() < 0.3 else along
    if random.random() < 0.5:
        radii, angles = 1 + y, 2 * np.pi * along
    else:
        turns = np.sqrt(0.05 + along) * random.uniform(0.8, 1.2 + n / 400 if n < 600 else 2.7)
        radii, angles = k * turns, 2 * np.pi * (turns + y / k)
    X = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    X = np.pad(X, [(0, 0), (0, random.integers(2))])  # Half of them are tubes in space.
    return X + random.normal(size=X.shape) * 0.15 * random.uniform(0.15, 1) ** 2, y


def latent_classes(random):
    """A table of numbers, skewed amounts, ratings and categories, some of them irrelevant."""
    k, n = random.choice([2, 2, 3, 3, 4, 5, 6, 8]), int(10 ** random.uniform(2.2, 3.6))
    y = random.choice(k, n, p=random.dirichlet(np.full(k, 4)))
    width = random.integers(4, 20)
    means = random.normal(size=(k, width)) * random.uniform(3, 7) / np.sqrt(2 * width)
    factor = random.normal(size=(n, 1)) * random.normal(size=(k, width))[y] * random.uniform(0, 0.6)
    values = (
        means[y] + factor + random.normal(size=(n, width)) * random.uniform(0.7, 1.3, (k, 1))[y]
    )
    columns = [*values.T, *random.normal(size=(random.choice([0, 0, 2, 8]), n))]
    chances = random.dirichlet([2, 0.6, 0.4, 0.6])
    return pd.DataFrame(
        {f"c{at}": _recorded(random, x, chances) for at, x in enumerate(columns)}
    ), y


def topics(random):
    """Vectors of related topics, with some rows between two of them."""
    k, width = int(5 * 8 ** random.random()), 96
    themes = random.normal(size=(max(k // 5, 2), width))
    centers = themes[random.integers(len(themes), size=k)] + 0.7 * random.normal(size=(k, width))
    y = random.integers(k, size=k * random.integers(50, 120))
    blend = 0.5 * random.random((len(y), 1)) ** random.uniform(1, 3)
    X = centers[y] + blend * (centers[random.integers(k, size=len(y))] - centers[y])
    factors = random.normal(size=(len(y), 6)) @ random.normal(size=(6, width))
    return X + 0.25 * factors + random.normal(size=X.shape) * random.uniform(0.6, 1.2), y


def _recorded(random, values, chances):
    kind = random.choice(4, p=chances)
    if kind < 2:
        return np.exp(values * 0.6) if kind else values
    levels = 5 if kind == 2 else random.integers(2, 5)
    steps = np.searchsorted(np.quantile(values, np.arange(1, levels) / levels), values)
    return steps + 1 if kind == 2 else np.array(list("pqrs"))[steps]


NULLS = "gaussian", "correlated", "uniform", "skewed", "heavy", "counts", "likert", "curve"


def no_groups(random, kind, most_rows=100_000):
    """A table without groups. Some have missing values, or categories that go with nothing."""
    n = int(100 * (most_rows / 100) ** random.random())
    width = max(int(50 ** random.random()), 2 * (kind == "curve"))
    normal, factor = random.normal(size=(n, width)), random.normal(size=(n, 1))
    waves = random.random((n, 1)) * random.uniform(1, 6, width) + random.uniform(0, 6, width)
    X = {
        "gaussian": normal,
        "correlated": normal @ random.normal(size=(width, width)) / np.sqrt(width) + factor,
        "uniform": random.random((n, width)),
        "skewed": np.exp(0.7 * normal + random.uniform(0, 0.6) * factor),
        "heavy": normal / np.sqrt(random.chisquare(3, (n, 1)) / 3),
        "counts": random.poisson(random.uniform(0.5, 10, width), (n, width)),
        "likert": np.clip(np.round(3 + 0.8 * factor + 0.8 * normal), 1, 5),
        "curve": np.sin(waves) + normal * random.uniform(0.005, 0.08),
    }[kind]
    table = pd.DataFrame(X.astype(float)).add_prefix("c")
    if width > 2 and random.random() < 0.3:
        table = table.mask(random.random(table.shape) < 0.05)
    for at in range(random.choice([0, 0, 1, 3])):
        table[f"kind{at}"] = random.choice(list("pqrst")[: random.integers(2, 6)], n)
    return table
