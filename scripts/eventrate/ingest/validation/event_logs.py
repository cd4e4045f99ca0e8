"""Check that a source read as an event log is not a table of counts."""

import numpy as np

from eventrate.calendar import Calendar, infer_frequency
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.validation.codes import ValidationCode
from eventrate.ingest.word_lists import COUNT

# Random events seldom give equal numbers of rows at this many dates,
MIN_TABLE_DATES = 5
MIN_TABLE_COVERAGE = 0.7  # in this share of the periods,
MIN_MODAL_SHARE = 0.9  # with the most common number of rows at this share of the dates.
MAX_SUGGESTED_COLUMNS = 6  # keeps the message short


def validate_event_log(rows: ParsedRows, frequency: Calendar) -> None:
    """Raise an AmbiguousInputError if a column could be a count and rows are evenly spread.

    Args:
        rows: The rows of the log.
        frequency: The precision of its dates.
    """
    columns = rows.parsed_tables[0].candidate_count_columns
    if frequency.period == "day":
        columns = [name for name in columns if COUNT.occurs_in(name)]
    if not columns:
        return
    by_date = rows.query("day, sum(row_count)::BIGINT AS row_count", "GROUP BY 1 ORDER BY 1")
    days = by_date.day.to_numpy(np.int64)
    if frequency.period == "day":
        frequency = frequency.with_frequency(infer_frequency(days))
    period_count = np.ptp(frequency.get_period_index(days)) + 1
    is_dense = len(days) >= max(MIN_TABLE_DATES, MIN_TABLE_COVERAGE * period_count)
    if is_dense and by_date.row_count.value_counts().max() >= MIN_MODAL_SHARE * len(days):
        columns = sorted(columns, key=lambda name: not COUNT.occurs_in(name))
        suggestions = [
            SuggestedSetting("columns.count", name, "to add it up")
            for name in columns[:MAX_SUGGESTED_COLUMNS]
        ]
        raise AmbiguousInputError(
            f"{rows.display_name} has the same number of rows at each date, "
            "as a table of counts does.",
            [*suggestions, SuggestedSetting("count_rows", True, "each row is one event")],
            code=ValidationCode.LOG_RESEMBLES_TABLE,
        )
