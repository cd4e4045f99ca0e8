"""The group models on real data, against published values where there are any."""

import numpy as np
import pandas as pd
import pytest
from group_tables import analyse_group_matrix

from eventrate import analyse
from eventrate.models.hierarchical.homogeneity import run_homogeneity_test
from eventrate.models.hierarchical.overdispersion import Dispersion
from eventrate.models.hierarchical.pooling import create_gamma_hyperprior, fit_pooled_rates

POST_EXPORT = "fatal-force/export-2024-12.csv"


def test_pooled_reactor_trip_rates_match_published_fit(real_data):
    table = pd.read_csv(real_data / "counts/reactor-trips.csv", comment="#", index_col="plant")
    count, exposure = table.to_numpy(float).T
    pooled = fit_pooled_rates(count, exposure, create_gamma_hyperprior((1, 1), (0.0625, 0.0625)))
    estimates = pd.DataFrame(pooled.summarise_posteriors(0.9), columns=table.index)
    assert list(estimates["Callaway"]) == pytest.approx([4.97, 2.87, 7.51], rel=0.02)
    assert list(estimates["Salem 1"]) == pytest.approx([2.94, 1.65, 4.57], rel=0.02)
    chi_square, p_value = run_homogeneity_test(
        count, exposure, Dispersion.from_poisson(len(count)), np.random.default_rng(0)
    )
    assert chi_square == pytest.approx(378.5, abs=0.05)
    assert p_value < 0.01


def test_standardised_rates_match_fay_and_feuer(real_data):
    analysis = analyse(
        real_data / "counts/down-syndrome.csv",
        columns={
            "group": "birth_order",
            "stratum": "mother_age",
            "count": "cases",
            "exposure": "births",
        },
        exposure={"per": 1e5},
        interval=0.95,
    )
    table = analysis.tables["groups"].sort_values("group")
    assert table.filter(like="standardised").round(1).to_numpy().tolist() == [
        [92.3, 80.4, 105.8],
        [91.2, 82.4, 100.9],
        [85.1, 77.2, 94.2],
        [92.7, 80.0, 114.7],
        [75.5, 67.7, 188.3],
    ]
    assert table.raw.is_monotonic_increasing
    assert table["mean"].idxmin() == table.index[-1]


def test_pooled_interval_of_largest_city_covers_its_raw_rate(real_data):
    table = analyse(real_data / POST_EXPORT, columns={"group": ["city", "state"]}).tables["groups"]
    highest = table.iloc[0]
    assert (highest.group, highest["count"]) == ("Los Angeles, CA", 157)
    assert highest.lower < 15.7 < highest.upper
    assert highest.current_lower < 15.7 < highest.current_upper
    assert table.group.str.startswith("Springfield, ").sum() > 3


def test_reference_ratio_by_race_uses_census_populations(real_data):
    census = {"Black": 41_104_200, "White": 191_697_647, "Hispanic": 62_080_044}
    populations = pd.DataFrame({"race": census.keys(), "population": census.values()})
    table = analyse(
        real_data / POST_EXPORT,
        columns={"group": "race"},
        exposure={"source": populations},
        bad_rows="set_aside",
        reference="White",
    ).tables["groups"]
    assert round(table.set_index("group").reference_ratio.Black, 2) == 2.49
    assert set(table.group) == {*census, "Unknown"}


def test_rise_in_missing_labels_is_not_reported_as_falling_rates(real_data):
    analysis = analyse(real_data / "fatal-force/v2-2024-04.csv", columns={"group": "race"})
    summary = analysis.summary["groups"]
    assert (summary["newest"]["period"], summary["newest"]["unusual"]) == ("2023", [])
    assert summary["trends"]["falling"] == []
    assert "1.9% of events in 2015, and for 26% in 2023" in summary["sentences"]["unknown"]


def test_pooled_state_forecasts_score_better_than_separate_fits(real_data):
    separate_fits_crps = 3.02
    events = pd.read_csv(real_data / POST_EXPORT)
    counts = pd.crosstab(events.state, events.date.str[:4]).to_numpy()
    scores = []
    for year_count in range(3, 10):
        forecast = analyse_group_matrix(counts[:, :year_count]).groups.trends.forecast
        scores.append(forecast.crps(counts[:, year_count]))
    assert np.mean(scores) < separate_fits_crps
