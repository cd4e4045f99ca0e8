"""Check that the period which a row covers can be aggregated into the periods of the analysis."""

import numpy as np

from eventrate.calendar import Calendar
from eventrate.config import AggregationSettings
from eventrate.errors import ConfigError
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.validation.codes import ValidationCode
from eventrate.ingest.word_lists import WordList

ROLLING_WINDOW_WORDS = WordList(
    "rolling moving gleitend~ (12|twelve)_?months? (7|14|28|30|seven)_?days? 7_?tage~ "
    "years?_(end~|to)(?!_date)"
)
QUARTER_START_MONTHS = (1, 4, 7, 10)
MIN_EQUAL_STEPS = 3  # fewer equal steps between dates may be chance


def validate_frequency(
    rows: ParsedRows, frequency: Calendar, calendar: Calendar, settings: AggregationSettings
) -> None:
    """Raise an error unless each row lies within one period of the analysis.

    Args:
        rows: An event log or a count table.
        frequency: The period that one row covers, according to its date.
        calendar: The periods of the analysis.
        settings: `cumulative` and `absent_rows` resolve ambiguous cases.
    """
    splits_weeks = frequency.period == "week" and calendar.period != "week"
    if frequency.per_year < calendar.per_year or splits_weeks:
        raise AmbiguousInputError(
            f"period: {rows.display_name} is by {frequency.period}, "
            f"which cannot be counted by {calendar.period}.",
            [SuggestedSetting("period", frequency.period, "its own")],
            code=ValidationCode.PERIOD_INCOMPATIBLE,
            is_likely=True,
        )
    if frequency.period == "year" and frequency != calendar:
        raise ConfigError(
            f"year_start: the years in {rows.display_name} do not start in month "
            f"{calendar.year_start}.",
            ValidationCode.YEAR_START_MISMATCH,
        )
    if frequency.period == "quarter" and calendar.year_start not in QUARTER_START_MONTHS:
        raise ConfigError(
            f"year_start: {rows.display_name} is by quarter, so it must be 1, 4, 7 or 10, "
            f"not {calendar.year_start}.",
            ValidationCode.YEAR_START_MISMATCH,
        )
    if rows.is_log or frequency.period == "year":
        return
    if settings.cumulative is None:
        _validate_not_rolling(rows, frequency, settings)
    if not settings.absent_rows:
        _validate_no_regular_skips(rows, frequency)


def _validate_not_rolling(
    rows: ParsedRows, frequency: Calendar, settings: AggregationSettings
) -> None:
    columns = [*(settings.columns.date or []), settings.columns.count or ""]
    for column in filter(ROLLING_WINDOW_WORDS.occurs_in, columns):
        # Windows of 7 days overlap only in a daily table.
        if frequency.period == "day" or "7" not in column:
            raise AmbiguousInputError(
                f"{rows.display_name}: {column!r} is named as if each row covered more than its "
                f"own {frequency.period}. Rows that overlap cannot be counted.",
                [SuggestedSetting("cumulative", False, "only if they do not")],
                code=ValidationCode.ROLLING_WINDOW,
                column=column,
            )


def _validate_no_regular_skips(rows: ParsedRows, frequency: Calendar) -> None:
    periods = np.unique(frequency.get_period_index(rows.days))
    steps = np.diff(periods)
    if len(steps) >= MIN_EQUAL_STEPS and steps.min() == steps.max() > 1:
        raise AmbiguousInputError(
            f"{rows.display_name} has a row every {steps[0]} {frequency.period}s. If each covers "
            "all that time, date it by a period that holds it, such as its year.",
            [
                SuggestedSetting(
                    "absent_rows", "missing", f"only if each covers one {frequency.period}"
                ),
                SuggestedSetting(
                    "absent_rows", "zero", "to count each row whole, in the period of its date"
                ),
            ],
            code=ValidationCode.REGULARLY_SKIPPED_PERIODS,
        )
