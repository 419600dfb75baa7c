"""Labelling rows as they arrive, with checkpoints."""
