"""Learning from rows with missing cells."""
