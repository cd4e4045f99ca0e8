"""Measure the dynamic model's error rates, power and coverage where the truth is known.

Each `measure_` function with a `run_count` simulates that many series, and returns proportions.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark_series import (
    INTERVAL_PROBABILITY,
    SEED,
    load_real_series,
    make_dated_series,
    print_row,
    simulate_counts,
)
from scipy import signal

import eventrate
from eventrate.analysis.before_after import select_default_window
from eventrate.analysis.season import build_season_table
from eventrate.config.prior import JEFFREYS_PRIOR
from eventrate.models.dynamic.baseline import compute_baselines
from eventrate.models.dynamic.contrasts import Comparison
from eventrate.models.dynamic.fit import DynamicFit, fit_dynamic_model
from eventrate.models.rate_ratio import RateRatio, estimate_rate_ratio
from eventrate.series import CountSeries, FloatArray

ANOMALY_SIGNIFICANCE_LEVEL = 0.05  # two-sided
OUTBREAK_SIGNIFICANCE_LEVEL = 0.01  # upper tail only
OUTBREAK_TEST_WEEKS = 40  # the last weeks of each series in series/outbreaks.csv.gz
PERIODS_PER_BASELINE_FIT = 20  # a fit for every week would take half an hour
EPIDEMIC_HORIZON_WEEKS = 8
SEAT_BELT_LAW_INDEX = 169  # February 1983, in the monthly "uk-road" series
# A placebo date has at least two years of data before it, and one year after it.
MIN_MONTHS_BEFORE_PLACEBO = 24
MIN_MONTHS_AFTER_PLACEBO = 12


def is_change_reported(fit: DynamicFit) -> bool:
    return fit.compute_lasting_change()[1] >= fit.change_threshold


def is_last_count_anomalous(series: CountSeries) -> bool:
    (baseline,) = compute_baselines(series, [len(series) - 1], JEFFREYS_PRIOR).values()
    return bool(baseline.count.compute_mid_p_value(series.count[-1]) <= ANOMALY_SIGNIFICANCE_LEVEL)


def measure_yearly_series(
    initial_rate: float, growth: float, year_count: int, dispersion: float, run_count: int
) -> pd.Series:
    """Simulate yearly counts whose rate grows exponentially.

    Args:
        initial_rate: Expected count in the first year.
        growth: Relative change in the rate each year.
        year_count: Length of each series.
        dispersion: Ratio of a count's variance to its mean.
        run_count: Number of series.
    """
    rng = np.random.default_rng(SEED)
    true_rate = initial_rate * (1 + growth) ** np.arange(year_count)
    true_log_ratio = np.log(true_rate[-1] / initial_rate)
    outcomes = []
    for _ in range(run_count):
        series = make_dated_series(simulate_counts(rng, true_rate, dispersion))
        fit = fit_dynamic_model(series)
        rate_lower, rate_upper = np.exp(fit.underlying[-1].interval(INTERVAL_PROBABILITY))
        lower, upper = fit.log_ratios[Comparison.CHANGE].interval(INTERVAL_PROBABILITY)
        outcomes.append(
            {
                "change_reported": is_change_reported(fit),
                "rate_covered": rate_lower <= true_rate[-1] <= rate_upper,
                "growth_covered": lower <= true_log_ratio <= upper,
                "anomaly_reported": is_last_count_anomalous(series),
            }
        )
    return pd.DataFrame(outcomes).mean()


def measure_false_changes_from_monthly_seasonality(run_count: int) -> float:
    """Simulate 18 to 23 months with an annual cycle and no trend."""
    rng = np.random.default_rng(SEED)
    change_reported = []
    for _ in range(run_count):
        months = np.arange(rng.integers(18, 24))
        phase = 2 * np.pi * (months / 12 + rng.random())
        base_rate = 10 ** rng.uniform(1, 4)
        amplitude = rng.uniform(0.1, 1)
        counts = simulate_counts(rng, base_rate * np.exp(amplitude * np.sin(phase)))
        change_reported.append(
            is_change_reported(fit_dynamic_model(make_dated_series(counts, "month")))
        )
    return np.mean(change_reported)


def measure_false_changes_from_daily_seasonality(run_count: int) -> float:
    """Simulate 2 to 3 years of days with weak seasonality, AR(1) noise, holidays and no trend."""
    rng = np.random.default_rng(SEED)
    change_reported = []
    for _ in range(run_count):
        days = np.arange(rng.integers(740, 1200))
        amplitude = 10 ** rng.uniform(-1.5, -0.6)
        phase = 2 * np.pi * (days / 365 + rng.random())
        autocorrelation = rng.uniform(0, 0.8)
        innovation_sd = rng.uniform(0, 0.4) * np.sqrt(1 - autocorrelation**2)
        innovations = rng.normal(0, innovation_sd, len(days))
        noise = signal.lfilter([1], [1, -autocorrelation], innovations)
        annual_cycle = np.sin(phase) + 0.4 * np.sin(2 * phase + rng.uniform(0, 6))
        weekday_effects = rng.normal(0, 0.12, 7)
        base_rate = 10 ** rng.uniform(1.5, 4)
        is_holiday = rng.random(len(days)) < 0.015
        mean = np.exp(amplitude * (annual_cycle + noise) + weekday_effects[days % 7])
        mean *= base_rate * np.where(is_holiday, 0.75, 1)
        counts = simulate_counts(rng, mean)
        change_reported.append(
            is_change_reported(fit_dynamic_model(make_dated_series(counts, "day")))
        )
    return np.mean(change_reported)


def measure_false_changes_from_excess_wave(run_count: int, seed: int = SEED) -> float:
    """Simulate 4 years of weekly deaths that end near or after the peak of a temporary excess."""
    rng = np.random.default_rng(seed)
    weeks = np.arange(208)
    change_reported = []
    for _ in range(run_count):
        annual_cycle = 0.12 * np.cos(2 * np.pi * (weeks / 52.18 + rng.random()))
        noise = signal.lfilter([1], [1, -0.7], rng.normal(0, 0.02, len(weeks)))
        wave_sd_weeks = rng.uniform(3, 7)
        distance_from_peak = (weeks - weeks[-1]) / wave_sd_weeks + rng.uniform(-0.5, 2)
        excess_factor = 1 + rng.uniform(0.3, 2) * np.exp(-(distance_from_peak**2) / 2)
        base_rate = 10 ** rng.uniform(2, 3.7)
        counts = simulate_counts(rng, base_rate * np.exp(annual_cycle + noise) * excess_factor)
        change_reported.append(
            is_change_reported(fit_dynamic_model(make_dated_series(counts, "week")))
        )
    return np.mean(change_reported)


def simulate_epidemic_series(rng: np.random.Generator) -> CountSeries:
    """Return 2 to 3 years of weeks, with peaks of 5 to 100 times the baseline 14 to 42 apart."""
    weeks = np.arange(rng.integers(118, 188))
    peak_weeks = np.cumsum(rng.uniform(14, 42, 15)) - 20
    distance_from_peak = (weeks[:, None] - peak_weeks) / rng.uniform(2, 5, len(peak_weeks))
    asymmetry = np.where(distance_from_peak > 0, 1.5, 1)  # a wave falls more slowly than it rises
    wave_profiles = np.cosh(distance_from_peak / asymmetry) ** -2
    peak_heights = 10 ** rng.uniform(0.7, 2, len(peak_weeks))
    base_rate = 10 ** rng.uniform(0.5, 3)
    mean = (1 + wave_profiles @ peak_heights) * base_rate * rng.lognormal(0, 0.05, len(weeks))
    return make_dated_series(simulate_counts(rng, mean, dispersion=2), "week")


def measure_epidemic_series(run_count: int) -> pd.Series:
    """Simulate irregular epidemic waves, with no seasonality and no lasting change."""
    rng = np.random.default_rng(SEED)
    outcomes = []
    for _ in range(run_count):
        series = simulate_epidemic_series(rng)
        fit = fit_dynamic_model(series[:-EPIDEMIC_HORIZON_WEEKS])
        holdout = series[-EPIDEMIC_HORIZON_WEEKS:]
        lower, upper = (
            fit.predict_periods(holdout.exposure).predict(1).interval(INTERVAL_PROBABILITY)
        )
        outcomes.append(
            {
                "seasonality_reported": len(build_season_table(fit)) > 0,
                "change_reported": is_change_reported(fit),
                "forecast_coverage": np.mean((lower <= holdout.count) & (holdout.count <= upper)),
            }
        )
    return pd.DataFrame(outcomes).mean()


def measure_power_for_halving(run_count: int) -> float:
    """Simulate four years at 100 events a month, and then one year at 50."""
    rng = np.random.default_rng(SEED)
    mean = np.repeat([100.0, 50], [48, 12])
    change_reported = []
    for _ in range(run_count):
        series = make_dated_series(simulate_counts(rng, mean), "month")
        change_reported.append(is_change_reported(fit_dynamic_model(series)))
    return np.mean(change_reported)


def measure_directions_in_level_series(run_count: int) -> float:
    """Simulate constant rates by day, week and month, with variances of 1 to 4 times the mean."""
    rng = np.random.default_rng(SEED)
    has_direction = []
    for run in range(run_count):
        frequency = ("day", "week", "month")[run % 3]
        periods = pd.period_range("2001", periods=rng.integers(20, 150), freq=frequency[0].upper())
        days = (periods.end_time - periods.start_time).days + 1
        mean = 10 ** rng.uniform(0, 3) * days.to_numpy() / days[0]
        counts = simulate_counts(rng, mean, dispersion=(1, 2, 4, 1)[run % 4])
        table = pd.DataFrame({"date": periods.start_time, "count": counts})
        analysis = eventrate.analyse(
            table, columns={"count": "count"}, period=frequency, use_provisional=True
        )
        has_direction.append(analysis.moving.recent.previous.direction != "unclear")
    return np.mean(has_direction)


def measure_anomaly_power_after_outlier(run_count: int) -> float:
    """Simulate nine years at 100 events, one of which is doubled, and then one year at 150."""
    rng = np.random.default_rng(SEED)
    anomaly_reported = []
    for _ in range(run_count):
        mean = np.append(np.full(9, 100.0), 150)
        mean[rng.integers(8)] = 200
        series = make_dated_series(simulate_counts(rng, mean))
        anomaly_reported.append(is_last_count_anomalous(series))
    return np.mean(anomaly_reported)


def compute_upper_tail_probabilities(series: CountSeries, period_count: int) -> FloatArray:
    """Return the anomaly test's one-sided p-value for each period, as of when it was the latest.

    Args:
        series: The counts.
        period_count: Number of periods to test, at the end of the series.
    """
    indices = list(range(len(series) - period_count, len(series)))
    fit_count = -(-period_count // PERIODS_PER_BASELINE_FIT)
    baselines = compute_baselines(series, indices, JEFFREYS_PRIOR, fit_count)
    return np.array(
        [
            baselines[index].count.compute_mid_p_value(series.count[index], "high")
            for index in indices
        ]
    )


def load_salmonella_outbreak(data_directory: Path) -> CountSeries:
    """Return Germany's weekly Salmonella Newport cases, ending with the 2011 outbreak's 4 weeks."""
    table = pd.read_csv(data_directory / "counts/salmonella-newport.csv")
    weekly_cases = table.groupby("week").cases.sum()
    return make_dated_series(weekly_cases[:"2011-11-21"], "week")


def measure_outbreak_detection(data_directory: Path, stride: int = 1) -> tuple[float, float, float]:
    """Return the sensitivity per outbreak, and the false alarm rate per week without one.

    A third value is the sensitivity at the threshold whose false alarm rate is exactly the nominal.

    Args:
        data_directory: Value of EVENTRATE_TEST_DATA.
        stride: Use only every `stride`-th of the simulated series.
    """
    table = pd.read_csv(data_directory / "series/outbreaks.csv.gz")
    outbreak_p_values = []
    quiet_p_values = []
    for _, rows in list(table.groupby("series"))[::stride]:
        series = make_dated_series(rows["count"], "week", rows.date.iloc[0])
        p_values = compute_upper_tail_probabilities(series, OUTBREAK_TEST_WEEKS)
        is_outbreak = rows.outbreak.to_numpy()[-OUTBREAK_TEST_WEEKS:] > 0
        if is_outbreak.any():
            outbreak_p_values.append(p_values[is_outbreak].min())
        quiet_p_values.extend(p_values[~is_outbreak])
    matched_threshold = np.quantile(quiet_p_values, OUTBREAK_SIGNIFICANCE_LEVEL)
    return (
        np.mean(np.array(outbreak_p_values) <= OUTBREAK_SIGNIFICANCE_LEVEL),
        np.mean(np.array(quiet_p_values) <= OUTBREAK_SIGNIFICANCE_LEVEL),
        np.mean(np.array(outbreak_p_values) <= matched_threshold),
    )


def estimate_effect(series: CountSeries, intervention_index: int) -> RateRatio:
    """Return the adjusted rate ratio of `series`, for an intervention at `intervention_index`."""
    is_after = np.arange(len(series)) >= intervention_index
    window = select_default_window(is_after, series.per_year)
    expected_count = fit_dynamic_model(replace(series, used=~is_after)).predict_total(
        series.exposure[window]
    )
    return estimate_rate_ratio(series.count[window].sum(), expected_count, INTERVAL_PROBABILITY)


def measure_placebo_effect_rate(series: CountSeries, stride: int) -> float:
    """Return the proportion of dates, `stride` months apart, at which the interval excludes 1."""
    last_index = len(series) - MIN_MONTHS_AFTER_PLACEBO
    indices = range(MIN_MONTHS_BEFORE_PLACEBO, last_index + 1, stride)
    ratios = [estimate_effect(series, index) for index in indices]
    return np.mean([not ratio.lower <= 1 <= ratio.upper for ratio in ratios])


def print_simulation_results(run_count: int = 200) -> None:
    """Print the tables of simulated series. The slower scenarios use a fraction of `run_count`."""
    # Each scenario is an initial rate, a growth, a number of years and a dispersion.
    scenarios = [
        (rate, 0, year_count, dispersion)
        for dispersion in (1, 4)
        for rate in (3, 30, 1000)
        for year_count in (5, 10)
    ]
    scenarios += [(rate, growth, 10, 1) for growth in (0.02, 0.05, 0.15) for rate in (30, 1000)]
    scenarios += [(30, 0.15, 6, 1), (30, -0.1, 10, 1)]
    for rate, growth, year_count, dispersion in scenarios:
        proportions = measure_yearly_series(rate, growth, year_count, dispersion, run_count)
        percentages = [f"{proportion:.1%}" for proportion in proportions]
        print_row(rate, f"{growth:+.0%}", year_count, dispersion, *percentages)

    for label, measure, divisor in (
        ("False changes: monthly seasonality", measure_false_changes_from_monthly_seasonality, 4),
        ("False changes: daily seasonality", measure_false_changes_from_daily_seasonality, 2),
        ("False changes: excess wave", measure_false_changes_from_excess_wave, 2),
        ("Directions in level series", measure_directions_in_level_series, 1),
        ("Power: halving", measure_power_for_halving, 2),
        ("Power: anomaly after an outlier", measure_anomaly_power_after_outlier, 1),
    ):
        print_row(label, f"{measure(run_count // divisor):.1%}")
    proportions = measure_epidemic_series(run_count // 2)
    print_row("Epidemics", *(f"{name} {value:.0%}" for name, value in proportions.items()))


def print_real_data_results(data_directory: Path) -> None:
    """Print the results for outbreaks, the seat-belt law and placebo dates in `data_directory`."""
    p_values = compute_upper_tail_probabilities(load_salmonella_outbreak(data_directory), 4)
    print_row("Salmonella", *(f"{p_value:.1g}" for p_value in p_values))
    rates = (f"{rate:.2%}" for rate in measure_outbreak_detection(data_directory))
    print_row("Outbreak sensitivity, false alarms, sensitivity at 1%", *rates)
    series_by_name = load_real_series(data_directory)
    for name in ("uk-road/DriversKilled", "uk-road/rear"):
        print_row(name, estimate_effect(series_by_name[name], SEAT_BELT_LAW_INDEX))
    for name, series in series_by_name.items():
        if series.per_year == 12:
            untreated = series[:SEAT_BELT_LAW_INDEX] if name.startswith("uk-road") else series
            print_row("Placebo", name, f"{measure_placebo_effect_rate(untreated, stride=5):.0%}")
