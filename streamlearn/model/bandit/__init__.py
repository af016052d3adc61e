"""Contextual bandits: a head that chooses among actions, and learns from their rewards."""
