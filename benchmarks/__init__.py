"""Side-by-side measurements: ``python -m benchmarks [SUITE ...] --data DIR``."""
