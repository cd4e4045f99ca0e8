"""Why a row of a source is not counted."""

from enum import StrEnum

from eventrate.errors import MAX_COUNT


class ExclusionReason(StrEnum):
    """Each value is the `outcome` that rows.csv publishes, so stored runs can be parsed with it."""

    EMPTY_ROW = "An empty row, a note or a scratch row with no date"
    TOTALS_ROW = "A totals row"
    REPEATED_HEADER = "A repeated header"
    MALFORMED_ROW = "Does not fit the header"
    INVALID_ENCODING = "Text that is not UTF-8"
    INVALID_DATE = "An unreadable date"
    ROUNDED_ID = "A rounded id"
    FILTER_VALUE_NOT_NUMERIC = "A filtered value that is not a number"
    COUNT_NOT_NUMERIC = "The count is not a number"
    COUNT_NOT_INTEGER = "The count is not a whole number"
    COUNT_TOO_LARGE = f"The count is past the limit of {MAX_COUNT:,}"
    COUNT_NEGATIVE = "The count is negative"
    COUNT_MISSING = "A blank or hidden count"
    GROUP_COUNT_MISSING = "Its group has a hidden count"
    GROUP_COUNT_INCOMPLETE = "Its group's count is not whole in that period"
    EXPOSURE_NOT_NUMERIC = "The exposure is not a number"
    EXPOSURE_NEGATIVE = "The exposure is negative"
    NO_EXPOSURE = "Events with no exposure"
    DUPLICATE_ROW = "A copy of another row"
    DUPLICATE_ID = "Another row of an event already counted"
    FILTERED = "Does not match the filter"
    BEFORE_WINDOW = "Before the window"
    AFTER_WINDOW = "After the window"
    OUTLIER_DATE = "A stray date, far from the rest"
    DATED_AFTER_AS_OF = "Dated after the copy was taken"
    REPORTED_AFTER_AS_OF = "Reported after the copy was taken"
