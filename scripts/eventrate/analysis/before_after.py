"""Estimate the effect of an intervention at a given date, as an interrupted time series."""

from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum, auto

import numpy as np
import pandas as pd

from eventrate import period_labels
from eventrate.analysis.checks import Checks
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.excess import Counterfactual, estimate_excess
from eventrate.analysis.groups.controls import (
    ControlledEffect,
    compare_with_controls,
    tabulate_arms,
)
from eventrate.analysis.result import StageResult
from eventrate.calendar import to_date
from eventrate.config.prior import Prior
from eventrate.config.schema import InterventionSettings
from eventrate.errors import ConfigError
from eventrate.models.dynamic.fit import MIN_FITTED_PERIODS
from eventrate.models.rate_ratio import RateRatio, estimate_crude_ratio
from eventrate.series import BoolArray

# Applies to yearly data, where a window of one year would hold a single count.
MIN_DEFAULT_WINDOW_PERIODS = 3


class BeforeAfterCode(StrEnum):
    END_BEFORE_DATE = auto()


@dataclass(frozen=True)
class BeforeAfter(StageResult):
    """The result of `compare_before_after`. An estimate is None if the data are insufficient."""

    date: date
    periods_before: int = 0
    periods_after: int = 0
    crude: RateRatio | None = None  # rate after / rate before
    counterfactual: Counterfactual | None = None  # observed against forecast counts
    controlled: ControlledEffect | None = None  # treated groups against control groups

    @property
    def adjusted(self) -> RateRatio | None:
        """The observed count over the forecast."""
        return self.counterfactual.ratio if self.counterfactual else None


def compare_before_after(
    counts: PeriodCounts,
    checks: Checks,
    prior: Prior,
    intervention: InterventionSettings | None,
    suppress_below: int | None,
    interval_probability: float,
    seed: int,
) -> BeforeAfter | None:
    """Return the crude, adjusted and controlled rate ratios, or None without an intervention.

    Args:
        counts: Count and exposure of each period.
        checks: Result of `check_posterior`.
        prior: The `prior` setting.
        intervention: The `before_after` setting.
        suppress_below: Group counts below this are not published.
        interval_probability: Probability of each central interval.
        seed: Seed for the comparison with control groups.
    """
    if intervention is None:
        return None
    if not counts.timeline:
        return BeforeAfter(period_labels.parse_span(intervention.date)[0], tables={})

    calendar = counts.timeline.calendar
    series = counts.series
    intervention_day, _ = calendar.parse_span(intervention.date)
    start_days = counts.periods.start.to_numpy()
    stop_days = calendar.get_period_start(start_days, 1)
    # A period that straddles the intervention, or the end of the window, is left out.
    is_before = series.used & (stop_days <= intervention_day)
    is_after = series.used & (start_days >= intervention_day)
    if intervention.end:
        _, stop_day = calendar.parse_span(intervention.end)
        if stop_day <= intervention_day:
            raise ConfigError(
                f"before_after.end: {intervention.end} is before before_after.date, "
                f"{intervention.date}.",
                BeforeAfterCode.END_BEFORE_DATE,
            )
        is_after &= stop_days <= stop_day
    result = BeforeAfter(
        date=to_date(intervention_day),
        periods_before=int(is_before.sum()),
        periods_after=int(is_after.sum()),
        tables={},
    )
    if not (result.periods_before and result.periods_after):
        return result

    crude = estimate_crude_ratio(series, is_before, is_after, interval_probability)
    if checks.failed:
        # The interval assumes Poisson counts with a constant rate on each side.
        crude = replace(crude, lower=None, upper=None)
    result = replace(result, crude=crude)
    tables = {}
    if result.periods_before >= MIN_FITTED_PERIODS:
        window = is_after if intervention.end else select_default_window(is_after, series.per_year)
        counterfactual, tables["excess"] = estimate_excess(
            counts, is_before, window, prior.shape_and_rate, interval_probability
        )
        result = replace(result, counterfactual=counterfactual)

    treated = intervention.treated or []
    if treated:
        controlled = compare_with_controls(
            counts, (is_before, is_after), treated, suppress_below, interval_probability, seed
        )
        result = replace(result, controlled=controlled)
    tables["before_after"] = _build_ratio_table(result)
    if result.controlled and result.controlled.before:  # None if counts are suppressed
        tables["treated"] = tabulate_arms(counts, is_before, treated)
    return replace(result, tables=tables)


def select_default_window(is_after: BoolArray, periods_per_year: int) -> BoolArray:
    """Return the mask of the first year of `is_after`, or of MIN_DEFAULT_WINDOW_PERIODS if longer.

    A year covers one seasonal cycle. A longer forecast is too uncertain for a useful comparison.

    Args:
        is_after: Mask of the used periods after the intervention.
        periods_per_year: Frequency of the series.
    """
    stop_index = np.argmax(is_after) + max(periods_per_year, MIN_DEFAULT_WINDOW_PERIODS)
    return is_after & (np.arange(len(is_after)) < stop_index)


def _build_ratio_table(result: BeforeAfter) -> pd.DataFrame:
    ratios = {
        "crude": result.crude,
        "adjusted": result.adjusted,
        "controlled": result.controlled.ratio if result.controlled else None,
    }
    return pd.DataFrame(
        {"ratio": name, "median": ratio.median, "lower": ratio.lower, "upper": ratio.upper}
        for name, ratio in ratios.items()
        if ratio
    )
