"""What a source knows of the law of its rows."""


class Law:
    """What a source knows of the law of its rows."""
