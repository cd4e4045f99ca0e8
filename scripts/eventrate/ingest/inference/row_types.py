"""Infer whether a dated row is one event or holds a count, and which column is the count."""

import numpy as np
import pandas as pd

from eventrate.calendar import Calendar, to_date
from eventrate.ingest.inference.column_types import ColumnTypes
from eventrate.ingest.inference.dates import DateCandidate, choose_period
from eventrate.ingest.inference.draft import Draft, PendingChoice
from eventrate.ingest.issues import SuggestedSetting
from eventrate.ingest.validation.count_tables import MIN_DAILY_COVERAGE
from eventrate.ingest.validation.cumulative_counts import CumulativeEvidence, detect_cumulative
from eventrate.ingest.word_lists import COUNT, CUMULATIVE, TOTAL, WordList, split_words

CDC_WEEK_WORDS = WordList("mmwr~ epi epiweek cdc ili~")
WEEK_START_WORDS = WordList("start~ begin~ commenc~ week_of from")

MAX_COUNT_SUGGESTIONS = 40  # keeps the config readable
SPAN_QUANTILES = (0.05, 0.95)  # exclude outlying dates from the span
# In a count table, series and date identify this share of the rows,
MIN_UNIQUE_ROW_SHARE = 0.95
MIN_PANEL_DENSITY = 0.3  # and this share of their combinations have a row.
SERIES_STRIDE = 1e6  # exceeds any span of day numbers, so series and day pack into one number
# A label with more distinct values than this, and than this share of the rows, identifies events.
MAX_SMALL_CARDINALITY = 5
MAX_CATEGORY_UNIQUE_SHARE = 0.9
MIN_CONSECUTIVE_DATES = 3  # fewer dates may be consecutive by chance
MAX_SPAN_PER_DATE = 1.1  # in periods, for dates that are nearly consecutive
MAX_NARROW_TABLE_COLUMNS = 3  # besides the date; a log seldom has so few
# A column is the total of the other counts if there are this many, counting itself.
MIN_COLUMNS_WITH_TOTAL = 4
MIN_COLUMNS_WITH_NAMED_TOTAL = 3


def _assign_series(
    sample: pd.DataFrame, dates: DateCandidate, categories: list[str]
) -> pd.Series | None:
    """Return each row's series, or None unless the rows form a panel of series by dates."""
    date_count = len(dates.distinct_days)
    span_days = np.ptp(np.quantile(dates.distinct_days, SPAN_QUANTILES)) + 1
    if dates.frequency == "day" and date_count < MIN_DAILY_COVERAGE * span_days:
        return None
    category_codes = [pd.factorize(sample[name])[0] for name in categories]

    def count_keys(series: pd.Series) -> int:
        return (series * SERIES_STRIDE + dates.row_days).nunique()

    # Forward selection: split the series by the category that distinguishes the most rows.
    series = pd.Series(0, sample.index)
    while (key_count := count_keys(series)) < MIN_UNIQUE_ROW_SHARE * len(sample):
        splits = [series * len(sample) + codes for codes in category_codes]
        dense_splits = [
            split
            for split in splits
            if count_keys(split) >= MIN_PANEL_DENSITY * split.nunique() * date_count
            and count_keys(split) > key_count
        ]
        if not dense_splits:
            return None
        series_codes, _ = pd.factorize(max(dense_splits, key=count_keys))
        series = pd.Series(series_codes, sample.index)
    return series


def _find_cumulative_columns(
    counts: dict[str, pd.Series], series: pd.Series, dates: DateCandidate
) -> list[str]:
    frequency = Calendar(dates.frequency)
    periods = frequency.get_period_index(dates.row_days)
    keys = pd.DataFrame({"series": series, "period_index": periods})
    cumulative_columns = []
    for name, values in counts.items():
        panel = keys.assign(count=values).sort_values(["series", "period_index"])
        if detect_cumulative(panel, frequency, name) is CumulativeEvidence.LIKELY:
            cumulative_columns.append(name)
    return cumulative_columns


def _drop_redundant_cumulative(
    counts: dict[str, pd.Series], cumulative_columns: list[str]
) -> dict[str, pd.Series]:
    """Drop each cumulative column whose name contains that of a column of counts per period."""
    incremental = [
        name for name in counts if name not in cumulative_columns and not CUMULATIVE.occurs_in(name)
    ]

    def is_redundant(name: str) -> bool:
        has_counterpart = any(split_words(other) in split_words(name) for other in incremental)
        return name not in incremental and has_counterpart and counts[name].max() > 0

    return {name: values for name, values in counts.items() if not is_redundant(name)}


