"""Python's side of the series stage: which series a row is of, and the stage's checkpoints."""
