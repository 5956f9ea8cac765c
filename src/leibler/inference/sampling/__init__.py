"""Drawing rows from a network, and integrating over what has no closed form."""
