"""Typing a frame's columns, and matching them to nodes."""
