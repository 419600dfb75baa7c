"""The token embeddings of public models, which are downloaded on first use."""

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

# The model, and the name of its table.
TABLES = {
    "MiniLM": (
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "embeddings.word_embeddings.weight",
    ),
    "GPT-2": ("openai-community/gpt2", "wte.weight"),
    "mBERT": (
        "google-bert/bert-base-multilingual-cased",
        "bert.embeddings.word_embeddings.weight",
    ),
}


def unit_tokens(table):
    """A table's rows at unit length, in the order of its vocabulary."""
    model, name = TABLES[table]
    with safe_open(hf_hub_download(model, "model.safetensors"), "np") as weights:
        X = weights.get_tensor(name)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def shuffled_tokens(table):
    """The same rows in a fixed random order."""
    return np.random.default_rng(0).permutation(unit_tokens(table))
