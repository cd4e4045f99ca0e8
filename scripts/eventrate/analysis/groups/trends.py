"""Each group's growth, current rate and forecast, among the events that have a label."""

from dataclasses import dataclass

import numpy as np

from eventrate.aggregation.suppression import round_significant
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.groups.panel import DETAIL_FIGURES, GroupPanel, name_interval_columns
from eventrate.models.distributions import (
    JEFFREYS_SHAPE,
    GammaMixture,
    NegativeBinomialMixture,
    get_tail_probabilities,
)
from eventrate.models.dynamic.fit import DynamicFit
from eventrate.models.hierarchical.comparison import adjust_for_false_discoveries
from eventrate.models.hierarchical.growth import Slopes, fit_slopes
from eventrate.models.hierarchical.levels import Levels, fit_levels
from eventrate.models.hierarchical.overdispersion import Dispersion, divide_or_zero
from eventrate.models.hierarchical.prediction import predict_counts
from eventrate.series import BoolArray, FloatArray

FALSE_DISCOVERY_RATE = 0.05  # among the groups reported as rising or falling
RECENT_EVENT_COUNT = 300  # the latest events, which predict the next period's labelled fraction
# A run of zeros at either end is reported if it has this fraction and number of the periods.
MIN_ZERO_RUN_FRACTION = 0.2
MIN_ZERO_RUN_PERIODS = 2
# A group did not exist during a leading run of zeros in which it would have had this many events.
MAX_EXPECTED_IN_ZERO_RUN = 50
MAX_LOG_GROWTH = 100  # prevents overflow in expm1
EPSILON = 1e-12  # keeps a Gamma's shape finite

Span = tuple[str, str]  # the labels of a first and a last period


@dataclass(frozen=True)
class Trends:
    """The groups' trends.

    Attributes:
        rising: The groups with a significant rise, by descending lower bound of growth.
        falling: Those with a significant fall, by ascending upper bound.
        false_discovery_rate: The bound that the selection controls.
        forecast_period: The label of the period after the last used one.
        silences: A long run of zeros at either end, for the first rising and falling groups.
        columns: Columns of groups.csv, for the compared groups.
        forecast: The compared groups' counts in `forecast_period`; None with `suppress_below`.
    """

    rising: list[str]
    falling: list[str]
    false_discovery_rate: float
    forecast_period: str
    zero_runs: dict[str, Span]
    columns: dict[str, FloatArray]
    forecast: NegativeBinomialMixture | None


@dataclass(frozen=True)
class UnknownShare:
    """The fraction of events in no compared group, at the start and the end of the series.

    Attributes:
        first: The fraction in the first window.
        last: The fraction in the last window.
        first_periods: The first window's label, or the labels of its first and last periods.
        last_periods: The same for the last window.
    """

    first: float
    last: float
    first_periods: list[str]
    last_periods: list[str]


def estimate_labelled_fraction(panel: GroupPanel) -> FloatArray:
    """Return each period's fraction of events in compared groups.

    One pseudo-event at the overall fraction smooths a period that has few.
    """
    labelled = panel.compared_count.sum(axis=0)
    total = panel.count.sum(axis=0)
    overall_fraction = (labelled.sum() + JEFFREYS_SHAPE) / (total.sum() + JEFFREYS_SHAPE)
    return (labelled + overall_fraction) / (total + 1)


def _get_endpoints(labels: list[str]) -> list[str]:
    return [labels[0]] if len(labels) == 1 else [labels[0], labels[-1]]


