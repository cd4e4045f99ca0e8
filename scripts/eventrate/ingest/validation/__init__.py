"""Checks that the rows of a table may be summed, and detection of unknown or provisional counts."""
