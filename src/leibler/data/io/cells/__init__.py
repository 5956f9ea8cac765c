"""What the text in a file's cells means."""
