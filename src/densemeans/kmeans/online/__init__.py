"""K-means on rows that come a batch at a time."""
