"""Split a table's rows into series, by a minimal key that distinguishes the rows of one date."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eventrate.calendar import Calendar
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.word_lists import CODE

# Numeric columns join the key only if text columns distinguish less than this share of the rows.
# Otherwise a measurement would make a duplicated row look like another series.
MIN_TEXT_KEY_COVERAGE = 0.75
# A numeric column is a code if each value recurs at this share of the dates.
MIN_CODE_RECURRENCE = 0.6
MAX_RECURRENCE_DATES = 5  # the share is of at most this many dates
# With fewer dates than this per value, a column describes rows and not series.
MIN_DATES_PER_SERIES = 1.5
MIN_DATES_FOR_PER_ROW_TEST = 3  # with fewer, a series with one absent row looks the same
# Such a column leaves the key if it distinguishes at most one row in this many,
ROWS_PER_TOLERATED_DUPLICATE = 10
MIN_TOLERATED_DUPLICATES = 2  # or at most this many rows of a small table
# A column labels the series if it is constant within this share of them.
MIN_CONSTANT_SERIES_SHARE = 0.9


@dataclass(frozen=True)
class SeriesTable:
    """The rows of a count or exposure table, each assigned to a series.

    Args:
        rows: In file order, with the columns row_position, series, period_index, count, exposure,
            provisional_mark and group.
        labels: By series, the text of each column that is constant within a series.
        key_columns: The columns that distinguish the series.
        complete_periods: Indices of the periods in which a total proved that no row is absent.
    """

    rows: pd.DataFrame
    labels: pd.DataFrame
    key_columns: list[str]
    complete_periods: frozenset[int] = frozenset()

    @property
    def series_count(self) -> int:
        return len(self.labels)

    def with_rows(self, rows: pd.DataFrame) -> SeriesTable:
        """Return a table of `rows`, without the labels of series that no longer have a row."""
        return replace(self, rows=rows, labels=self.labels[self.labels.index.isin(rows.series)])

    @cached_property
    def label_codes(self) -> pd.DataFrame:
        """`labels` as integers in order of first appearance, ignoring case."""
        codes = {name: pd.factorize(texts.str.lower())[0] for name, texts in self.labels.items()}
        return pd.DataFrame(codes, self.labels.index)

    def list_labels(self, column: str) -> list[str]:
        """Return the distinct labels in `column`, in the order of their codes."""
        return self.labels[column].groupby(self.label_codes[column]).first().tolist()

    def get_row_codes(self, column: str) -> NDArray[np.int64]:
        """Return the code of each row's label in `column`."""
        return self.label_codes[column].reindex(self.rows.series).to_numpy()

    def is_function_of(self, dependent: str, determinant: str) -> bool:
        """Return whether the label in `determinant` fixes the label in `dependent`."""
        codes = self.label_codes
        pairs = codes[determinant] * len(codes) + codes[dependent]
        return pairs.nunique() == codes[determinant].nunique()

    def get_slice_ids(self, *columns: str) -> NDArray[np.int64]:
        """Return each row's slice: the rows of one period that differ only in `columns`."""
        independent_columns = [
            name
            for name in self.key_columns
            if not any(
                self.is_function_of(column, name) or self.is_function_of(name, column)
                for column in columns
            )
        ]
        period_offsets = (self.rows.period_index - self.rows.period_index.min()).to_numpy()
        if not independent_columns:
            return period_offsets
        series_codes = self.label_codes.groupby(independent_columns).ngroup()
        row_codes = series_codes.reindex(self.rows.series).to_numpy()
        return period_offsets * (row_codes.max() + 1) + row_codes

    @cached_property
    def panel(self) -> pd.DataFrame:
        """Sums by series and period, in that order. A count is NaN if any of its rows' is."""
        rows = self.rows.assign(is_missing=self.rows["count"].isna(), row_count=1)
        grouped = rows.groupby(["series", "period_index"])
        sums = grouped[["count", "exposure", "is_missing", "row_count"]].sum()
        sums["count"] = sums["count"].mask(sums.pop("is_missing") > 0)
        return pd.concat([grouped[["row_position", "group"]].first(), sums], axis=1).reset_index()


def _build_hash_sql(first_argument: str, column_indices: list[int]) -> str:
    arguments = [first_argument, *(f"lower(category{index})" for index in column_indices)]
    return f"hash({', '.join(arguments)})"


