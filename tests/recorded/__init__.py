"""Seeded rows, the doors by which they reach a model, and the answers that were recorded."""
