"""Parquet."""

__all__: list[str] = []
