"""What the library raises and warns."""


class InputError(ValueError):
    """Bad data or options. The message says what was wrong, where, and what to do."""
