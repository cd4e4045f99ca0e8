"""Anomaly tests of the groups in one used period.

Each count is compared with its prediction from the group's earlier periods and the other groups'
counts in that period. The Benjamini-Hochberg procedure bounds the false discovery rate.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from eventrate.aggregation.suppression import round_significant
from eventrate.analysis.backtest import AnomalyTest
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.groups.panel import DETAIL_FIGURES, GroupPanel
from eventrate.analysis.groups.trends import compute_common_variance, estimate_labelled_fraction
from eventrate.analysis.result import StageResult
from eventrate.config.schema import AlertSettings
from eventrate.models.distributions import JEFFREYS_SHAPE, NegativeBinomialMixture
from eventrate.models.dynamic.fit import DynamicFit
from eventrate.models.hierarchical.comparison import adjust_for_false_discoveries
from eventrate.models.hierarchical.growth import fit_slopes
from eventrate.models.hierarchical.levels import fit_levels
from eventrate.models.hierarchical.overdispersion import estimate_dispersion
from eventrate.models.hierarchical.prediction import predict_leave_one_out
from eventrate.series import BoolArray

# The variance of the total's log rate between periods, if there is no forecast of the total.
DEFAULT_COMMON_VARIANCE = 0.15**2
MIN_COMMON_VARIANCE = 1e-4  # keeps the prior precision of the period effect finite
# Over two years of days. It bounds the cost of testing one earlier period.
MAX_HISTORY_PERIODS = 800


@dataclass(frozen=True)
class UnusualGroups(StageResult):
    """The groups whose count in one period is anomalous.

    Attributes:
        period: The period's label.
        unusual: The groups' names, by ascending p-value.
        unusual_hidden: The number of further anomalous groups, whose counts are suppressed.
        false_discovery_rate: The bound that the selection controls.
        hidden_directions: The directions of those suppressed groups' anomalies.
    """

    period: str
    unusual: list[str]
    unusual_hidden: int
    false_discovery_rate: float
    suppressed_directions: frozenset[str] = field(kw_only=True)


def get_direction(observed: float, expected: float) -> str:
    """Return "high" or "low", as in `alert.direction` and the summary's alerts.

    Args:
        observed: The count.
        expected: Its predictive mean.
    """
    return "high" if observed > expected else "low"


def _predict_last_period(
    counts: PeriodCounts,
    panel: GroupPanel,
    fit: DynamicFit | None,
    total_test: AnomalyTest | None,
    window: slice,
) -> NegativeBinomialMixture | None:
    """Predict the count of each compared group that has exposure in the panel's last period."""
    series = counts.series
    period_indices = np.flatnonzero(series.used)[window]
    time = series.time[period_indices]
    count = panel.compared_count
    exposure = panel.compared_exposure
    past_count = count[:, :-1]
    past_exposure = exposure[:, :-1]
    season = np.ones(len(time))
    if fit:
        season = fit.seasonal_factor[period_indices]
        # An outlier period in one group must not lower the other groups' shares.
        inlier_weight = fit.is_inlier[window][:-1]
        past_count = past_count * inlier_weight
        past_exposure = past_exposure * inlier_weight
    is_tested = exposure[:, -1] > 0
    if not (is_tested.any() and past_count.any()):
        return None

    dispersion = estimate_dispersion(past_count, past_exposure).take_maximum(panel.daily_dispersion)
    labelled_fraction = estimate_labelled_fraction(panel)
    past_offset = past_exposure * (season * labelled_fraction)[:-1]
    slopes = fit_slopes(past_count, past_offset, time[:-1], dispersion)
    levels = fit_levels(past_count, past_exposure, time[:-1], slopes, dispersion)
    share, squared_cv = levels.predict_shares(exposure[:, -1], time[-1] - time[-2])
    if total_test:
        expected_total = total_test.mean
        common_variance = compute_common_variance(total_test.mean, total_test.sd, dispersion, share)
    else:
        total_count = series.count[period_indices]
        total_exposure = series.exposure[period_indices]
        past_rate = (total_count[:-1].sum() + JEFFREYS_SHAPE) / total_exposure[:-1].sum()
        expected_total = past_rate * total_exposure[-1]
        common_variance = DEFAULT_COMMON_VARIANCE
    mean = share * expected_total * labelled_fraction[-1]
    return predict_leave_one_out(
        count[is_tested, -1],
        mean[is_tested],
        (squared_cv + levels.squared_bias)[is_tested],
        common_variance + MIN_COMMON_VARIANCE,
        dispersion[is_tested],
    )


