"""Shapes and pairs: choosing them at checkpoints, and reading them out."""