def compute_unknown_share(counts: PeriodCounts, panel: GroupPanel) -> UnknownShare | None:
    """Compare the first and last years, or the two halves of a shorter series.

    Returns None if no label is missing, a window has no events, or a small count would follow.
    """
    unknown = panel.count[~panel.is_compared].sum(axis=0)
    total = panel.count.sum(axis=0)
    length = min(counts.series.per_year, len(total) // 2)
    windows = [slice(length), slice(-length, None)]
    if not (unknown.any() and all(total[window].any() for window in windows)):
        return None
    fractions = np.array([unknown[window].sum() / total[window].sum() for window in windows])
    if panel.suppress_below:
        implied_counts = [unknown[window].sum() for window in windows]
        if len(total) > 2 * length:  # the overall count gives that between the windows
            implied_counts.append(unknown[length:-length].sum())
        is_suppressed = panel.is_latest_suppressed if length == 1 else panel.is_suppressed
        if min(implied_counts) < panel.suppress_below or is_suppressed[~panel.is_compared].any():
            return None
        fractions = round_significant(fractions, DETAIL_FIGURES)
    first_periods, last_periods = (_get_endpoints(counts.used_labels[window]) for window in windows)
    return UnknownShare(fractions[0], fractions[1], first_periods, last_periods)


def compute_common_variance(
    total_mean: float, total_sd: float, dispersion: Dispersion, share: FloatArray
) -> float:
    """Return the squared CV of the total's forecast, without the groups' sampling variance.

    Args:
        total_mean: The mean of the total's forecast.
        total_sd: Its standard deviation.
        dispersion: Each group's dispersion.
        share: Each group's share of the total.
    """
    sampling_variance = np.average(dispersion.factor, weights=share) * total_mean
    return max(total_sd**2 - sampling_variance, 0) / total_mean**2


def _forecast_total(counts: PeriodCounts, fit: DynamicFit) -> tuple[str, float, float]:
    """Return the next period's label, and its total's mean and sd at the last period's exposure."""
    assert counts.timeline
    calendar = counts.timeline.calendar
    series = counts.series
    boundaries = calendar.get_period_start(counts.periods.start[fit.last_index], np.arange(3))
    years = calendar.compute_years_between(boundaries[:-1], boundaries[1:])
    is_time_exposure = counts.is_population or not counts.has_exposure
    length_ratio = years[1] / years[0] if is_time_exposure else 1
    predictive = fit.predict_periods(series.exposure[[fit.last_index]] * length_ratio).predict(1)
    label = str(calendar.get_labels(boundaries[1:2])[0])
    return label, float(predictive.mean[0]), float(predictive.sd[0])


def _mark_existing(count: FloatArray, exposure: FloatArray, dispersion: Dispersion) -> BoolArray:
    """Return groups by periods: False during a leading run of zeros too long to be random."""
    has_started = np.cumsum(count, axis=1) > 0
    exposure_before = np.sum(exposure * ~has_started, axis=1)
    later_rate = divide_or_zero(count.sum(axis=1), np.sum(exposure * has_started, axis=1))
    expected_before = exposure_before * later_rate / dispersion.factor
    is_late_start = (
        (np.mean(~has_started, axis=1) >= MIN_ZERO_RUN_FRACTION)
        & (expected_before > MAX_EXPECTED_IN_ZERO_RUN)
        & (has_started.sum(axis=1) > 1)
    )
    return has_started | ~is_late_start[:, None]


def _find_zero_runs(labels: list[str], panel: GroupPanel, names: list[str]) -> dict[str, Span]:
    """Return each group's long run of zeros with exposure, at either end of the series."""
    min_length = max(MIN_ZERO_RUN_FRACTION * len(labels), MIN_ZERO_RUN_PERIODS)
    zero_runs = {}
    for name in names:
        index = panel.find_index(name)
        first_event, last_event = np.flatnonzero(panel.count[index])[[0, -1]]
        for start, stop in ((0, first_event), (last_event + 1, len(labels))):
            if stop - start >= min_length and panel.exposure[index][start:stop].all():
                zero_runs[name] = labels[start], labels[stop - 1]
    return zero_runs


def _summarise_growth(
    slopes: Slopes, exposure: FloatArray, interval_probability: float
) -> FloatArray:
    """Return rows of medians, lower bounds and upper bounds of the relative change per year."""
    probabilities = (0.5, *get_tail_probabilities(interval_probability))
    quantiles = [slopes.quantile(probability) for probability in probabilities]
    growth = np.expm1(np.minimum(quantiles, MAX_LOG_GROWTH))
    growth[:, np.sum(exposure > 0, axis=1) < 2] = np.nan
    return growth


def _summarise_current_rates(
    counts: PeriodCounts,
    panel: GroupPanel,
    fit: DynamicFit,
    levels: Levels,
    share: FloatArray,
    interval_probability: float,
) -> FloatArray:
    """Return rows of means, lower bounds and upper bounds of the total's rate times each level."""
    series = counts.series
    log_rate = fit.underlying[-1]
    expected_total = np.exp(log_rate.mean) * series.exposure[series.used][-1]
    labelled_count = panel.compared_count.sum(axis=0).sum()
    expected_labelled = expected_total * labelled_count / panel.count.sum(axis=0).sum()
    scale = expected_labelled / levels.compute_normaliser(panel.compared_exposure[:, -1])
    common_variance = float(log_rate.sd) ** 2
    # A group's share has (1 - share) of its count's relative variance, as in a binomial.
    other_share = 1 - share / share.sum()
    summaries = []
    start = 0
    for level in levels.current.iterate_posteriors():
        rows = slice(start, start + len(level.shape))
        start = rows.stop
        squared_cv = other_share[rows, None] / level.shape + levels.squared_bias[rows, None]
        shape = 1 / (squared_cv + common_variance + EPSILON)
        mean = level.shape / level.rate * scale
        rate = GammaMixture(shape, shape / mean, level.weight)
        summaries.append([rate.mean, *rate.interval(interval_probability)])
    return np.hstack(summaries)


def _forecast_groups(
    panel: GroupPanel, share: FloatArray, squared_cv: FloatArray, total_mean: float, total_sd: float
) -> NegativeBinomialMixture:
    """Divide the total's forecast among the compared groups."""
    total = panel.count.sum(axis=0)
    labelled = panel.compared_count.sum(axis=0)
    later_count = np.cumsum(total[::-1])[::-1] - total
    is_recent = later_count < RECENT_EVENT_COUNT
    mean = share * total_mean * labelled[is_recent].sum() / total[is_recent].sum()
    common_variance = compute_common_variance(total_mean, total_sd, panel.dispersion, share)
    other_share = 1 - share / share.sum()
    return predict_counts(mean, other_share * squared_cv + common_variance, panel.dispersion)


def _select_trending(
    panel: GroupPanel, slopes: Slopes, growth: FloatArray
) -> tuple[list[str], list[str]]:
    """Return the rising and the falling groups. The pooled and unpooled estimates must agree."""
    names = panel.names[panel.is_compared]
    is_significant = adjust_for_false_discoveries(slopes.p_value) <= FALSE_DISCOVERY_RATE
    is_reported = is_significant & ~panel.is_suppressed[panel.is_compared]

    def list_names(bound: FloatArray, unpooled: FloatArray) -> list[str]:
        rows = np.flatnonzero(is_reported & (bound > 0) & (unpooled > 0))
        order = np.argsort(-bound[rows], kind="stable")
        return names[rows[order]].tolist()

    _, lower, upper = growth
    return list_names(lower, slopes.unpooled), list_names(-upper, -slopes.unpooled)


def estimate_trends(
    counts: PeriodCounts, panel: GroupPanel, fit: DynamicFit, interval_probability: float
) -> Trends | None:
    """Return the trends, or None with too few periods, no events or no exposure in the last period.

    Args:
        counts: The aggregated counts.
        panel: The groups in the used periods.
        fit: The moving-rate model of the total.
        interval_probability: The probability in each central interval.
    """
    series = counts.series
    time = series.time[series.used]
    season = fit.seasonal_factor[series.used]
    labelled_fraction = estimate_labelled_fraction(panel)
    dispersion = panel.dispersion
    latest_exposure = panel.compared_exposure[:, -1]
    # A period that is an outlier for the total is downweighted for the groups too.
    count = panel.compared_count * fit.is_inlier
    exposure = panel.compared_exposure * fit.is_inlier
    slopes = fit_slopes(count, exposure * season * labelled_fraction, time, dispersion)
    if not (slopes and latest_exposure.any()):
        return None
    growth = _summarise_growth(slopes, exposure, interval_probability)
    rising, falling = _select_trending(panel, slopes, growth)

    # A group's opening counts as growth, but must not be extrapolated.
    existing_exposure = exposure * _mark_existing(count, exposure, dispersion)
    if not np.array_equal(existing_exposure, exposure):
        offset = existing_exposure * season * labelled_fraction
        slopes = fit_slopes(count, offset, time, dispersion) or slopes
    levels = fit_levels(count, existing_exposure, time, slopes, dispersion, panel.is_truncated)
    share, squared_cv = levels.predict_shares(latest_exposure, 1 / series.per_year)
    current = _summarise_current_rates(counts, panel, fit, levels, share, interval_probability)
    forecast_period, total_mean, total_sd = _forecast_total(counts, fit)
    forecast = _forecast_groups(panel, share, squared_cv, total_mean, total_sd)
    forecast_summary = [forecast.mean, *forecast.interval(interval_probability)]

    columns = {
        **name_interval_columns("growth", growth),
        **name_interval_columns("current", np.where(latest_exposure > 0, current, np.nan)),
        **name_interval_columns(
            "forecast", np.where(latest_exposure > 0, forecast_summary, np.nan)
        ),
    }
    if panel.suppress_below:
        columns = {
            name: round_significant(values, DETAIL_FIGURES) for name, values in columns.items()
        }
        zero_runs = {}  # a zero is a small count
    else:
        zero_runs = _find_zero_runs(counts.used_labels, panel, rising[:1] + falling[:1])
    return Trends(
        rising=rising,
        falling=falling,
        false_discovery_rate=FALSE_DISCOVERY_RATE,
        forecast_period=forecast_period,
        zero_runs=zero_runs,
        columns=columns,
        forecast=None if panel.suppress_below else forecast,
    )
