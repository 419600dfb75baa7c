"""Finding the true groups: the adjusted Rand index on labelled sets, and the verdict on nulls."""

import warnings
from collections import defaultdict
from importlib import import_module

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

import densemeans
from benchmarks import generated
from benchmarks.harness import data_file, print_header, print_row

TABLES = [
    "iris_fisher",
    "wine",
    "seeds",
    "glass",
    "ecoli",
    "breast_cancer_wisconsin",
    "ionosphere",
    "segmentation",
    "pendigits",
    "yeast",
    "penguins",
    "heart_cleveland",
    "mushroom",
    "soybean",
    "credit_approval",
]
EMBEDDINGS = ["banking77", "clinc150", "agnews"]
FAMILIES = "Shapes", "Tables", "Embeddings"
NULLS_OF_A_KIND = 25


def labelled_sets(data):
    """Yield the family, whether it is in half A, the name, the table, its matrix and the classes.

    Every other set of a family, from the first, is in A. In `shapes/`, class 0 is not scored.
    """
    shapes = sorted(data_file(data, "shapes/*").parent.glob("*.csv"))
    shapes += [path for path in sorted(data.glob("sipu/*.csv")) if path.stem != "dim032"]
    tables = [data_file(data, f"*/{name}") for name in TABLES]
    vectors = [data_file(data, f"text/{name}") for name in EMBEDDINGS]
    for family, paths in zip(FAMILIES, (shapes, tables, vectors), strict=True):
        for place, path in enumerate(paths):
            table = (pd.read_parquet if family == "Embeddings" else densemeans.read_table)(path)
            classes = [table.pop(name) for name in list(table) if name.startswith("class")]
            noise = 0 if path.parent.name == "shapes" else None
            truths = [pd.factorize(column.mask(column == noise))[0] for column in classes]
            if family == "Tables":
                X = densemeans.TablePreparer().fit_transform(table)
                table = densemeans.ColumnPicker().fit_transform(table)
            else:
                table = X = np.stack(table.embedding) if "embedding" in table else table.to_numpy()
            if family == "Embeddings":
                table = X = (
                    X.astype(np.float32) / np.linalg.norm(X.astype(np.float32), axis=1)[:, None]
                )
            yield family, place % 2 == 0, path.stem, table, X, truths


def score(X, labels, truths):
    """Against the best of the classes. Noise takes the label of the nearest labelled row."""
    labels, X = np.array(labels), np.asarray(X)
    if 0 < (noise := labels < 0).sum() < len(labels):
        labels[noise] = KNeighborsClassifier(1).fit(X[~noise], labels[~noise]).predict(X[noise])
    return max(adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]) for truth in truths)


def shuffled_stream(table):
    order = np.random.default_rng(0).permutation(len(table))
    rows = table.iloc[order] if isinstance(table, pd.DataFrame) else table[order]
    return densemeans.DBIKMeans().partial_fit(rows).predict(table)


def peer(module, name, **options):
    return getattr(import_module(module), name)(**options)


def mixture_by_bic(X):
    """scikit-learn's, of up to 20 components, fitted on 2,000 rows."""
    some = np.random.default_rng(0).permutation(X)[:2000]
    fits = (
        peer("sklearn.mixture", "GaussianMixture", n_components=k, random_state=0).fit(some)
        for k in range(1, 21)
    )
    return min(fits, key=lambda fit: fit.bic(some)).predict(X)


