"""How well clusters of text agree with known classes, by TF-IDF and by a sentence model.

Run it as ``python benchmarks/text.py``, with ``DENSEMEANS_DATA`` set and the ``text`` extra.
"""

import os
from pathlib import Path

import pandas as pd
from sklearn.metrics import adjusted_rand_score

from densemeans import AutoCluster, KMeans, TablePreparer

if __name__ == "__main__":
    print("set, model, ARI with k given, ARI of auto, its k")
    for name in "clinc150", "banking77", "agnews":
        table = pd.read_parquet(Path(os.environ["DENSEMEANS_DATA"], "text", f"{name}.parquet"))
        for embed in None, "all-MiniLM-L6-v2":
            rows = TablePreparer(text=["text"], embed=embed).fit_transform(table)
            given = KMeans(table["class"].nunique(), metric="cosine").fit(rows)
            auto = AutoCluster(metric="cosine").fit(rows)
            scores = (
                f"{adjusted_rand_score(table['class'], m.labels_):.3f}" for m in (given, auto)
            )
            print(name, embed or "TF-IDF", *scores, auto.n_clusters_, sep=", ", flush=True)
