"""Count a CSV file's rows by date and state with one library.

Prints a checksum: the number of nonzero counts, and the sum of their squares.
"""

import sys

library, path = sys.argv[1:]
if library == "pandas":
    import pandas as pd

    table = pd.read_csv(path, usecols=["date", "state"], parse_dates=["date"])
    counts = table.value_counts().to_numpy()
elif library == "duckdb":
    import duckdb

    relation = duckdb.read_csv(path).aggregate("count(*) AS row_count", "date, state")
    counts = relation.fetchnumpy()["row_count"]
else:
    import polars as pl

    aggregated = pl.scan_csv(path).group_by("date", "state").len().collect(engine="streaming")
    counts = aggregated["len"].cast(pl.Int64).to_numpy()
print(len(counts), (counts**2).sum())
