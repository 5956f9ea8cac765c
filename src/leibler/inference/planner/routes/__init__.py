"""The routes to an exact answer. Each is a kind of `Plan`, and says why it is there."""
