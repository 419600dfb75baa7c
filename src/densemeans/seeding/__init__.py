"""Where k-means starts: one file per method, and one table from name to method."""
