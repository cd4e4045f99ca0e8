"""Codes of the errors raised while a file is opened and parsed."""

from enum import StrEnum, auto


class ParseCode(StrEnum):
    """Why a file could not be parsed.

    An error about one invalid row has that row's ExclusionReason as its code instead.
    """

    # The file
    DAMAGED_FILE = auto()
    UNSUPPORTED_FORMAT = auto()
    WRONG_ENCODING = auto()
    INVALID_DATAFRAME = auto()
    SHEET_NOT_FOUND = auto()
    AMBIGUOUS_SHEET = auto()

    # Its layout
    HEADER_NOT_FOUND = auto()
    UNCLOSED_QUOTE = auto()
    TOO_MANY_MALFORMED_ROWS = auto()
    MULTIPLE_TABLES = auto()
    COLUMN_NOT_FOUND = auto()
    DUPLICATE_COLUMN = auto()
    FILL_DOWN_UNSPECIFIED = auto()
    NO_PERIOD_COLUMNS = auto()
    DUPLICATE_PERIOD_COLUMN = auto()
    AMBIGUOUS_MEASURE = auto()
    MULTIROW_HEADER = auto()

    # Dates
    NO_DATE_OR_EXPOSURE = auto()
    UNUSED_DATE_COLUMN = auto()
    BLANK_DATES = auto()
    MIXED_DATE_ORDER = auto()
    AMBIGUOUS_REPORT_DATE_ORDER = auto()
    WEEK_START_MISMATCH = auto()
    YEAR_START_UNSPECIFIED = auto()
    AMBIGUOUS_FISCAL_YEAR = auto()
    TIMEZONE_UNSPECIFIED = auto()

    # Numbers and labels
    NO_NUMBERS = auto()
    AMBIGUOUS_DECIMAL_MARK = auto()
    GROUP_NAME_COLLISION = auto()
    PERSONAL_COLUMN = auto()
