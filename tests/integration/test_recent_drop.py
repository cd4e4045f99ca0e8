"""A drop in the latest counts, where the reporting delay is unknown."""

from delayed_events import (
    get_date,
    get_notice_codes,
    get_reason_codes,
    select_vintage,
    simulate_log,
)

import eventrate
from eventrate.aggregation.status import StatusReason
from eventrate.analysis.completeness.codes import CompletenessCode


def analyse_vintage(**config):
    vintage = select_vintage(simulate_log([60] * 210, mean_delay=6), 209)
    return eventrate.analyse(vintage, columns={"date": "date"}, period="week", **config)


def test_drop_in_recent_vintage_is_provisional():
    analysis = analyse_vintage(as_of=get_date(211))
    assert get_reason_codes(analysis)["2021-W30"] == StatusReason.RECENT_DROP
    assert CompletenessCode.RECENT_DROP in get_notice_codes(analysis)
    assert not analysis.summary["alerts"]
    assert not analysis.summary["moving"]["changed"]


def test_drop_long_before_vintage_is_anomalous():
    assert analyse_vintage().summary["newest"]["unusual"]
