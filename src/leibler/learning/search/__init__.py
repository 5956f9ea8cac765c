"""Searching for a graph."""
