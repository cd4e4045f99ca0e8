"""The groups' pooled rates, reference ratios and standardised rates."""

import numpy as np
import pandas as pd
import pytest
from group_tables import UNDATED_COLUMNS, analyse_undated
from scipy import integrate, stats

from eventrate import analyse
from eventrate.analysis.groups.errors import GroupErrorCode
from eventrate.errors import ConfigError


def analyse_strata(**settings):
    """Both groups have a rate of 10 among the old, and of 1 among the young."""
    frame = pd.DataFrame(
        {
            "group": list("aabb"),
            "age": ["old", "young"] * 2,
            "count": [90, 1, 10, 9],
            "km": [9, 1, 1, 9],
        }
    )
    return analyse(frame, columns=UNDATED_COLUMNS | {"stratum": "age"}, **settings)


def test_compare_groups_detects_one_outlier_among_equal_groups():
    summary = analyse_undated([30, *[10] * 199]).summary["groups"]
    assert summary["differ"]
    assert summary["highest"]["group"] == "g0"
    assert summary["variation"] is None


@pytest.mark.parametrize("counts", [[0, 0, 0, 0], [1, 0, 2, 1], [50, 500]])
def test_variation_is_omitted_if_data_do_not_identify_it(counts):
    assert analyse_undated(counts).summary["groups"]["variation"] is None


def test_highest_ignores_group_with_negligible_exposure():
    analysis = analyse_undated([500, 100, 100, 300, 0], exposure=[1, 1, 1, 1, 1e-6])
    assert analysis.summary["groups"]["highest"]["group"] == "g0"


@pytest.mark.parametrize("victim_count", [1, 3])
def test_dispersion_is_estimated_from_days_within_one_period(victim_count):
    rng = np.random.default_rng(6)
    days = rng.choice(pd.date_range("2021-01-01", "2021-12-31"), 1500)
    incidents = pd.DataFrame({"date": days, "g": rng.integers(10, size=1500)})
    victims = pd.concat([incidents] * victim_count)
    result = analyse(victims, columns={"group": "g"}, accept_growth=True).groups
    assert result.clustering == pytest.approx(victim_count, rel=0.2)
    assert not result.differ


def test_reference_ratio_matches_numerical_integration():
    analysis = analyse_undated([12, 30], exposure=[2, 3], reference=" G1")
    table = analysis.tables["groups"].set_index("group")
    numerator = stats.gamma(12.5, scale=1 / 2)
    denominator = stats.gamma(30.5, scale=1 / 3)

    def compute_integrand(rate, ratio):
        return numerator.cdf(ratio * rate) * denominator.pdf(rate)

    for suffix, expected_probability in (("", 0.5), ("_lower", 0.05), ("_upper", 0.95)):
        ratios = table[f"reference_ratio{suffix}"]
        probability, _ = integrate.quad(compute_integrand, 0, 50, args=(ratios.g0,))
        assert probability == pytest.approx(expected_probability)
        assert ratios.g1 == pytest.approx(1)


def test_reference_rejects_unmatched_name_and_suggests_closest():
    with pytest.raises(ConfigError, match=r"'g11'.*'g1'") as raised:
        analyse_undated([12, 30], reference="g11").tables["groups"]
    assert raised.value.code == GroupErrorCode.GROUP_NOT_FOUND


def test_reference_rejects_missing_label():
    analysis = analyse_undated([12, 30, 5], names=["a", "b", "unknown"], reference="unknown")
    with pytest.raises(ConfigError) as raised:
        analysis.tables["groups"]
    assert raised.value.code == GroupErrorCode.REFERENCE_WITHOUT_RATE


def test_composite_name_with_missing_part_is_not_compared():
    frame = pd.DataFrame({"city": ["A", "B", "", "Unknown"], "state": "IL", "count": 50, "km": 1})
    table = analyse(frame, columns=UNDATED_COLUMNS | {"group": ["city", "state"]}).tables["groups"]
    assert set(table.dropna(subset="p_above").group) == {"A, IL", "B, IL"}


def test_standardised_rates_use_configured_weights():
    analysis = analyse_strata(standard={"Old": 1, "young": 3}, reference="a")
    table = analysis.tables["groups"]
    assert list(table.standardised) == pytest.approx([3.25, 3.25])
    assert list(table.reference_ratio) == pytest.approx([1, 1], rel=0.02)
    assert not analysis.groups.differ


def test_standard_rejects_missing_stratum():
    with pytest.raises(ConfigError, match=r"standard: .*young") as raised:
        analyse_strata(standard={"old": 1}).tables["groups"]
    assert raised.value.code == GroupErrorCode.STANDARD_MISMATCH
