"""Read a file or a DataFrame, and turn it into validated rows that can be counted."""
