"""The papers' experiments: ``python -m experiments [NAME ...] --data DIR --out DIR``."""
