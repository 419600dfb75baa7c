"""Default fits on the token embeddings of two public models, which this downloads (1 GB)."""

from benchmarks import embedding_race
from benchmarks.token_tables import unit_tokens


def workload(n_rows, n_columns, k):
    return unit_tokens({384: "MiniLM", 768: "GPT-2"}[n_columns])[:n_rows].copy(), k


def run(data):
    embedding_race.run(workload)
