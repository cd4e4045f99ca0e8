"""The wording and the figures of the report on groups."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from group_tables import (
    analyse_group_matrix,
    analyse_undated,
    simulate_opening,
    simulate_surge,
    simulate_treatment,
    simulate_trends,
)
from support import extract_text

from eventrate import analyse
from eventrate.report.figures import render_figures
from eventrate.report.figures.labels import abbreviate_labels


def get_header_text(analysis):
    return extract_text(analysis.to_html(), "</header>")


@pytest.mark.parametrize("counts", [[0, 0, 0, 0], [1, 0, 2, 1], [50, 500]])
def test_report_omits_variation_if_data_do_not_identify_it(counts):
    assert "typically departs" not in extract_text(analyse_undated(counts).to_html())


def test_answer_explains_reference_group_without_events():
    answer = analyse_undated([0, 30], reference="g0").summary["answer"]
    assert "because it had no events" in answer


def test_header_names_rising_group():
    counts, _, _ = simulate_trends()
    assert "the rate rose in g000" in get_header_text(analyse_group_matrix(counts, "month"))


@pytest.mark.parametrize("group_count", [2, 40])
def test_alert_and_header_name_unusual_group(group_count):
    analysis = analyse_group_matrix(simulate_surge(group_count), "month")
    assert "g001 was unusually high: 35 against" in analysis.summary["alerts"][-1]["message"]
    assert "g001 was unusually high" in get_header_text(analysis)


def test_answer_gives_zero_run_instead_of_growth_for_opened_group():
    answer = analyse_group_matrix(simulate_opening()).summary["answer"]
    assert "rose in g002; g002 had no events in 2010 to 2015" in answer


def test_answer_reports_simpsons_paradox():
    exposure = np.array([np.linspace(1000, 5000, 10), np.linspace(5000, 1000, 10)])
    counts = np.random.default_rng(0).poisson(exposure * [[0.4], [0.1]] * 0.96 ** np.arange(10))
    answer = analyse_group_matrix(counts, exposure=exposure).summary["answer"]
    assert "higher in 2019" in answer
    assert "Yet the rate fell in groups" in answer


def test_header_figure_describes_treatment_effect():
    analysis = analyse_group_matrix(
        simulate_treatment(), before_after={"date": 2014, "treated": "g000"}
    )
    assert 'alt="The 1 treated group had a clear fall' in analysis.to_html().split("</header>")[0]


def test_placebo_treatment_of_highest_sites_is_reported_as_no_change():
    rng = np.random.default_rng(6)
    site = np.repeat(np.arange(3000), rng.poisson(rng.gamma(0.5, 4, 3000)))
    days = rng.choice(pd.date_range("2015-01-01", "2020-12-31"), len(site))
    events = pd.DataFrame({"date": days, "site": site})
    highest_sites = events.site[events.date < "2018"].value_counts().index[:30].tolist()
    before_after = {"date": 2018, "treated": [*highest_sites, "no events"]}
    analysis = analyse(events, columns={"group": "site"}, before_after=before_after)
    effect = analysis.before_after.controlled
    assert effect.after < 0.85 * effect.before
    assert effect.lower < 1 < effect.upper
    assert (effect.treated, effect.left_out) == (30, ["no events"])
    assert analysis.tables["before_after"].set_index("ratio").upper.controlled > 1
    assert "no clear change against" in get_header_text(analysis)


def test_figures_label_extremes_of_many_groups():
    counts = np.random.default_rng(8).poisson(30, (1600, 1))
    counts[[1, 2, 3], 0] = [300, 200, 0]
    names = [f"The same long beginning, ward {index}" for index in range(1600)]
    figures = render_figures(analyse_group_matrix(counts, names=names).context)
    for name in ("groups", "groups_funnel"):
        texts = [text.strip() for text in ElementTree.fromstring(figures[name].svg).itertext()]
        for index in (1, 2, 3):
            assert any(text.endswith(f"ward {index}") for text in texts)


def test_truncated_labels_remain_distinct():
    labels = [f"{'x' * 30}{a}{'y' * 30}{b}{'z' * 30}" for a in "12" for b in "12"] + ["a\n", "a\t"]
    truncated = abbreviate_labels(labels, 20)
    assert len(set(truncated)) == len(labels)
    assert max(map(len, truncated)) <= 20
