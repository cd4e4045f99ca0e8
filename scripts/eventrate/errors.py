"""The errors that users are meant to see, and the limits past which one is raised."""

import errno
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum, auto

MAX_BYTES = 50 * 10**9
MAX_WORKBOOK_BYTES = 200 * 10**6
MAX_FILES = 5_000
MAX_PERIODS = 50_000
MAX_GROUPS = 50_000
MAX_CELLS = 20_000_000  # groups times periods
MAX_COUNT = 10**12
# These keep a message that quotes the user's values readable.
MAX_QUOTED_VALUES = 60
MAX_QUOTED_CHARACTERS = 60

STOP_REQUESTED = threading.Event()  # set on SIGTERM or SIGINT; ends any download or alert command


class ErrorCode(StrEnum):
    """Causes that belong to no one package. Each package has an enum of its own."""

    LIMIT_EXCEEDED = auto()
    DISK_FULL = auto()
    FILE_UNUSABLE = auto()
    VARIABLE_NOT_SET = auto()
    STAGE_MISMATCH = auto()


class Problem(Exception):  # the name is public
    """An error that the user can put right. Shown as one message, with no traceback.

    Args:
        message: Names the setting or the input, and its value.
        code: The cause, for programs and tests.
    """

    def __init__(self, message: str, code: StrEnum | None = None) -> None:
        super().__init__(message)
        self.code = code


class ConfigError(Problem):
    """A setting is invalid, or does not fit the data."""


class DataError(Problem):
    """An input cannot be read or counted."""


class DiskFullError(Problem):
    """A write failed with ENOSPC or EDQUOT."""


@contextmanager
def translate_os_errors() -> Iterator[None]:
    """Turn a full disk or an unusable file into a Problem."""
    try:
        yield
    except Exception as error:
        error_number = error.errno if isinstance(error, OSError) else None
        # DuckDB reports a full disk with an exception of its own.
        if error_number in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error):
            message = "The disk is full. Free some space and run again."
            raise DiskFullError(message, ErrorCode.DISK_FULL) from None
        if isinstance(error, OSError) and error.filename and error.strerror:
            message = f"{error.filename} cannot be used: {error.strerror.lower()}."
            raise Problem(message, ErrorCode.FILE_UNUSABLE) from None
        raise


def validate_limit(limit: int, actual: int, description: str, advice: str) -> None:
    """Raise a DataError if a size is past its documented limit.

    Args:
        limit: The largest size allowed.
        actual: The size found.
        description: What was measured, such as "bytes in log.csv".
        advice: A sentence on how to get under the limit.
    """
    if actual > limit:
        message = f"{actual:,} {description} is past the limit of {limit:,}. {advice}"
        raise DataError(message, ErrorCode.LIMIT_EXCEEDED)


def format_values(values: Sequence[str], max_count: int = MAX_QUOTED_VALUES) -> str:
    """Quote values for a message.

    Args:
        values: The user's texts. Each is cut to MAX_QUOTED_CHARACTERS.
        max_count: How many to quote. The rest are only counted.
    """
    quoted = ", ".join(repr(value[:MAX_QUOTED_CHARACTERS]) for value in values[:max_count])
    omitted_count = len(values) - max_count
    return f"{quoted} and {omitted_count:,} more" if omitted_count > 0 else quoted
