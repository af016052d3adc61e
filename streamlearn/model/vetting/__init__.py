"""Checks an input against a model: missing columns, unusable rows and unseen values."""
