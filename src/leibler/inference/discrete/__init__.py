"""Variable elimination on a join tree."""
