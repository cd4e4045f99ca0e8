"""Aggregate parsed rows into counts by period and group, with each period's exposure and status."""
