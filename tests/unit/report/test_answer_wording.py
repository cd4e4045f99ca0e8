"""The sentences on the report's first screen."""

import re

import pytest
from report_support import render_header_text, render_html, render_text
from support import POST_DECADE, make_yearly_table

from eventrate import analyse
from eventrate.report.text.answer import build_answer


def analyse_years(counts, **config):
    return analyse(make_yearly_table(counts), columns={"count": "n"}, **config)


def test_latest_count_precedes_the_estimate():
    table = make_yearly_table(POST_DECADE[:-1], 2015)
    summary = analyse(table, columns={"count": "n"}, events="deaths").summary
    assert summary["answer"].startswith(
        "In 2023, the latest year used, there were 1,164 deaths, the most of any year in the data. "
        "The underlying rate was about 1,1"
    )


def test_small_rate_is_rescaled_in_the_answer_only():
    table = make_yearly_table([620, 600, 610, 590], population=10**8)
    summary = analyse(table, columns={"count": "n", "exposure": "population"}).summary
    assert re.search(r"about (5\.9|6\.0)\d per million people a year", summary["answer"])
    assert summary["unit"] == "per person a year"
    assert summary["estimate"]["mean"] == pytest.approx(6.05e-6, rel=0.02)


def test_unusual_count_inside_a_wide_interval_is_compared_with_the_mean():
    analysis = analyse_years([100, 98, 103, 99, 101, 100, 97, 140], interval=0.999)
    assert analysis.summary["newest"]["unusual"]
    assert analysis.summary["newest"]["within"]
    assert re.search(r"140 is unusually high \(about \S+ expected", render_header_text(analysis))


def test_only_alert_sentences_are_highlighted():
    analysis = analyse_years([100, 98, 103, 99, 101, 100, 97, 160])
    (alert,) = [sentence.text for sentence in build_answer(analysis.context) if sentence.is_alert]
    assert alert.startswith("Alert for 2017: 160 is unusually high")
    assert re.findall('<p class="flag">(.*)</p>', render_html(analysis)) == [alert]


def test_prior_that_moves_the_band_off_the_counts_is_not_a_pass():
    analysis = analyse_years([100, 108, 93, 99, 104], prior={"mean": 500, "weight": 1000})
    text = render_text(analysis)
    assert analysis.summary["checks"]["passed"]
    assert "the constant rate passes" not in text
    assert "most lie outside the band" in text
    assert "conflict with the prior" in render_header_text(analysis)


def test_answer_includes_the_filter_and_the_before_after_result():
    table = make_yearly_table([100, 104, 97, 101, 99, 103, 60, 58], area="North")
    analysis = analyse(table, columns={"count": "n"}, filter={"area": "North"}, before_after=2016)
    assert "“area” is “North”" in analysis.context.figure_credit
    assert "“area” is “North”" in analysis.summary["answer"]
    assert "a clear fall" in analysis.summary["answer"]


def test_two_discrepant_counts_have_a_warning():
    assert "do not fit this one rate" in render_header_text(analyse_years([3, 40]))


def test_excluding_every_period_is_explained():
    analysis = analyse_years([3, 4], exclude="2010..2011")
    assert "excludes every complete year" in render_header_text(analysis)


def test_one_outlier_is_not_called_a_trend():
    analysis = analyse_years([30, 28, 33, 29, 31, 30, 27, 90])
    assert "tend to rise" not in render_header_text(analysis)
