"""``python -m densemeans`` is the ``densemeans`` command."""

from densemeans.cli.main import main

if __name__ == "__main__":
    main()
