"""Choosing the route to an exact answer."""
