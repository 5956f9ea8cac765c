"""Local models in which the parents add up: logistic, ordinal and additive."""
