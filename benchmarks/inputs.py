"""Write the simulated input files of the benchmarks."""

from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

REPOSITORY_ROOT = Path(__file__).parent.parent
YEARLY_TOTALS_PATH = REPOSITORY_ROOT / "config/data/shootings-2015-2024.csv"
DAYS_PER_DECADE = 3653
WEEKS_PER_YEAR = 52
# With id, date and state, these give 19 columns of about the width of the Washington Post's data.
FILLER_COLUMNS_SQL = """'point' AS threat, 'not' AS flee, 'gun' AS armed,
    'Some City ' || i % 977 AS city,
    'Some County ' || i % 300 AS county, round(30 + i % 9973 / 997, 6) AS latitude,
    round(-100 + i % 9967 / 997, 6) AS longitude, 'not_available' AS precision,
    'Record, no. ' || i AS note, i % 70 AS age, 'male' AS gender, 'W' AS race,
    'not_available' AS origin, true AS first_flag, false AS second_flag, i % 9999 AS agency"""


def _write_log_if_absent(path: Path, dates_query: str) -> Path:
    """Write one event for each row of `dates_query`, which selects an index `i` and a `date`."""
    if not path.exists():
        select = f"SELECT i AS id, date, 'S' || hash(i, 1) % 51 AS state, {FILLER_COLUMNS_SQL}"
        duckdb.sql(f"{select} FROM ({dates_query})").write_csv(str(path))
    return path


def write_decade_log(directory: Path) -> Path:
    """Write an event log with the totals in YEARLY_TOTALS_PATH, evenly spaced within each year."""
    dates_query = f"""
        SELECT row_number() OVER () AS i,
            make_date(period, 1, 1) + (event_index * 366 // count)::INT
            - (event_index * 366 // count = 365 AND period % 4 != 0)::INT AS date
        FROM (SELECT *, unnest(range(count)) AS event_index FROM '{YEARLY_TOTALS_PATH}')"""
    return _write_log_if_absent(directory / "decade.csv", dates_query)


def write_event_log(directory: Path, row_count: int, day_count: int = DAYS_PER_DECADE) -> Path:
    """Write `row_count` events, uniform over the `day_count` days that end on 2024-12-31."""
    dates_query = f"""
        SELECT i, DATE '2024-12-31' - (hash(i) % {day_count})::INT AS date
        FROM range({row_count}) indices(i)"""
    return _write_log_if_absent(directory / f"log-{row_count}-{day_count}.csv", dates_query)


def write_weekly_groups(directory: Path, group_count: int, year_count: int) -> Path:
    """Write weekly Poisson counts with a common season, and an intercept and slope per group."""
    rng = np.random.default_rng(group_count)
    weeks = pd.date_range("2016-01-04", periods=WEEKS_PER_YEAR * year_count, freq="7D")
    years = np.arange(len(weeks)) / WEEKS_PER_YEAR
    intercept = rng.normal(1.5, 1, (group_count, 1))
    slope = rng.normal(0, 0.05, (group_count, 1))
    log_mean = intercept + slope * years + 0.3 * np.sin(2 * np.pi * years)
    count = rng.poisson(np.exp(log_mean))
    names = [f"area {index}" for index in range(group_count)]
    row_index = pd.MultiIndex.from_product([names, weeks], names=["area", "date"])
    path = directory / f"weekly-{group_count}.csv"
    pd.DataFrame({"n": count.ravel()}, row_index).to_csv(path)
    return path


def write_group_table(directory: Path, group_count: int) -> Path:
    """Write one Gamma-Poisson count and one log-normal exposure for each group."""
    rng = np.random.default_rng(group_count)
    exposure = rng.lognormal(0, 1, group_count).round(3) + 0.001
    rate = rng.gamma(4, 5 / 4, group_count)
    count = rng.poisson(rate * exposure)
    names = [f"g{index}" for index in range(group_count)]
    path = directory / f"groups-{group_count}.csv"
    pd.DataFrame({"group": names, "count": count, "exposure": exposure}).to_csv(path, index=False)
    return path
