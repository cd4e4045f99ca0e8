"""The example configs and published data sets reproduce their published results."""

import pandas as pd
import pytest
from constant_model import JEFFREYS_GAMMA, check_counts
from support import ROOT, extract_text, list_days, make_event_log, make_series

from eventrate import analyse
from eventrate.analysis.posterior import apply_conjugate_update
from eventrate.config.yaml_loading import read_config
from eventrate.models.change_point import fit_change_point
from eventrate.models.dynamic.fit import fit_dynamic_model

EXAMPLES_DIRECTORY = ROOT / "config/examples"


@pytest.fixture
def analyse_example(monkeypatch):
    monkeypatch.chdir(EXAMPLES_DIRECTORY)

    def analyse_with_overrides(name, **overrides):
        return analyse(**read_config(EXAMPLES_DIRECTORY / f"{name}.yaml") | overrides)

    return analyse_with_overrides


def get_posterior_values(analysis, *columns):
    return list(analysis.tables["posterior"].iloc[-1][list(columns)])


def test_shootings_example_matches_published_posterior(analyse_example):
    analysis = analyse_example("shootings-2015-2021")
    values = get_posterior_values(analysis, "shape", "rate", "mean", "lower", "upper")
    assert values == pytest.approx([6994, 7.005, 998.43, 978.87, 1018.15], abs=0.005)


def test_single_total_example_has_posterior_and_forecast_but_no_checks(analyse_example):
    analysis = analyse_example("traffic-accidents", interval=0.95)
    values = get_posterior_values(analysis, "shape", "rate", "mean")
    assert values == pytest.approx([55, 10.5, 5.24], abs=0.005)
    assert len(analysis.tables["counts"]) == 1
    assert analysis.tables["checks"].empty
    assert "These checks do not apply" in extract_text(analysis.to_html())
    total = analysis.summary["forecast"]["total"]
    assert (total["period"], total["lower"], total["upper"]) == ("total", 34, 74)


def test_pumps_example_matches_published_group_means(analyse_example):
    analysis = analyse_example("pumps")
    groups = analysis.tables["groups"].sort_values("group", key=lambda names: names.astype(int))
    published_means = [0.0597, 0.1021, 0.0890, 0.1157, 0.600, 0.608, 0.890, 0.895, 1.588, 1.995]
    assert list(groups["mean"]) == pytest.approx(published_means, rel=0.02)
    text = extract_text(analysis.to_html())
    assert "year" not in text
    assert "shooting" not in text
    assert "no prior predictive" in text


def test_shootings_by_state_example_matches_raw_counts(monkeypatch, real_data):
    monkeypatch.chdir(EXAMPLES_DIRECTORY)
    config = read_config(EXAMPLES_DIRECTORY / "shootings-by-state.yaml")
    config["source"] = real_data / "fatal-force/v2-2024-04.csv"
    analyses = config.pop("analyses")
    national, by_state, by_race = (analyse(**config | overrides) for overrides in analyses.values())
    assert national.groups is None
    assert national.counts.total_count == by_state.counts.total_count == 9253
    raw_rates = by_state.tables["groups"].set_index("group").raw
    assert (len(raw_rates), raw_rates.idxmin(), raw_rates.idxmax()) == (51, "RI", "NM")
    rate_ratio = by_race.tables["groups"].set_index("group").reference_ratio.B
    assert rate_ratio == pytest.approx(2193 / 41_104_200 / (4197 / 191_697_647), rel=0.001)


def test_horse_kicks_fit_constant_rate(real_data):
    analysis = analyse(
        real_data / "counts/horse-kicks.csv",
        columns={"date": "year", "count": "deaths"},
        exposure={"per_row": 1, "unit": "corps-year"},
        filter={"fisher": "yes"},
    )
    assert get_posterior_values(analysis, "mean") == pytest.approx([0.61], abs=0.005)
    assert analysis.summary["checks"]["passed"]
    assert analysis.tables["rootogram"].observed.sum() == 20


def test_airline_accidents_fit_constant_rate_but_deaths_are_overdispersed(real_data):
    table = pd.read_csv(real_data / "counts/airlines.csv")
    assert all(check.passed for check in check_counts(table.fatal_accidents).values())
    assert not check_counts(table.passenger_deaths)["dispersion"].passed
    posterior = apply_conjugate_update(JEFFREYS_GAMMA, table.fatal_accidents.sum(), len(table))
    assert posterior.predict(1).interval(0.95) == (14, 34)


def test_coal_disasters_match_published_change_point(real_data):
    series = make_series(pd.read_csv(real_data / "counts/coal.csv").disasters)
    change_point = fit_change_point(series.count, series.exposure, prior=(1, 1))
    mean_year = 1851 + change_point.start_indices @ change_point.after.weight
    assert mean_year == pytest.approx(1891.07, abs=0.005)
    assert change_point.before.mean == pytest.approx(3.064, abs=0.0005)
    assert change_point.after.mean == pytest.approx(0.922, abs=0.0005)
    assert fit_dynamic_model(series).compute_lasting_change() == (
        "fall",
        pytest.approx(1, abs=0.01),
    )


def test_seat_belt_law_lowers_adjusted_rate(real_data):
    summary = analyse(
        real_data / "counts/seatbelts.csv",
        columns={"count": "DriversKilled", "exposure": "kms"},
        period="month",
        before_after="1983-02",
        forecast={"threshold": 150},
    ).summary
    assert summary["before_after"]["periods_after"] == 23
    assert summary["moving"]["cycles"] == ["year"]
    assert 0.75 < summary["before_after"]["adjusted"]["median"] < 0.9
    assert 0 < summary["forecast"]["next"]["p_above_threshold"] < 0.1


def test_projection_is_omitted_when_current_year_has_gap(tmp_path):
    days = list_days("2016-01-01", "2021-10-01")
    path = tmp_path / "log.csv"
    path.write_text(make_event_log(3 * days))
    assert analyse(path).summary["projection"]["median"] == pytest.approx(3 * 365, rel=0.01)
    path.write_text(make_event_log(3 * (days[:-240] + days[-120:])))
    assert analyse(path).summary["projection"] is None


def test_analysis_without_complete_period_has_no_estimate(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(make_event_log(list_days("2020-01-01", "2020-05-01")))
    analysis = analyse(path, prior={"shape": 1, "rate": 1})
    assert "No year is usable yet" in extract_text(analysis.to_html())
    assert analysis.summary["estimate"] is None
    assert analysis.forecast is None
