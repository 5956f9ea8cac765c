"""The routes to an answer. Each says why it is there, and each exact one is a kind of `Plan`."""
