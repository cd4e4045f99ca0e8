"""Period statuses that follow from the reporting delay."""

import pytest
from delayed_events import (
    analyse_as_of,
    get_date,
    get_notice_codes,
    get_reason_codes,
    get_statuses,
    get_timestamp,
    simulate_log,
)

from eventrate.aggregation.status import PeriodStatus, StatusReason
from eventrate.analysis.completeness.codes import CompletenessCode


def test_short_delay_overrides_default_settle_days():
    # Day 364 is 3 days after the end of December 2021.
    analysis = analyse_as_of(simulate_log([30] * 400, mean_delay=0), 364, "month")
    assert get_statuses(analysis)["2021-12"] == PeriodStatus.USED
    assert get_reason_codes(analysis)["2021-12"] == StatusReason.COMPLETE


def test_long_delay_overrides_default_settle_days():
    analysis = analyse_as_of(simulate_log([30] * 400, mean_delay=20), 385, "month")
    assert get_statuses(analysis)["2021-12"] == PeriodStatus.PROVISIONAL
    assert get_reason_codes(analysis)["2021-12"] == StatusReason.AWAITING_REPORTS


def test_configured_settle_days_overrides_delay():
    analysis = analyse_as_of(simulate_log([30] * 400, mean_delay=20), 385, "month", settle_days=10)
    assert get_statuses(analysis)["2021-12"] == PeriodStatus.USED
    assert list(analysis.tables["nowcast"].period) == ["2022-01"]


def test_outlying_report_date_does_not_extend_periods():
    log = simulate_log([20] * 200, mean_delay=0)
    log.loc[3000, "reported"] = get_timestamp(340)
    assert get_statuses(analyse_as_of(log, 360)).index[-1] == str(get_date(199))


def test_vintage_day_is_provisional_with_zero_delay():
    statuses = get_statuses(analyse_as_of(simulate_log([20] * 100, mean_delay=0), 99))
    assert list(statuses[-2:]) == [PeriodStatus.USED, PeriodStatus.PROVISIONAL]


@pytest.mark.parametrize(("day_count", "mean_delay"), [(1, 0), (6, 3), (40, 60)])
def test_insufficient_history_gives_notice_and_no_nowcast(day_count, mean_delay):
    analysis = analyse_as_of(simulate_log([50] * day_count, mean_delay), day_count - 1)
    assert analysis.nowcast is None
    notice_index = get_notice_codes(analysis).index(CompletenessCode.INSUFFICIENT_DELAY_HISTORY)
    assert analysis.counts.notices[notice_index].message in analysis.summary["notices"]
    assert get_statuses(analysis).iloc[-1] != PeriodStatus.USED
