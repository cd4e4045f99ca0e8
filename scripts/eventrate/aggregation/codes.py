"""The codes of the errors and notices that aggregation raises."""

from enum import StrEnum, auto


class AggregationCode(StrEnum):
    # Errors
    AMBIGUOUS_DATE_ORDER = auto()
    AMBIGUOUS_EXPOSURE_KIND = auto()
    ALL_COUNTS_BLANK = auto()
    NO_REPORTS_BY_AS_OF = auto()
    NO_ROWS_IN_WINDOW = auto()
    NO_USABLE_PERIOD = auto()
    GROUPS_IDENTIFY_INDIVIDUALS = auto()
    EXPOSURE_NOT_BY_GROUP = auto()
    EVENTS_WITHOUT_EXPOSURE = auto()
    # Errors or notices, depending on their extent and on `ids_restart`
    PLACEHOLDER_IDS = auto()
    REUSED_IDS = auto()
    # Notices
    EVENTS_IN_SEVERAL_GROUPS = auto()
    ROWS_WITHOUT_COUNT = auto()
    INVALID_ROWS = auto()
    SERIES_PARTLY_OMITTED = auto()
    GAPS_COUNTED_AS_ZEROS = auto()
    PERIODS_NOT_USED = auto()
    UNUSABLE_REPORT_DATES = auto()
    TIMEZONE_ASSUMED_UTC = auto()
