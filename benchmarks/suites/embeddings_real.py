"""Default fits on the token embeddings of two public models, which this downloads (1 GB)."""

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

from benchmarks import embedding_race

# By number of columns: the model, and the name of its table.
TABLES = {
    384: (
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "embeddings.word_embeddings.weight",
    ),
    768: ("openai-community/gpt2", "wte.weight"),
}


def workload(n_rows, n_columns, k):
    model, name = TABLES[n_columns]
    with safe_open(hf_hub_download(model, "model.safetensors"), "np") as weights:
        X = weights.get_tensor(name)[:n_rows]
    return X / np.linalg.norm(X, axis=1, keepdims=True), k


def run(data):
    embedding_race.run(workload)
