"""The ``densemeans`` command: one file per subcommand."""
