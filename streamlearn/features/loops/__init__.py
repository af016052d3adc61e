"""The compiled loops that turn names into feature numbers."""