def _find_total_columns(counts: dict[str, pd.Series]) -> list[str]:
    row_sums = sum(values.fillna(0) for values in counts.values())
    totals = []
    for name, values in counts.items():
        has_total_name = TOTAL.occurs_in(name)
        min_columns = MIN_COLUMNS_WITH_NAMED_TOTAL if has_total_name else MIN_COLUMNS_WITH_TOTAL
        if len(counts) >= min_columns and np.allclose(2 * values.fillna(0), row_sums):
            totals.append(name)
    return totals


def choose_count_column(
    draft: Draft, types: ColumnTypes, cumulative_columns: list[str], may_be_log: bool
) -> None:
    """Set columns.count in `draft`, or add a choice if more than one setting is plausible.

    Args:
        draft: Updated in place.
        types: The sample's columns.
        cumulative_columns: Those of `types.counts` that are cumulative.
        may_be_log: Whether a row could also be one event.
    """
    counts = _drop_redundant_cumulative(types.counts, cumulative_columns)
    totals = _find_total_columns(counts)
    names = sorted(
        counts,
        key=lambda name: (
            name not in totals,
            not COUNT.occurs_in(name),
            "total" not in split_words(name),
            (counts[name] % 1 > 0).any(),
        ),
    )
    cumulative_columns = [name for name in cumulative_columns if name in counts]
    if cumulative_columns:
        value = True if len(names) == 1 and not may_be_log else cumulative_columns
        meaning = "running totals, from which each count is taken"
        draft.apply_suggestion(SuggestedSetting("cumulative", value, meaning))
    if (len(names) == 1 or totals) and not may_be_log:
        draft.settings["columns.count"] = names[0]
        return
    suggestions = [
        SuggestedSetting(
            "columns.count", name, "a running total" if name in cumulative_columns else ""
        )
        for name in (names or types.exposures)[:MAX_COUNT_SUGGESTIONS]
    ]
    message = "More than one column could be the count."
    if may_be_log or not names:
        message = "A row could be one event, or hold a count."
        suggestions.append(SuggestedSetting("count_rows", True, "each row is one event"))
    draft.choices.append(PendingChoice(message, suggestions, "columns.count"))


def _resembles_log(sample: pd.DataFrame, dates: DateCandidate, types: ColumnTypes) -> bool:
    """Return whether rows have their own identifiers, and their dates are not consecutive."""
    max_cardinality = max(MAX_CATEGORY_UNIQUE_SHARE * len(sample), MAX_SMALL_CARDINALITY)
    has_unique_labels = any(sample[name].nunique() > max_cardinality for name in types.categories)
    periods = Calendar(dates.frequency).get_period_index(dates.distinct_days)
    is_consecutive = len(periods) >= MIN_CONSECUTIVE_DATES and np.ptp(
        periods
    ) < MAX_SPAN_PER_DATE * len(periods)
    return bool(has_unique_labels or types.ids) and not is_consecutive


def _has_sunday_weeks(sample: pd.DataFrame, dates: DateCandidate) -> bool:
    if dates.precision != "day":
        return any(map(CDC_WEEK_WORDS.occurs_in, [*dates.columns, *sample.columns]))
    weekday = to_date(dates.distinct_days[-1]).strftime("%a")
    return weekday == ("Sun" if WEEK_START_WORDS.occurs_in(dates.columns[0]) else "Sat")


def infer_row_type(
    draft: Draft, sample: pd.DataFrame, dates: DateCandidate, types: ColumnTypes
) -> bool:
    """Set the count column and the period in `draft`, and return whether rows may hold counts.

    Args:
        draft: Updated in place.
        sample: The dated rows, without the date columns.
        dates: Their dates.
        types: Their columns.
    """
    series = _assign_series(sample, dates, types.categories)
    is_daily = dates.frequency == "day"
    has_numbers = types.counts or types.exposures or (types.derived and not is_daily)
    has_table_shape = not types.ids and (
        not is_daily or len(sample.columns) <= MAX_NARROW_TABLE_COLUMNS
    )
    if series is not None and has_numbers and not _resembles_log(sample, dates, types):
        cumulative_columns = _find_cumulative_columns(types.counts, series, dates)
        choose_count_column(draft, types, cumulative_columns, may_be_log=False)
    elif types.counts and (has_table_shape or any(map(COUNT.occurs_in, types.counts))):
        choose_count_column(draft, types, [], may_be_log=True)
    else:
        draft.settings["period"] = choose_period(dates.distinct_days, dates.precision)
        return False
    period = choose_period(dates.distinct_days, "day") if is_daily else dates.frequency
    draft.settings["period"] = period
    if dates.frequency == "week" and _has_sunday_weeks(sample, dates):
        draft.apply_suggestion(SuggestedSetting("week_start", "sunday", "as the CDC's weeks do"))
    return True
