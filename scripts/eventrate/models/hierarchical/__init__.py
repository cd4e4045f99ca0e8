"""Partial pooling, trends and controlled comparisons across groups."""
