"""The report's sentences about change over time. test_time_summary.py tests the estimates."""

import re

import numpy as np
import pytest
from report_support import analyse_counts, render_text, simulate_counts
from support import list_days, make_event_log

from eventrate import analyse
from eventrate.report.figures.excess import draw_excess
from eventrate.workflow.console import get_operator_advice

ANNUAL_GROWTH = re.compile(r"growth was \S+ a year")


def test_yearly_rise_has_its_end_periods_and_annual_growth():
    text = render_text(analyse_counts([30, 35, 40, 46, 52, 60]))
    assert "% higher in 2015 than in 2010" in text
    assert ANNUAL_GROWTH.search(text)


def test_rise_within_one_month_has_no_annual_growth():
    counts = simulate_counts(10 * 32 ** (np.arange(31) / 30))
    text = render_text(analyse_counts(counts, "day"))
    assert "The rate is rising" in text
    assert not ANNUAL_GROWTH.search(text)


def test_rise_and_return_names_its_peak():
    counts = [100, 150, 220, 300, 380, 400, 370, 300, 210, 150, 102]
    answer = analyse_counts(counts).summary["answer"]
    assert re.search(r"not established.* peaked at about (3[6-9]|40)\d a year, around 2015", answer)


def test_constant_rate_names_no_peak():
    assert "peaked" not in analyse_counts(simulate_counts([100] * 11)).summary["answer"]


def test_constant_rate_has_an_average_and_no_established_change():
    text = render_text(analyse_counts(simulate_counts([100] * 8)))
    assert "is not established" in text
    assert "the average rate is" in text


def test_weekly_change_names_the_first_year_as_its_baseline():
    counts = simulate_counts(400 * np.exp(0.2 * np.arange(156) / 52))
    answer = analyse_counts(counts, "week", "2010-01-04").summary["answer"]
    assert "than in the year from week 2010-W01" in answer


def test_step_of_four_months_is_given_against_a_year_earlier_and_is_not_yet_lasting():
    summary = analyse_counts(
        simulate_counts([400] * 140 + [800] * 16), "week", "2010-01-04"
    ).summary
    assert "is not established" in summary["answer"]
    assert re.search(r"the change since is \+(9|10|11)\d%", summary["answer"])


def test_fall_is_a_percentage_with_its_month():
    counts = simulate_counts([200] * 66 + [20] * 6)
    summary = analyse_counts(counts, "month", use_provisional=True).summary
    fall = 1 - summary["moving"]["ratio"]["median"]
    assert f"about {fall:.0%} lower in December 2015" in summary["answer"]


@pytest.mark.parametrize(
    ("counts", "period", "first_period"),
    [
        ([0] * 24 + [*simulate_counts([100] * 24)], "month", "January 2010"),
        ([0, 0, 0, 0, 0, 12, 20, 18, 25, 31, 19, 40], "year", "2010"),
    ],
)
def test_rise_from_zero_has_no_ratio(counts, period, first_period):
    answer = analyse_counts(counts, period).summary["answer"]
    assert f"has changed since {first_period}" in answer
    assert "times as high" not in answer


def test_twenty_seasonal_months_are_called_too_short():
    mean = 500 * np.exp(0.5 * np.sin(np.arange(20) * np.pi / 6))
    text = render_text(analyse_counts(simulate_counts(mean), "month"))
    assert "too short to tell season from change" in text


def test_conflicting_prior_has_its_weight_stated():
    analysis = analyse_counts(simulate_counts([100] * 8), prior={"shape": 50_000, "rate": 1000})
    assert re.search("(99|100)% of the weight in this answer", render_text(analysis))


def test_verdict_explains_why_a_low_count_does_not_alert():
    counts = [*simulate_counts([100] * 9), 50]
    summary = analyse_counts(counts, use_provisional=True, alert={"direction": "high"}).summary
    assert "only high counts" in summary["newest"]["verdict"]


def test_continued_trend_is_no_clear_change_from_the_forecast():
    analysis = analyse_counts(simulate_counts(1000 * 1.1 ** np.arange(12)), before_after="2018")
    assert "no clear change from the forecast" in render_text(analysis)


def test_trailing_gap_notice_has_a_date_and_no_operator_advice(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(make_event_log(list_days("2015-01-10", "2022-09-30", 45)))
    analysis = analyse(path, as_of="2025-01-01")
    notices = analysis.summary["notices"]
    # The last event is 62 intervals of 45 days after 10 January 2015.
    assert notices[0] == "The last of the events counted here was on 31 August 2022."
    assert notices[0] in render_text(analysis)
    assert "window" not in " ".join(notices)
    assert "2022-09-01" in get_operator_advice(analysis.summary)
    assert get_operator_advice({"silence": None}) is None


@pytest.mark.parametrize(
    ("counts", "period"),
    [([0] * 5, "year"), ([3, 9], "year"), ([1, 0, 2], "day"), ([10**12] * 9, "quarter")],
)
def test_degenerate_series_prints_no_missing_value_or_change(counts, period):
    text = render_text(analyse_counts(counts, period, before_after="2011"))
    assert not {"nan", "inf", "None"} & set(text.replace(".", " ").split())
    assert "has changed:" not in text


@pytest.mark.parametrize("last_count", [400, 95])
def test_forecast_is_given_beside_the_unused_count(last_count):
    analysis = analyse_counts([*simulate_counts([100] * 6), last_count], as_of="2017-01-10")
    expected = f"For 2016, which is not used, the data hold {last_count} so far. From the"
    assert expected in render_text(analysis)


def test_falling_wave_opens_the_answer_with_its_pace_and_peak():
    multiplier = 1 + np.exp(-(((np.arange(260) - 254) / 5) ** 2))
    answer = analyse_counts(simulate_counts(2000 * multiplier), "week").summary["answer"]
    assert re.match(r"The rate is falling .* halves in about .* peaked around 2014-W4[5-7]", answer)


def test_excess_names_its_periods_and_its_percentage_agrees_with_its_counts():
    counts = simulate_counts(np.repeat([100, 50], [48, 24]))
    analysis = analyse_counts(counts, "month", before_after={"date": "2014-01", "end": "2014-06"})
    pattern = r"January 2014 to June 2014 \(6 months\), \D+(\d+), against (\d+) .* or .(\d+)%"
    observed, expected, fall = map(int, re.search(pattern, analysis.summary["answer"]).groups())
    assert fall == round(100 * (1 - observed / expected))
    assert "a clear fall" in draw_excess(analysis.context).figure.title
