"""What each column holds, and what part it plays."""
