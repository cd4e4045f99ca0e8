"""With `suppress_below`, the published outputs must not distinguish between small counts."""

from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from group_tables import analyse_group_matrix, analyse_undated

THRESHOLD = 10


def get_published_outputs(analysis):
    """The report is built from these and the source's hash."""
    return analysis.summary, {name: table.to_csv() for name, table in analysis.tables.items()}


def iterate_float_fields(result):
    """Yield the name and value of each float field, including those of nested dataclasses."""
    for field in fields(result):
        value = vars(result)[field.name]
        if is_dataclass(value):
            yield from iterate_float_fields(value)
        elif isinstance(value, float):
            yield field.name, value


@pytest.mark.parametrize("exposure", [1, [5, 9, 2, 1, 1]])
def test_undated_outputs_do_not_depend_on_suppressed_counts(exposure):
    first, second = (
        analyse_undated(counts, exposure, list("abcde"), reference="a", suppress_below=THRESHOLD)
        for counts in ([200, 90, 31, 3, 0], [200, 90, 20, 7, 7])
    )
    assert get_published_outputs(first) == get_published_outputs(second)
    table = first.tables["groups"].set_index("group")
    assert list(table.index[table.hidden]) == list("cde")
    assert table["count"].a == 200
    assert table[table.hidden].drop(columns=["exposure", "hidden"]).isna().all(axis=None)
    assert list(first.tables["counts"]["count"]) == [200, 90, 34]
    assert first.to_html().count("<td>hidden</td>") == 3


def test_every_estimate_is_rounded_to_three_figures():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(10, 20, (12, 1)), (12, 6))
    names = [*"abcdefghijk", "unknown"]
    result = analyse_group_matrix(
        counts, names=names, suppress_below=THRESHOLD, alert={"rate": 0.01234}
    ).groups
    # Every field must be set, so that one that is added without rounding fails this test.
    assert [name for name, value in vars(result).items() if value is None] == ["reference"]
    for name, value in iterate_float_fields(result):
        assert value == float(f"{value:.3g}"), name


def test_counts_by_period_are_neither_small_nor_small_differences():
    rng = np.random.default_rng(0)
    for period_count in (2, 3, 6, 6, 15):
        counts = rng.poisson(rng.lognormal(2.3, 1.3, (7, 1)), (7, period_count))
        tables = analyse_group_matrix(counts, suppress_below=THRESHOLD).tables
        total = tables["groups"].set_index("group")["count"]
        latest = tables["groups_newest"]
        earlier = total[latest.group] - latest.observed.to_numpy()
        for published in (total, latest.observed, earlier):
            assert (published.dropna() >= THRESHOLD).all()
        if len(latest) < 7:
            assert len(latest) < 6
            assert counts[:, -1].sum() - latest.observed.sum() >= THRESHOLD - 1
        if period_count < 5 and counts.min() < THRESHOLD:
            assert "growth" not in tables["groups"]
        if "groups_over_time" in tables:
            over_time = tables["groups_over_time"]
            block_years = 2 * (over_time.time.min() - 2010)
            assert (over_time.rate * block_years).round().min() >= THRESHOLD


def test_alert_message_omits_suppressed_group_and_count():
    counts = np.random.default_rng(1).poisson(30, (6, 12))
    counts[2, -1] = 3
    analysis = analyse_group_matrix(counts, "month", suppress_below=THRESHOLD)
    message = analysis.summary["alerts"][-1]["message"]
    assert message == "1 group was unusual (small counts are hidden)."
    assert "g002" not in set(analysis.tables["groups_newest"].group)


def estimate_suppressed_effect(treated):
    counts = np.random.default_rng(2).poisson([[50], [1], [40], [1], [60]], (5, 6))
    before_after = {"date": 2013, "treated": treated}
    analysis = analyse_group_matrix(counts, before_after=before_after, suppress_below=THRESHOLD)
    return analysis.before_after.controlled


def test_controlled_effect_omits_treated_counts():
    effect = estimate_suppressed_effect(["g000", "g001"])
    assert (effect.before, effect.after, effect.expected) == (None, None, None)


def test_controlled_effect_is_omitted_if_treated_count_is_small():
    assert estimate_suppressed_effect("g001") is None


def test_rates_over_time_omit_complement_of_small_count():
    counts = np.array([[31, 28, 35, 30, 27, 33, 3, 29], [52] * 8, [44] * 8, [70] * 8])
    table = analyse_group_matrix(counts, suppress_below=THRESHOLD).tables["groups_over_time"]
    assert table.group.nunique() == 2


def test_homogeneity_decision_includes_suppressed_groups():
    summary = analyse_group_matrix([[1, 0] * 3, [300] * 6], suppress_below=THRESHOLD).summary[
        "groups"
    ]
    assert (summary["differ"], summary["p_value"], summary["highest"]) == (True, None, None)


def test_ranks_and_answer_exclude_suppressed_groups():
    analysis = analyse_group_matrix(
        [[1, 0] * 3, [30] * 6, [40] * 6, [50] * 6], suppress_below=THRESHOLD
    )
    assert analysis.tables["groups"].rank_upper.max() == 2
    assert "Of those that are not hidden, " in analysis.summary["answer"]
