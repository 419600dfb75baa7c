"""One-pass clustering of mixed rows: DBIK-means and IK-means."""
