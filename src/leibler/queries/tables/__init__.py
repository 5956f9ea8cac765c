"""Answers for every row of a table."""
