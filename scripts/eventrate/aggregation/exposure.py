"""Infer the kind of an exposure, and allocate a table of it to the periods."""

import numpy as np
import pandas as pd

from eventrate.aggregation.codes import AggregationCode
from eventrate.calendar import Calendar, DayArray
from eventrate.config import AggregationSettings
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.validation.exposure import get_exposure_column, is_population_name
from eventrate.ingest.word_lists import AMOUNT, OCCASIONS, POPULATION, WordList, split_words
from eventrate.series import FloatArray, IndexArray

# Words that can qualify "population" without turning it into an amount.
NEUTRAL_WORDS = WordList(
    "total resident mid year estimated? size count number of n at risk in \\d+"
)
MAX_POPULATION_CHANGE = 0.05  # a population seldom changes by a larger fraction between dates


def infer_is_population(
    rows: ParsedRows, frequency: Calendar | None, settings: AggregationSettings
) -> bool:
    """Return True if the exposure is multiplied by time, and False if it is summed over time.

    Raises:
        AmbiguousInputError: If `exposure.kind` is unset and the column does not determine it.
    """
    if settings.exposure.kind or not frequency:
        return settings.exposure.kind != "amount"
    column = get_exposure_column(rows, settings)
    # A year's population equals its person-years, so only the report's wording depends on it.
    if frequency.period == "year" or not column or AMOUNT.occurs_in(column):
        return is_population_name(column)
    totals = rows.query("day, sum(overall_exposure) AS total", "GROUP BY 1 ORDER BY 1").total
    totals = totals.dropna()
    is_volatile = len(totals) > 1 and totals.pct_change().abs().median() > MAX_POPULATION_CHANGE
    # population_tested can be as stable as a population, but is an amount.
    is_unqualified = all(
        NEUTRAL_WORDS.matches_all(word) or is_population_name(word)
        for word in split_words(column).split()
    )
    if is_population_name(column) and is_unqualified and not is_volatile:
        return True
    if OCCASIONS.occurs_in(column) and not POPULATION.occurs_in(column):
        return False
    period = frequency.period
    population = SuggestedSetting(
        "exposure.kind", "population", f"how many there were in each {period}"
    )
    amount = SuggestedSetting("exposure.kind", "amount", f"how much was added in each {period}")
    raise AmbiguousInputError(
        f"{rows.display_name}: {column!r} could be a population, which lasts, or an amount, "
        "which adds up.",
        [amount, population] if is_volatile else [population, amount],
        code=AggregationCode.AMBIGUOUS_EXPOSURE_KIND,
        column=column,
    )


def sum_into_matrix(
    row_indices: IndexArray, column_indices: IndexArray, values: FloatArray, shape: tuple[int, int]
) -> FloatArray:
    """Sum `values` by row and column. They are sorted first, so input order has no effect."""
    flat_indices = np.asarray(row_indices) * shape[1] + np.asarray(column_indices)
    order = np.lexsort((values, flat_indices))
    weights = np.asarray(values, dtype=float)[order]
    sums = np.bincount(flat_indices[order], weights, shape[0] * shape[1])
    return sums.astype(float).reshape(shape)


def allocate_exposure(
    table: pd.DataFrame,
    series_count: int,
    frequency: Calendar | None,
    edges: DayArray,
    calendar: Calendar,
    is_population: bool,
) -> FloatArray:
    """Return the exposure by series and period. It is NaN where a period lacks any of its rows.

    Args:
        table: The columns `series_index`, `day` and `exposure`.
        series_count: The number of rows in the result.
        frequency: The period that one row of `table` stands for. None if it has no dates.
        edges: The first day of each output period, and the day after the last.
        calendar: Defines the length of a year.
        is_population: Whether to multiply by years. Otherwise each amount is prorated by days.
    """
    if frequency is None:
        source_indices = np.zeros(len(table), dtype=np.int64)
        source_edges = edges[[0, -1]]
    else:
        source_indices = frequency.get_period_index(table.day)
        first, last = frequency.get_period_index([edges[0], edges[-1] - 1])
        source_edges = frequency.get_start_day(np.arange(first, last + 2))
        is_in_range = (source_indices >= first) & (source_indices <= last)
        table = table[is_in_range]
        source_indices = source_indices[is_in_range] - first
    shape = (series_count, len(source_edges) - 1)
    series_indices = table.series_index.to_numpy()
    exposure = sum_into_matrix(series_indices, source_indices, table.exposure.to_numpy(), shape)
    row_counts = sum_into_matrix(series_indices, source_indices, np.ones(len(table)), shape)
    exposure[row_counts == 0] = np.nan

    # Split time at every source and output edge, then sum the segments by output period.
    segment_edges = np.union1d(edges, np.clip(source_edges, edges[0], edges[-1]))
    segment_sources = np.searchsorted(source_edges, segment_edges[:-1], side="right") - 1
    if is_population:
        weights = calendar.compute_years_between(segment_edges[:-1], segment_edges[1:])
    else:
        weights = np.diff(segment_edges) / np.diff(source_edges)[segment_sources]
    first_segments = np.searchsorted(segment_edges, edges[:-1])
    return np.add.reduceat(exposure[:, segment_sources] * weights, first_segments, axis=1)
