"""Sufficient statistics, which add up over the partitions of a dataset."""

from leibler.data.statistics.sufficient import Statistics

__all__ = ["Statistics"]
