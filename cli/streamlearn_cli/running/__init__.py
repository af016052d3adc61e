"""One pass over the data: what `run` and `compare` do."""
