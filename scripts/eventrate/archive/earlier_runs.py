"""Read what the previous run, and the runs before it, published about their periods."""

from collections.abc import Iterator

import pandas as pd

from eventrate.archive.archive import Archive
from eventrate.archive.run import Run
from eventrate.csv_tables import from_csv

# Bounds the time spent on a long archive. It only has to span a series of one-off runs.
MAX_EARLIER_RUNS = 50


def read_table(run: Run, table_name: str) -> pd.DataFrame | None:
    """Return a published table of `run`, or None if it is absent or damaged."""
    content = run.read_original(f"tables/{table_name}.csv")
    return from_csv(content) if content else None


def get_last_used_period(run: Run) -> str:
    """Return the label of the last used period of `run`, or "". Labels sort chronologically."""
    return run.summary["data"]["last_used"] or ""


def iterate_earlier_runs(previous: Run, frequency: str | None) -> Iterator[Run]:
    """Yield `previous` and then the other recent, readable runs of its archive, newest first.

    Args:
        previous: The last readable run.
        frequency: Runs with another period length are left out.
    """
    runs = Archive(previous.directory.parent.parent).runs[-MAX_EARLIER_RUNS:]
    for run in [previous, *(run for run in reversed(runs) if run.name != previous.name)]:
        if run.summary and run.summary["data"]["period"] == frequency:
            yield run


def find_last_used_period(previous: Run, frequency: str | None) -> str:
    """Return the latest period that any of `iterate_earlier_runs` used, or ""."""
    return max(map(get_last_used_period, iterate_earlier_runs(previous, frequency)), default="")
