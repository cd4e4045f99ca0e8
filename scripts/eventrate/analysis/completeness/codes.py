"""The codes of this package's notices."""

from enum import StrEnum, auto


class CompletenessCode(StrEnum):
    INSUFFICIENT_DELAY_HISTORY = auto()  # there are report dates, but too few to estimate the delay
    RECENT_DROP = auto()  # the latest counts are low, which may be late reporting
