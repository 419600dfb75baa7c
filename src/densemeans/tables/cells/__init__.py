"""What every stage shares: blocks of cells, and how people spell numbers, units and words."""
