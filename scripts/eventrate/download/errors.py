"""The error that a failed download raises, and its causes."""

from enum import StrEnum, auto

from eventrate.errors import Problem


class DownloadErrorCode(StrEnum):
    UNREACHABLE = auto()
    TIMEOUT = auto()
    TOO_SLOW = auto()
    CERTIFICATE_REJECTED = auto()
    REQUEST_FAILED = auto()
    INTERRUPTED = auto()
    HTTP_STATUS = auto()
    RETRY_AFTER_TOO_LONG = auto()
    EXPORT_PENDING = auto()
    INCOMPLETE_BODY = auto()
    TOO_LARGE = auto()
    ERROR_RESPONSE = auto()
    PAGE_IN_URL = auto()
    TRUNCATED = auto()
    ROW_LIMIT_REACHED = auto()
    INVALID_PAGE = auto()
    INCONSISTENT_PAGES = auto()
    PAGINATION_LOOP = auto()
    CROSS_ORIGIN = auto()
    SNAPSHOT_UNAVAILABLE = auto()


class DownloadError(Problem):
    """A source could not be downloaded completely.

    Args:
        code: The cause.
        message: Published on the index pages, so it must hold no secret and no response content.
    """

    def __init__(self, code: DownloadErrorCode, message: str) -> None:
        super().__init__(message, code)
