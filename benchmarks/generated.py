"""Synthetic inputs with known groups, and with none."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree


def _figure(random, n):
    """One group in the plane, about a unit across: a blob, a disc, a bar, an arc or a ring."""
    kind, along = random.integers(5), random.random(n)
    if kind == 0:
        points = random.normal(size=(n, 2)) * [0.3, 0.3 / random.uniform(1, 4)]
    elif kind == 1:
        angles = random.uniform(0, 2 * np.pi, n)
        points = 0.6 * np.sqrt(along)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    elif kind == 2:
        points = (random.random((n, 2)) - 0.5) * [2, random.uniform(0.1, 1.2)]
    else:
        angles = along * np.pi * (2 if kind == 4 else random.uniform(0.7, 1.6))
        points = np.column_stack([np.cos(angles), np.sin(angles)])
        points += random.normal(size=(n, 2)) * random.uniform(0.01, 0.08)
    return points @ np.linalg.qr(random.normal(size=(2, 2)))[0] * random.uniform(0.6, 1.6)


def figures(random):
    """Uneven figures packed closely, half of the time over a background of noise."""
    usual, parts = int(10 ** random.uniform(1.9, 3)), []
    for _ in range(random.integers(2, 9)):
        points, reach = _figure(random, int(usual * 2 ** random.uniform(-1, 1.3))), 0.2
        margin = 1.5 * np.median(KDTree(points).query(points, 6)[0][:, -1])
        others = KDTree(np.concatenate(parts)) if parts else None
        while True:
            placed, reach = points + random.normal(size=2) * reach, reach * 1.03
            if others is None or np.quantile(others.query(placed)[0], 0.01) > margin:
                break
        parts.append(placed)
    X, y = np.concatenate(parts), np.repeat(range(len(parts)), list(map(len, parts)))
    n_noise = int(len(X) * random.choice([0, 0, 0.05, 0.15]))
    noise = random.uniform(X.min(axis=0), X.max(axis=0), (n_noise, 2))
    return np.concatenate([X, noise]), np.append(y, np.full(n_noise, -1))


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


def windings(random):
    """Spiral arms, or rings inside each other."""
    k, n = random.integers(2, 5), int(10 ** random.uniform(2.3, 3.2))
    y, along = np.repeat(range(k), n), random.random(k * n)
    if random.random() < 0.5:
        radii, angles = 1 + y, 2 * np.pi * along
    else:
        turns = np.sqrt(0.05 + along) * random.uniform(0.8, 1.6)
        radii, angles = k * turns, 2 * np.pi * (turns + y / k)
    X = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    X = np.pad(X, [(0, 0), (0, random.integers(2))])  # Half of them are tubes in space.
    return X + random.normal(size=X.shape) * random.uniform(0.02, 0.14), y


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
