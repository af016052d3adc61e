"""Learns from shards of the data on several workers, and merges their models."""

from streamlearn.sharding.gathering import Gathered, learn_from_shards
from streamlearn.sharding.planning import Job, Shard, plan_job

__all__ = ["Gathered", "Job", "Shard", "learn_from_shards", "plan_job"]
