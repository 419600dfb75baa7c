"""Fuzzy c-means and its family: one loop, and a small piece for each rule."""
