"""Kafka."""

__all__: list[str] = []
