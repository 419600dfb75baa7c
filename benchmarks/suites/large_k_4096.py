"""The table of `large_k_1000` at k = 4,096."""

from benchmarks import large_k_race


def run(data):
    large_k_race.run([("MiniLM", 4096)])
