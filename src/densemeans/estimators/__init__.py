"""The scikit-learn classes: each checks its input, calls a function and names the results."""
