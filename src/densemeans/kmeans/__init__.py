"""Lloyd's loop, its bounds, and the search that improves on it."""
