"""Helpers for tests of summary.json and the report's text."""

import numpy as np
import pandas as pd
from support import extract_text

from eventrate import analyse
from eventrate.report.page import render_report

PANDAS_FREQUENCIES = {"year": "YS", "quarter": "QS", "month": "MS", "week": "W-MON", "day": "D"}


def simulate_counts(mean, seed=1):
    return np.random.default_rng(seed).poisson(mean)


def make_wave_means():
    """Return 200 weekly means, with epidemic waves that fit no seasonal pattern."""
    weeks = np.arange(200)
    waves = [(6, 5000, 3), (48, 550, 8), (78, 100, 5), (98, 850, 3), (126, 90, 7), (150, 150, 5)]
    return 12 + sum(
        height * np.exp(-(((weeks - peak_week) / width) ** 2) / 2)
        for peak_week, height, width in waves
    )


def analyse_counts(counts, period="year", start="2010-01-01", **config):
    """Analyse one count for each period from `start`."""
    dates = pd.date_range(start, periods=len(counts), freq=PANDAS_FREQUENCIES[period])
    table = pd.DataFrame({"date": dates, "n": counts})
    return analyse(table, columns={"date": "date", "count": "n"}, period=period, **config)


def render_html(analysis):
    """Render the report without its figures, which take most of the time."""
    return render_report(analysis.context, {}, analysis.snapshots, analysis.summary, None)


def render_text(analysis):
    return extract_text(render_html(analysis))


def render_header_text(analysis):
    """Return the text of the report's first screen."""
    return extract_text(render_html(analysis), until="</header>")
