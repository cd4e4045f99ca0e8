"""Why the count or exposure for a span of days is unknown or provisional."""

from enum import StrEnum


class SpanReason(StrEnum):
    """Each value is the `reason` that the period table publishes."""

    NO_ROW = "The table has no row"
    SERIES_ROW_ABSENT = "A part of the table has no row"
    EXPOSURE_ROW_ABSENT = "A part of the exposure table has no row"
    COUNT_MISSING = "A count is blank or hidden"
    INCREMENT_UNKNOWN = "The running total does not show what was added in it"
    MARKED_PROVISIONAL = "The table marks it as provisional, or adds a remark"
    LOW_TRAILING_COUNT = "It is far below the rows before it, and nothing shows that it is finished"
