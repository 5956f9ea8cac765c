"""Tests of conditional independence. `registry` lists them, and `custom` takes a user's own."""
