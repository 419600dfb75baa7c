"""Lloyd's loop on the widest shape, apart because the peers need minutes for it."""

from benchmarks.lloyd_race import race


def run(data):
    race([(50_000, 768, 1000)])
