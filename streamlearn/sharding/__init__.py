"""Learns from shards of the data on several workers, and merges their models."""

from streamlearn.sharding.running import train_shards

__all__ = ["train_shards"]
