"""The status of a period, the reason for it, and the operations that change both together."""

from enum import StrEnum, auto

import numpy as np
import pandas as pd

from eventrate.ingest.validation.span_reasons import SpanReason
from eventrate.series import BoolArray

# How far the data must run past a period's end before it is used, if `settle_days` is unset.
DEFAULT_SETTLE_DAYS = {"year": 60, "quarter": 15, "month": 5, "week": 1, "day": 0}
# In a log, a gap of at most this fraction of a period is more likely zeros than lost data.
MAX_MISSING_FRACTION = 0.05


class PeriodStatus(StrEnum):
    """The `status` column of counts.csv. Only used periods are fitted."""

    USED = auto()
    PARTIAL = auto()
    PROVISIONAL = auto()
    MISSING = auto()
    EXCLUDED = auto()


class StatusReason(StrEnum):
    """Why a period has its status: the unpublished `reason_code` column of `CountPanel.periods`."""

    COMPLETE = auto()
    EXCLUDED_BY_CONFIG = auto()
    STARTS_BEFORE_DATA = auto()
    UNFINISHED = auto()
    NO_EVENTS = auto()
    NO_ROW = auto()
    SERIES_ROW_ABSENT = auto()
    EXPOSURE_ROW_ABSENT = auto()
    COUNT_MISSING = auto()
    INCREMENT_UNKNOWN = auto()
    NEGATIVE_COUNT = auto()
    NO_EXPOSURE = auto()
    MARKED_PROVISIONAL = auto()
    LOW_TRAILING_COUNT = auto()
    AWAITING_SETTLE_DAYS = auto()  # the data do not yet run `settle_days` past the period's end
    AWAITING_REPORTS = auto()  # by the estimated reporting delay
    RECENT_DROP = auto()


SPAN_REASON_CODES = {
    SpanReason.NO_ROW: StatusReason.NO_ROW,
    SpanReason.SERIES_ROW_ABSENT: StatusReason.SERIES_ROW_ABSENT,
    SpanReason.EXPOSURE_ROW_ABSENT: StatusReason.EXPOSURE_ROW_ABSENT,
    SpanReason.COUNT_MISSING: StatusReason.COUNT_MISSING,
    SpanReason.INCREMENT_UNKNOWN: StatusReason.INCREMENT_UNKNOWN,
    SpanReason.MARKED_PROVISIONAL: StatusReason.MARKED_PROVISIONAL,
    SpanReason.LOW_TRAILING_COUNT: StatusReason.LOW_TRAILING_COUNT,
}
# The published `reason` of each code whose text includes no date or setting.
REASON_TEXTS = {
    StatusReason.COMPLETE: "Complete",
    StatusReason.EXCLUDED_BY_CONFIG: "Excluded in the config",
    StatusReason.UNFINISHED: "Unfinished",
    StatusReason.NO_EVENTS: "No events for longer than chance can explain",
    StatusReason.NEGATIVE_COUNT: "Corrections outweigh its counts",
    StatusReason.NO_EXPOSURE: "No exposure",
    **{code: span_reason.value for span_reason, code in SPAN_REASON_CODES.items()},
}


def assign_used_status(periods: pd.DataFrame) -> pd.DataFrame:
    """Return `periods` with the status columns added, and every period used and complete."""
    return periods.assign(
        status=PeriodStatus.USED.value,
        reason=REASON_TEXTS[StatusReason.COMPLETE],
        reason_code=StatusReason.COMPLETE.value,
        complete=True,
    )


def mark_incomplete(
    periods: pd.DataFrame,
    mask: BoolArray,
    status: PeriodStatus,
    reason_code: StatusReason,
    reason_text: str | None = None,
) -> pd.DataFrame:
    """Return `periods` with those in `mask` incomplete. One already unused keeps its reason.

    Args:
        periods: As in `CountPanel.periods`.
        mask: The periods that are not complete.
        status: The new status of those that were used.
        reason_code: Their new `reason_code`.
        reason_text: Their published `reason`. The default is in REASON_TEXTS.
    """
    if not mask.any():
        return periods
    is_changed = mask & (periods.status == PeriodStatus.USED)
    return periods.assign(
        complete=periods.complete & ~mask,
        status=periods.status.mask(is_changed, status.value),
        reason=periods.reason.mask(is_changed, reason_text or REASON_TEXTS[reason_code]),
        reason_code=periods.reason_code.mask(is_changed, reason_code.value),
    )


def mark_provisional_from(
    periods: pd.DataFrame,
    first_index: int,
    reason_text: str,
    reason_code: StatusReason = StatusReason.AWAITING_REPORTS,
) -> pd.DataFrame:
    """Return `periods` with every used period from `first_index` on made provisional.

    Args:
        periods: As in `CountPanel.periods`.
        first_index: The index of the first period that is not yet complete.
        reason_text: The published `reason` of each period that changes.
        reason_code: Their `reason_code`.
    """
    mask = np.arange(len(periods)) >= first_index
    return mark_incomplete(periods, mask, PeriodStatus.PROVISIONAL, reason_code, reason_text)


def mark_excluded(periods: pd.DataFrame, mask: BoolArray) -> pd.DataFrame:
    """Return `periods` with those in `mask` excluded. Their `complete` does not change."""
    if not mask.any():
        return periods
    previous_reason = (". " + periods.reason).mask(periods.complete, "")
    reason = REASON_TEXTS[StatusReason.EXCLUDED_BY_CONFIG] + previous_reason
    return periods.assign(
        status=periods.status.mask(mask, PeriodStatus.EXCLUDED.value),
        reason=periods.reason.mask(mask, reason),
        reason_code=periods.reason_code.mask(mask, StatusReason.EXCLUDED_BY_CONFIG.value),
    )
