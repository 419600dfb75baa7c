"""Reading, typing, preparing and writing tables."""
