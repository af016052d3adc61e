"""What `bound`, `verify` and `--step theory` do. `options` loads nothing heavy."""
