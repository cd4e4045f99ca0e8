"""Posterior predictive checks of the Washington Post's yearly totals."""

import pytest
from constant_model import check_counts
from scipy import stats
from support import POST_DECADE, POST_SEVEN

from eventrate.models.predictive_checks import Verdict


def test_run_checks_finds_borderline_trend_in_first_seven_years():
    checks = check_counts(POST_SEVEN)
    assert {name: check.verdict for name, check in checks.items()} == {
        "dispersion": Verdict.PASSES,
        "trend": Verdict.BORDERLINE,
        "lag1": Verdict.BORDERLINE,
        "extremes": Verdict.PASSES,
    }
    assert checks["trend"].p_value == pytest.approx(0.03, abs=0.01)
    assert checks["lag1"].p_value == pytest.approx(0.03, abs=0.01)


def test_dispersion_p_value_matches_chi_square_test():
    expected = stats.chisquare(POST_SEVEN).pvalue
    assert check_counts(POST_SEVEN)["dispersion"].p_value == pytest.approx(expected, abs=0.02)


def test_run_checks_rejects_constant_rate_over_decade():
    checks = check_counts(POST_DECADE)
    assert checks["dispersion"].verdict is Verdict.FAILS
    assert checks["trend"].verdict is Verdict.FAILS


def test_run_checks_skips_series_of_two_periods():
    assert check_counts([5, 9]) == {}
