"""Sufficient statistics, which add up over the partitions of a table."""
