"""Simulated event logs with reporting delays. Days are numbered from START."""

from datetime import timedelta

import numpy as np
import pandas as pd

import eventrate
from eventrate.models.nowcast.triangle import ReportingTriangle

START = pd.Timestamp("2021-01-04")  # a Monday
COLUMNS = {"date": "date", "reported": "reported"}


def simulate_log(daily_rates, mean_delay=3.0, seed=0):
    """Return a log with a Poisson count on each day, and geometric delays."""
    rng = np.random.default_rng(seed)
    days = np.repeat(np.arange(len(daily_rates)), rng.poisson(daily_rates))
    delays = rng.geometric(1 / (1 + mean_delay), len(days)) - 1
    event_dates = START + pd.to_timedelta(days, "D")
    report_dates = START + pd.to_timedelta(days + delays, "D")
    return pd.DataFrame({"date": event_dates, "reported": report_dates})


def get_date(day):
    return START.date() + timedelta(day)


def get_timestamp(day):
    return pd.Timestamp(get_date(day))


def analyse_as_of(log, day, period="day", **config):
    return eventrate.analyse(log, columns=COLUMNS, period=period, as_of=get_date(day), **config)


def select_vintage(log, day):
    """Return the events reported by `day`, without their report dates."""
    return log[log.reported <= get_timestamp(day)][["date"]]


def build_triangle(log, vintage_days):
    event_days = (log.date - START).dt.days.to_numpy()
    report_days = (log.reported - START).dt.days.to_numpy()
    step_count = vintage_days[-1] + 1
    counts = [
        np.bincount(event_days[report_days <= day], minlength=step_count) for day in vintage_days
    ]
    is_covered = np.ones(step_count, bool)
    return ReportingTriangle(np.array(counts, float), np.array(vintage_days), is_covered, 7)


def get_statuses(analysis):
    return analysis.tables["counts"].set_index("period").status


def get_reason_codes(analysis):
    return analysis.counts.periods.set_index("period").reason_code


def get_notice_codes(analysis):
    return [notice.code for notice in analysis.counts.notices]
