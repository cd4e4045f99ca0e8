"""Measure holidays, excess counts and the recent direction on real surveillance data."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark_series import INTERVAL_PROBABILITY, make_dated_series, print_row

import eventrate
from eventrate.calendar import Calendar, get_midpoints
from eventrate.holiday_dates import list_holidays
from eventrate.models.dynamic.fit import fit_dynamic_model
from eventrate.series import CountSeries, FloatArray

EXCESS_COUNTRIES = ["United Kingdom", "Spain", "Belgium", "Netherlands", "Norway"]
EXCESS_WINDOW = {"date": "2020-W11", "end": "2020-W24"}
PLACEBO_WEEKS = 14
# Indices from 2015-W01: every 13 weeks from 2018-W01, and ending within 2019.
PLACEBO_STARTS = range(157, 261 - PLACEBO_WEEKS + 1, 13)


def load_england_deaths(data_directory: Path, holidays: str | tuple = ()) -> CountSeries:
    """Return England and Wales's weekly death registrations, up to the end of 2019."""
    table = pd.read_csv(data_directory / "surveillance/england-wales-deaths.csv")
    table = table[table.week_ending < "2020"]
    calendar = Calendar("week", week_start="saturday", holidays=holidays)
    first_day = np.datetime64(table.week_ending.iloc[0], "D").astype(int)
    first_period = int(calendar.get_period_index(first_day))
    series = replace(
        make_dated_series(table.deaths, "week"), calendar=calendar, first_period=first_period
    )
    edges = series.get_edges(0, len(series))
    exposure = calendar.compute_years_between(edges[:-1], edges[1:])
    return replace(series, time=get_midpoints(edges), exposure=exposure)


def measure_holiday_forecasts(series: CountSeries, indices: range) -> pd.DataFrame:
    """Return each week's forecast error, and whether it is outside its 95% interval."""
    holidays = np.array(list_holidays("GB-ENG", 2017, 2019), "M8[D]").astype(int)
    holiday_indices = series.calendar.get_period_index(holidays) - series.first_period
    has_holiday = np.isin(range(len(series)), [holiday_indices, holiday_indices + 1])
    rows = []
    for index in indices:
        fit = fit_dynamic_model(series[:index])
        predictive = fit.predict_periods(series.exposure[[index]])[0].predict(1)
        lower, upper = predictive.interval(0.95)
        count = series.count[index]
        error = count - float(predictive.quantile(0.5))
        rows.append((error, not lower <= count <= upper, has_holiday[index]))
    return pd.DataFrame(rows, columns=["error", "is_outside", "has_holiday"])


def print_holiday_results(data_directory: Path) -> None:
    """Print the one-week errors in 2018 and 2019, without and with a holiday calendar."""
    for holidays in ((), "GB-ENG"):
        series = load_england_deaths(data_directory, holidays)
        weeks = measure_holiday_forecasts(series, range(len(series) - 104, len(series)))
        holiday_weeks = weeks[weeks.has_holiday]
        outside = f"{holiday_weeks.is_outside.sum()} of {len(holiday_weeks)}"
        print_row(holidays or "none", f"{weeks.error.abs().mean():.0f}", outside)


def predict_by_regression(count: FloatArray, start: int) -> float:
    """Return a window's total from least squares on year and week, fitted to the earlier years."""
    calendar = pd.date_range("2014-12-29", periods=start + PLACEBO_WEEKS, freq="7D").isocalendar()
    year = calendar.year.to_numpy(int)
    design = np.column_stack(
        [year - year[0], np.eye(52)[np.minimum(calendar.week.to_numpy(int), 52) - 1]]
    )
    is_fitted = year < year[start]
    coefficients = np.linalg.lstsq(design[is_fitted], count[: len(year)][is_fitted])[0]
    return float(np.sum(design[start:] @ coefficients))


def measure_placebo_windows(count: FloatArray) -> list[dict[str, float]]:
    """Return the relative errors of both methods, and whether the interval holds the count."""
    series = make_dated_series(count, "week", "2014-12-29")
    rows = []
    for start in PLACEBO_STARTS:
        window = series[start : start + PLACEBO_WEEKS]
        predictive = fit_dynamic_model(series[:start]).predict_total(window.exposure).predict(1)
        lower, upper = predictive.interval(INTERVAL_PROBABILITY)
        observed = window.count.sum()
        rows.append(
            {
                "start": start,
                "holds_zero": lower <= observed <= upper,
                "error": abs(float(predictive.quantile(0.5)) / observed - 1),
                "regression_error": abs(predict_by_regression(count, start) / observed - 1),
            }
        )
    return rows


def estimate_country_excess(data_directory: Path, country: str) -> dict:
    """Return `summary["before_after"]["excess"]` for the first wave of 2020."""
    analysis = eventrate.analyse(
        data_directory / "surveillance/weekly-deaths.csv",
        columns={"date": "week", "count": "deaths"},
        filter={"country": country},
        period="week",
        before_after=EXCESS_WINDOW,
    )
    return analysis.summary["before_after"]["excess"]


def print_excess_results(data_directory: Path) -> None:
    """Print the excess deaths of 2020's first wave, and the errors in placebo windows."""
    for country in EXCESS_COUNTRIES:
        excess = estimate_country_excess(data_directory, country)
        print_row(country, *(f"{excess[key]:,}" for key in ("median", "lower", "upper")))
    table = pd.read_csv(data_directory / "surveillance/weekly-deaths.csv")
    windows = pd.DataFrame(
        window
        for _, rows in table.groupby("country")
        for window in measure_placebo_windows(rows.deaths.to_numpy(float))
    )
    errors = (f"{windows[name].median():.2%}" for name in ("error", "regression_error"))
    print_row(f"{len(windows)} placebo windows", f"{windows.holds_zero.mean():.0%}", *errors)


def analyse_mpox(data_directory: Path, as_of: str) -> eventrate.Analysis:
    """Analyse New York City's daily mpox diagnoses, as they were reported by a date."""
    return eventrate.analyse(
        data_directory / "delays/mpox.csv",
        columns={"date": "date", "reported": "reported", "count": "count"},
        period="day",
        as_of=as_of,
    )


def print_recent_results(data_directory: Path) -> None:
    """Print the direction of mpox on each date from 25 July to 20 September 2022."""
    for day in pd.date_range("2022-07-25", "2022-09-20").strftime("%F"):
        moving = analyse_mpox(data_directory, day).moving
        if moving:
            previous = moving.recent.previous
            peak = moving.recent.peak
            print_row(day, previous.direction, f"{previous.ratio.median:.2f}", peak and peak.period)
