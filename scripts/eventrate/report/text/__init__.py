"""The sentences of the report, and the formatting of its values."""