def _suppress_table(table: pd.DataFrame, is_suppressed: BoolArray) -> pd.DataFrame:
    # An adjusted p-value can be a suppressed group's p-value, rescaled.
    table = table[~is_suppressed].reset_index(drop=True).drop(columns="adjusted_p_value")
    for column in ("expected", "p_value"):
        table[column] = round_significant(table[column].to_numpy(), DETAIL_FIGURES)
    return table


def find_unusual_groups(
    counts: PeriodCounts,
    panel: GroupPanel,
    fit: DynamicFit | None,
    total_test: AnomalyTest | None,
    alert_settings: AlertSettings,
    window: slice = slice(None),
    has_earlier_events: BoolArray | bool = False,
) -> UnusualGroups | None:
    """Test the last period of `panel`. Return None without exposure in it or events before it.

    Args:
        counts: The aggregated counts.
        panel: The groups in the used periods of `window`.
        fit: The moving-rate model of the total, for its season and outlier periods.
        total_test: The anomaly test of the total in that period, for its forecast.
        alert_settings: The direction and the false discovery rate.
        window: A slice of the used periods.
        has_earlier_events: Whether each compared group had an event before `window`.
    """
    predictive = _predict_last_period(counts, panel, fit, total_test, window)
    if predictive is None:
        return None
    is_tested = panel.compared_exposure[:, -1] > 0
    observed = panel.compared_count[is_tested, -1]
    p_value = predictive.tail_probability(observed, alert_settings.direction)
    adjusted_p_value = adjust_for_false_discoveries(p_value)
    is_single_event = (observed == 1) & (predictive.mean < 1)
    is_unusual = (adjusted_p_value <= alert_settings.rate) & ~is_single_event
    had_events = panel.compared_count[:, :-1].any(axis=1) | has_earlier_events
    had_exposure = panel.compared_exposure[is_tested, :-1].any(axis=1)
    table = pd.DataFrame(
        {
            "group": panel.names[panel.is_compared][is_tested],
            "observed": observed,
            "expected": predictive.mean,
            "p_value": p_value,
            "adjusted_p_value": adjusted_p_value,
            "unusual": is_unusual,
            "new": ~had_events[is_tested] & ((observed > 0) | ~had_exposure),
        }
    )
    is_suppressed = panel.is_latest_suppressed[panel.is_compared][is_tested]
    suppressed = table[is_suppressed & is_unusual]
    if panel.suppress_below:
        table = _suppress_table(table, is_suppressed)
    return UnusualGroups(
        period=counts.used_labels[window][-1],
        unusual=table[table.unusual].sort_values("p_value", kind="stable").group.tolist(),
        unusual_hidden=len(suppressed),
        false_discovery_rate=alert_settings.rate,
        suppressed_directions=frozenset(
            map(get_direction, suppressed.observed, suppressed.expected, strict=True)
        ),
        tables={"groups_newest": table},
    )


def find_unusual_groups_at(
    counts: PeriodCounts,
    panel: GroupPanel,
    fit: DynamicFit | None,
    total_test: AnomalyTest | None,
    alert_settings: AlertSettings,
    used_index: int,
) -> UnusualGroups | None:
    """Test the groups in an earlier period, as if it were the latest.

    Args:
        counts: The aggregated counts.
        panel: The groups in all used periods.
        fit: The moving-rate model of the total.
        total_test: The anomaly test of the total in that period.
        alert_settings: The direction and the false discovery rate.
        used_index: The period's index among the used periods.
    """
    window = slice(max(used_index - MAX_HISTORY_PERIODS, 0), used_index + 1)
    is_compared = panel.is_compared & panel.exposure[:, window].any(axis=1)
    if panel.omits_empty_groups:  # a group whose first event is later was not listed yet
        is_compared &= panel.count[:, : window.stop].any(axis=1)
    if used_index == 0 or is_compared.sum() < 2:
        return None
    has_earlier_events = panel.count[is_compared, : window.start].any(axis=1)
    window_panel = replace(
        panel,
        count=panel.count[:, window],
        exposure=panel.exposure[:, window],
        is_compared=is_compared,
    )
    return find_unusual_groups(
        counts, window_panel, fit, total_test, alert_settings, window, has_earlier_events
    )
