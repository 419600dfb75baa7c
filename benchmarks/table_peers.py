"""What a user of pandas and scikit-learn would write for the commands' jobs.

As a script: JOB K OUTPUT MODEL TABLE...
"""

import pickle
import sys
from pathlib import Path

import pandas as pd
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

# The rows on which densemeans draws its map, and more than it takes for its silhouette.
SAMPLE = 4000


def read(paths):
    if paths[0].endswith(".xlsx"):
        return pd.read_excel(paths[0], engine="calamine")
    reader = pd.read_parquet if paths[0].endswith(".parquet") else pd.read_csv
    return pd.concat(map(reader, paths), ignore_index=True)


def preparer(table):
    """The script is told which columns are categories; densemeans has to find out."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    return make_column_transformer(
        (numbers, list(table.select_dtypes("number"))),
        (OneHotEncoder(sparse_output=False), [name for name in ("plan", "town") if name in table]),
    )


def describe(model, table):
    """The figures of a report, without its drawings: profiles, a silhouette and a map."""
    from sklearn.decomposition import PCA
    from sklearn.metrics import silhouette_score

    rows, labels = model[0].transform(table), model[-1].labels_
    groups = table.select_dtypes("number").groupby(labels)
    means, _ = groups.mean(), groups.quantile([0.05, 0.25, 0.5, 0.75, 0.95])
    silhouette = silhouette_score(rows, labels, sample_size=SAMPLE, random_state=0)
    PCA(min(2, rows.shape[1])).fit_transform(rows[:SAMPLE])
    return f"{silhouette}{means.iloc[:60, :25].to_html()}"


def main(job, k, output, saved, *paths):
    table = read(paths)
    if job == "compare":
        rows = preparer(table).fit_transform(table)
        for init in "k-means++", "random":
            print(
                [KMeans(int(k), init=init, n_init=1, tol=0).fit(rows).inertia_ for _ in range(10)]
            )
    elif job == "predict":
        model = pickle.loads(Path(saved).read_bytes())
        table.assign(cluster=model.predict(table)).to_csv(output, index=False)
    else:
        model = make_pipeline(preparer(table), KMeans(int(k), random_state=0)).fit(table)
        if job == "fit --report":
            Path(output).write_text(describe(model, table), encoding="utf-8")
        else:
            table.assign(cluster=model[-1].labels_).to_csv(output, index=False)
            Path(saved).write_bytes(pickle.dumps(model))


def our_read(paths, k):
    from densemeans import read_table

    return lambda: len(read_table(paths))


def their_read(paths, k):
    return lambda: len(read(paths))


def our_preparation(paths, k):
    from densemeans import TablePreparer, read_table

    table = read_table(paths)
    return lambda: TablePreparer().fit_transform(table).shape


def their_preparation(paths, k):
    table = read(paths)
    return lambda: preparer(table).fit_transform(table).shape


def our_report(paths, k):
    import densemeans

    table = densemeans.read_table(paths)
    model = make_pipeline(densemeans.TablePreparer(), densemeans.KMeans(k)).fit(table)
    return lambda: len(densemeans.report(model, table).html)


def their_report(paths, k):
    table = read(paths)
    model = make_pipeline(preparer(table), KMeans(k, init="random", n_init=1, max_iter=5)).fit(
        table
    )
    return lambda: len(describe(model, table))


if __name__ == "__main__":
    main(*sys.argv[1:])
