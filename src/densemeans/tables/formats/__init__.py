"""Each kind of file, as blocks of cells."""
