"""The table of `large_k_1000` at k = 16,384, without the two peers that take minutes there."""

from benchmarks import large_k_race


def run(data):
    large_k_race.run([("MiniLM", 16_384)], without=["faiss", "RaBitQKMeans"])
