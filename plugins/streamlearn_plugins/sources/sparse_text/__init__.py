"""libsvm and Vowpal Wabbit text."""

__all__: list[str] = []
