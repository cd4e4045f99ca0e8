"""Parse a table of text fields into typed rows, recording why each other row is excluded."""
