"""From files to results: what the commands do, callable from Python."""
