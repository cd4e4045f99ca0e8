"""The holiday columns of the design matrix, and the setting that they come from."""

from datetime import date

import numpy as np
import pytest

from eventrate.calendar import Calendar, to_date, to_day_number
from eventrate.config.loading import validate_settings
from eventrate.errors import ConfigError
from eventrate.models.dynamic.holiday_terms import (
    COMMON_FEATURE,
    FEATURE_COUNT,
    build_holiday_columns,
)


def list_affected_starts(period, first_day, period_count, column):
    calendar = Calendar(period, holidays="GB-ENG")
    edges = calendar.get_period_start(to_day_number(first_day), np.arange(period_count + 1))
    values = build_holiday_columns(calendar, edges)[:, column]
    return {to_date(edges[row]).isoformat(): values[row] for row in np.flatnonzero(values)}


def test_weeks_count_their_holidays_and_the_catch_up_follows():
    # Good Friday was 19 April 2019, and the bank holidays were 22 April and 6 May.
    arguments = ("week", date(2019, 4, 1), 7)
    assert list(list_affected_starts(*arguments, COMMON_FEATURE)) == [
        "2019-04-15",
        "2019-04-22",
        "2019-05-06",
    ]
    catch_up = list_affected_starts(*arguments, FEATURE_COUNT + COMMON_FEATURE)
    assert list(catch_up) == ["2019-04-22", "2019-04-29", "2019-05-13"]


def test_last_daily_catch_up_is_on_the_second_working_day():
    catch_up = list_affected_starts("day", date(2019, 4, 15), 14, -1)
    assert catch_up == {"2019-04-24": 2}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("gb-eng", "GB-ENG"),
        ("US_ny", "US-NY"),
        (["NO"], "NO"),
        ("2024-12-25", (date(2024, 12, 25),)),
        (["2024/12/25", "2024-01-01", "2024-12-25"], (date(2024, 1, 1), date(2024, 12, 25))),
        (None, ()),
    ],
)
def test_holidays_setting_is_normalised(value, expected):
    assert validate_settings({"source": "a.csv", "holidays": value}).holidays == expected


@pytest.mark.parametrize("value", ["Atlantis", "GB-XYZ", ["2024-12"], ["US", "2024-12-25"], True])
def test_invalid_holidays_setting_is_rejected(value):
    with pytest.raises(ConfigError, match="holidays"):
        validate_settings({"source": "a.csv", "holidays": value})
