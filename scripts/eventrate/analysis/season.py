"""Tabulate the patterns over the year and over the week."""

import numpy as np
import pandas as pd

from eventrate.calendar import get_midpoints, to_date
from eventrate.models.dynamic.design import Term, build_design
from eventrate.models.dynamic.dynamics import DYNAMIC_COUNT
from eventrate.models.dynamic.fit import DynamicFit
from eventrate.period_labels import DAYS_PER_WEEK

# A pattern is reported if it is this many standard deviations from flat at some point.
MIN_PATTERN_SCORE = 3.0


def build_season_table(fit: DynamicFit) -> pd.DataFrame:
    """Return each clear pattern's factors, whose mean is 1, by position in its cycle.

    A position is a fraction of the year, or an ISO weekday. Holidays are not included.
    """
    series = fit.series
    edges = series.get_edges(fit.span.stop, fit.span.stop + series.per_year)
    design = build_design(series.calendar, edges)
    weekdays = [to_date(day).isoweekday() for day in edges[:DAYS_PER_WEEK]]
    cycles = {"week": (Term.WEEKDAY, np.array(weekdays, float))}
    if not fit.is_short:
        cycles = {"year": (Term.SEASON, get_midpoints(edges) % 1), **cycles}

    rows = []
    for cycle, (term, positions) in cycles.items():
        if term not in design.terms:
            continue
        matrix = design.matrix[: len(positions)] * (design.terms == term)
        loading = np.pad(matrix, ((0, 0), (DYNAMIC_COUNT, 0)))
        effects = [fit.state.project(row, 0) for row in loading]
        log_factor = np.array([effect.mean for effect in effects])
        sd = np.array([effect.sd for effect in effects])
        if cycle == "year":
            offset, variance = fit.screening.get_effects(edges)
            log_factor += offset
            sd = np.sqrt(sd**2 + variance)
        if np.any(np.abs(log_factor) > MIN_PATTERN_SCORE * sd):
            factor = np.exp(log_factor) / np.exp(log_factor).mean()
            rows += [(cycle, *pair) for pair in sorted(zip(positions, factor, strict=True))]
    return pd.DataFrame(rows, columns=["cycle", "position", "factor"])
