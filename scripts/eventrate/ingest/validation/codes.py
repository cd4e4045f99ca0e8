"""Codes of the errors and notices that validation produces."""

from enum import StrEnum, auto


class ValidationCode(StrEnum):
    """The `code` of an error or a ValidationIssue from this package or from ParsedRows."""

    # Files and filters
    NO_DATA_ROWS = auto()
    MIXED_FREQUENCIES = auto()
    FILTER_VALUE_MISSPELLED = auto()
    FILTER_VALUE_ABSENT = auto()
    FILTER_VALUE_RENAMED = auto()
    FILTER_MATCHES_NO_ROWS = auto()

    # The period that a row covers
    PERIOD_INCOMPATIBLE = auto()
    YEAR_START_MISMATCH = auto()
    ROLLING_WINDOW = auto()
    REGULARLY_SKIPPED_PERIODS = auto()

    # What a row counts
    LOG_RESEMBLES_TABLE = auto()
    REPEATED_ROWS = auto()
    CUMULATIVE_COUNTS = auto()
    NEGATIVE_COUNT = auto()
    REPEATED_EXPOSURE = auto()
    CONSTANT_EXPOSURE_SUMMED = auto()

    # Absent rows
    SPARSE_SERIES = auto()
    ABSENT_ROWS_AS_ZEROS = auto()

    # Categories that cannot be summed
    TOTAL_BY_SUM = auto()
    TOTAL_BY_NAME = auto()
    SUBTOTAL = auto()
    ENCLOSING_CATEGORY = auto()
    SUBCATEGORY = auto()
    MIXED_MEASURES = auto()
