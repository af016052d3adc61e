"""What `predict` and `inspect` do with a saved model."""
