"""Columns of the design matrix for holidays, and for the catch-up that follows them."""

from calendar import SATURDAY
from datetime import date

import numpy as np
lazy from dateutil.easter import EASTER_ORTHODOX, EASTER_WESTERN, easter

from eventrate.calendar import Calendar, DayArray, to_date
from eventrate.holiday_dates import list_holidays, mark_regular_holidays
from eventrate.series import FloatArray

# The prior standard deviation of one holiday's effect on a period's log rate.
HOLIDAY_SDS = {"day": 0.5, "week": 0.15, "month": 0.04, "quarter": 0.015, "year": 0.0}
# One holiday's effect varies between years by this fraction of that.
HOLIDAY_NOISE_FRACTION = 0.1
# Inclusive ranges of (month, day), which include the substitutes for holidays at weekends.
CHRISTMAS = ((12, 24), (12, 28))
NEW_YEARS_EVE = (12, 31)
LAST_NEW_YEAR_SUBSTITUTE = (1, 4)
MAX_DAYS_FROM_EASTER = 3  # from Maundy Thursday
FEATURE_COUNT = 5
COMMON_FEATURE = 1


def _compute_features(holiday: date) -> list[int]:
    """Return a term for weekends, or else the common term and the departures from it."""
    if holiday.weekday() >= SATURDAY:
        return [1] + [0] * (FEATURE_COUNT - 1)
    month_day = (holiday.month, holiday.day)
    sundays = [easter(holiday.year, method) for method in (EASTER_WESTERN, EASTER_ORTHODOX)]
    return [
        0,
        1,
        CHRISTMAS[0] <= month_day <= CHRISTMAS[1],
        month_day == NEW_YEARS_EVE or month_day <= LAST_NEW_YEAR_SUBSTITUTE,
        any(abs((holiday - sunday).days) <= MAX_DAYS_FROM_EASTER for sunday in sundays),
    ]


def build_holiday_columns(calendar: Calendar, edges: DayArray) -> FloatArray:
    """Return each period's sum of features over its holidays, and over those that it follows.

    Args:
        calendar: Defines the periods and the holidays.
        edges: The first day number of each period, and the one after the last period.
    """
    years = to_date(edges[0]).year - 1, to_date(edges[-1]).year
    holidays = np.array(list_holidays(calendar.holidays, *years), "M8[D]")
    days = holidays.astype(np.int64)
    features = np.reshape(list(map(_compute_features, holidays.tolist())), (-1, FEATURE_COUNT))
    if calendar.period == "day" and isinstance(calendar.holidays, str):
        # One day's count shows the difference between a major and a minor holiday.
        is_named = mark_regular_holidays(calendar.holidays, holidays.tolist())
        features = np.hstack([features, is_named * features[:, [COMMON_FEATURE]]])

    def get_following_days(lag: int) -> DayArray:
        if calendar.period != "day":
            return calendar.get_period_start(days, lag)
        return np.busday_offset(holidays, lag - 1, "forward", holidays=holidays).astype(np.int64)

    def sum_by_period(affected_days: DayArray) -> FloatArray:
        sums = np.zeros((len(edges) + 1, features.shape[1]))
        np.add.at(sums, edges.searchsorted(affected_days, "right"), features)
        return sums[1:-1]

    first_catch_up = sum_by_period(get_following_days(1))
    second_catch_up = sum_by_period(get_following_days(2))[:, [COMMON_FEATURE]]
    return np.hstack([sum_by_period(days), first_catch_up, second_catch_up])