def methods(family, table, X, k):
    """Each method's labels, made on demand. Some are not run on embeddings, and one only there."""
    plain = np.array(X, order="C")
    weights = np.ones(len(X)) if X.shape[1] > 30 else None  # They keep fast_hdbscan exact.
    found = {'`KMeans("auto")`': lambda: densemeans.KMeans("auto").fit_predict(X)}
    if family == "Embeddings":
        found["EVoC"] = lambda: peer("evoc", "EVoC", random_state=0).fit_predict(plain)
    else:
        found |= {
            "`DBIKMeans.fit`": lambda: densemeans.DBIKMeans().fit_predict(table),
            "`DBIKMeans`, shuffled stream": lambda: shuffled_stream(table),
            "`DBSCAN()`": lambda: densemeans.DBSCAN().fit_predict(X),
            "fast_hdbscan, clusters of 15": lambda: peer(
                "fast_hdbscan", "HDBSCAN", min_cluster_size=15
            ).fit_predict(plain, sample_weight=weights),
            "PLSCAN": lambda: peer("fast_plscan", "PLSCAN").fit_predict(plain),
            "scikit-learn's mixture, by BIC": lambda: mixture_by_bic(plain),
            "Genie, given k": lambda: peer("genieclust", "Genie", n_clusters=k).fit_predict(plain),
            "scikit-learn's mixture, given k": lambda: peer(
                "sklearn.mixture", "GaussianMixture", n_components=k, random_state=0
            ).fit_predict(plain),
        }
    return found | {"`KMeans`, given k": lambda: densemeans.KMeans(k).fit_predict(X)}


def run(data):
    warnings.simplefilter("ignore")
    scores, shapes = defaultdict(lambda: defaultdict(list)), []
    for family, tuned, name, table, X, truths in labelled_sets(data):
        metric = "cosine" if family == "Embeddings" else "euclidean"
        model = densemeans.AutoCluster(metric=metric).fit(X)
        scores["`AutoCluster`"][family, tuned].append(own := score(X, model.labels_, truths))
        if family == "Shapes":
            shapes.append((tuned, model.verdict_ == "clear", own, name, *steadiness(X, model)))
        for method, labels in methods(family, table, X, truths[0].max() + 1).items():
            scores[method][family, tuned].append(score(X, labels(), truths))
    keys = [(family, tuned) for family in FAMILIES for tuned in (True, False)]
    print_header("Method", *(f"{family} {'A' if tuned else 'B'}" for family, tuned in keys))
    for method, found in scores.items():
        print_row([method, *(f"{np.mean(found[key]):.2f}" if found[key] else "" for key in keys)])
    print()
    print_verdicts(
        pd.DataFrame(shapes, columns=["tuned", "clear", "score", "name", "columns", "rows"])
    )
    print()
    print_nulls()


def steadiness(X, model):
    """The agreement with fits on the columns reversed, and on nine tenths of the rows."""
    kept = np.random.default_rng(0).permutation(len(X)) >= len(X) // 10
    turned, fewer = (densemeans.AutoCluster().fit_predict(rows) for rows in (X[:, ::-1], X[kept]))
    return adjusted_rand_score(model.labels_, turned), adjusted_rand_score(
        model.labels_[kept], fewer
    )


def print_verdicts(shapes):
    titles = (
        "Sets",
        "Clear",
        "Clear, under 0.6",
        "Clear, moved by column order",
        "By dropping a tenth",
    )
    print_header("Shapes", *titles)
    for tuned, sets in shapes.groupby("tuned", sort=False):
        clear = sets[sets.clear]
        moved = (clear[["columns", "rows"]] < 0.98).sum()
        counts = len(sets), len(clear), (clear.score < 0.6).sum(), *moved
        print_row(["A" if tuned else "B", *counts])


def print_nulls():
    claims = []
    for family, kind in enumerate(generated.NULLS):
        randoms = (np.random.default_rng([100, family, seed]) for seed in range(NULLS_OF_A_KIND))
        tables = (generated.no_groups(random, kind) for random in randoms)
        matrices = (densemeans.TablePreparer().fit_transform(table) for table in tables)
        claims.append(sum(densemeans.AutoCluster().fit(X).verdict_ != "none" for X in matrices))
    print_header("Inputs without groups", *generated.NULLS, "All")
    total = f"{sum(claims)} of {NULLS_OF_A_KIND * len(claims)}"
    print_row([f"Groups claimed, of {NULLS_OF_A_KIND}", *claims, total])