def _find_key(rows: ParsedRows, condition: str) -> list[int]:
    """Return the indices of category columns that, with the date, form a minimal key."""

    def count_distinct(column_indices: list[int], by_date: bool = True) -> int:
        hash_sql = _build_hash_sql("day" if by_date else "0", column_indices)
        result = rows.query(f"count(DISTINCT {hash_sql}) AS distinct_count", f"WHERE {condition}")
        return int(result.distinct_count[0])

    row_count = rows.count_rows(condition)
    date_count = count_distinct([])
    if date_count == row_count:
        return []
    is_numeric = list(rows.categories.values())
    has_code_name = [CODE.occurs_in(name) for name in rows.categories]
    cardinalities = [count_distinct([index], by_date=False) for index in range(len(is_numeric))]
    candidates = [index for index, cardinality in enumerate(cardinalities) if cardinality > 1]

    key = [index for index in candidates if not is_numeric[index]]
    if count_distinct(key) < MIN_TEXT_KEY_COVERAGE * row_count:
        min_recurrence = MIN_CODE_RECURRENCE * min(date_count, MAX_RECURRENCE_DATES)
        key += [
            index
            for index in candidates
            if is_numeric[index]
            and (
                has_code_name[index]
                or count_distinct([index]) >= min_recurrence * cardinalities[index]
            )
        ]

    # Backward elimination: remove each column that distinguishes no further rows.
    distinct_count = count_distinct(key)
    removal_order = sorted(
        key,
        key=lambda index: (-cardinalities[index], not has_code_name[index], not is_numeric[index]),
    )
    for index in removal_order:
        reduced_key = [other for other in key if other != index]
        if count_distinct(reduced_key) == distinct_count:
            key = reduced_key
    if date_count < MIN_DATES_FOR_PER_ROW_TEST:
        return sorted(key)

    # A column that differs on nearly every row, such as the publication date, hides duplicates.
    tolerance = max(MIN_TOLERATED_DUPLICATES, row_count / ROWS_PER_TOLERATED_DUPLICATE)
    for index in key:
        reduced_key = [other for other in key if other != index]
        is_per_row = count_distinct([index]) < MIN_DATES_PER_SERIES * cardinalities[index]
        if is_per_row and count_distinct(reduced_key) >= distinct_count - tolerance:
            return sorted(reduced_key)
    return sorted(key)


def _build_label_sql(index: int) -> str:
    text = f"coalesce(category{index}, '')"
    is_constant = f"min(lower({text})) = max(lower({text}))"
    return f", min({text}) AS label{index}, {is_constant} AS is_constant{index}"


def build_series_table(rows: ParsedRows, condition: str, frequency: Calendar | None) -> SeriesTable:
    """Assign rows to series.

    Args:
        rows: A count table or an exposure table.
        condition: SQL that selects the rows to use.
        frequency: The period that one row covers. None puts all rows in period 0.
    """
    key = _find_key(rows, condition)
    names = list(rows.categories)
    label_indices = [
        index
        for index, is_numeric in enumerate(rows.categories.values())
        if index in key or not is_numeric
    ]
    hash_sql = _build_hash_sql("0", key)
    label_sql = "".join(map(_build_label_sql, label_indices))
    rows.db.execute(
        f"""CREATE OR REPLACE TABLE series AS
        SELECT (row_number() OVER (ORDER BY min(row_position)) - 1)::INT AS series,
            {hash_sql} AS key_hash {label_sql}
        FROM {rows.sql} WHERE {condition} GROUP BY key_hash"""
    )
    series = rows.db.execute("FROM series ORDER BY series").df().set_index("series")
    labels = {
        names[index]: series[f"label{index}"]
        for index in label_indices
        if series[f"is_constant{index}"].mean() >= MIN_CONSTANT_SERIES_SHARE
    }
    frame = rows.query(
        """row_position, series, day::INT AS day, count, exposure, provisional_mark,
        hash(lower(group_name)) AS "group" """,
        f"JOIN series ON key_hash = {hash_sql} WHERE {condition} ORDER BY row_position",
    )
    days = frame.pop("day")
    frame["period_index"] = frequency.get_period_index(days) if frequency else 0
    return SeriesTable(frame, pd.DataFrame(labels, series.index), [names[index] for index in key])
