"""Drawing rows from a network."""
