"""The projection stage: the current year's total, and earlier years' counts by the same date."""

from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import pandas as pd

from eventrate.aggregation.panel import Timeline
from eventrate.aggregation.status import DEFAULT_SETTLE_DAYS, MAX_MISSING_FRACTION, PeriodStatus
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.horizon import build_horizon
from eventrate.analysis.moving import MovingRate
from eventrate.analysis.result import StageResult, Tables, to_json_value
from eventrate.calendar import Calendar, DayArray, get_midpoints, to_date
from eventrate.config.schema import ForecastSettings
from eventrate.models.distributions import NegativeBinomialMixture, get_tail_probabilities
from eventrate.models.dynamic.fit import MIN_FITTED_PERIODS, DynamicFit, fit_dynamic_model
from eventrate.period_labels import MONTHS_PER_YEAR
from eventrate.series import CountSeries, FloatArray

# These keep the negative binomial's parameters positive and finite where no events remain.
MIN_MEAN = 1e-9
MIN_SD = 1e-12


@dataclass(frozen=True)
class EarlierYear:
    """A complete earlier year.

    Attributes:
        year: Its label.
        by_same_date: Its count up to the same date as `Projection.counted_to`.
        total: Its total count.
    """

    year: str
    by_same_date: float
    total: float


@dataclass(frozen=True)
class YearTotal:
    """A distribution of the year's total, as an observed count plus a predicted remainder."""

    observed: float
    remainder: NegativeBinomialMixture


@dataclass(frozen=True)
class Projection(StageResult):
    """The predicted total of the current, incomplete year.

    Attributes:
        year: The calendar year in which it starts.
        label: Its label, which may be that of a fiscal year.
        so_far: The count to date.
        counted_to: The last date in that count.
        fitted_to: The last date to which the model is fitted.
        median: The median of the total.
        lower: The lower bound of its interval.
        upper: The upper bound of its interval.
        record: The earlier year with the highest total. A tie goes to the later year.
        p_above_record: The probability that the total exceeds that year's.
        p_above_threshold: The probability that it exceeds `forecast.threshold`, if that is set.
        earlier: Every complete earlier year.
        totals: Distributions of the total. Each quantile is the maximum over them.
    """

    year: int
    label: str
    so_far: float
    counted_to: date
    fitted_to: date
    median: float
    lower: float
    upper: float
    record: EarlierYear | None
    p_above_record: float | None
    p_above_threshold: float | None
    earlier: list[EarlierYear]
    totals: list[YearTotal] = field(repr=False, kw_only=True)  # large arrays

    def quantile(self, p: float) -> float:
        """Return a quantile of the year's total.

        Args:
            p: A probability.
        """
        return _compute_quantile(self.totals, p)


@dataclass(frozen=True)
class _YearForecast:
    """A fitted model, and the periods after its last used one, up to the end of the year."""

    fit: DynamicFit
    edges: DayArray
    exposure: FloatArray
    complete_stop: int  # the day number before which the counts are final


def _compute_quantile(totals: list[YearTotal], p: float) -> float:
    return max(total.observed + float(total.remainder.quantile(p)) for total in totals)


def _compute_exceedance_probability(totals: list[YearTotal], threshold: float) -> float:
    probabilities = []
    for total in totals:
        min_remainder = np.floor(threshold - total.observed) + 1
        probabilities.append(float(total.remainder.at_least(min_remainder)))
    return max(probabilities)


def _get_period_edges(calendar: Calendar, start: int, stop: int) -> DayArray:
    """Return the edges of the periods that overlap the days from `start` up to `stop`."""
    first_index, last_index = calendar.get_period_index([start, stop - 1]).tolist()
    return calendar.get_start_day(np.arange(first_index, last_index + 2))


def _count_overlap_days(edges: DayArray, start: int, stop: int) -> DayArray:
    return np.diff(np.clip(edges, start, stop))


def _extend_forecast(
    counts: PeriodCounts, fit: DynamicFit, forecast_settings: ForecastSettings, year_stop: int
) -> _YearForecast:
    """Extend the horizon of the published forecast to the end of the year."""
    assert counts.timeline
    calendar = counts.timeline.calendar
    period_stops = calendar.get_period_start(counts.periods.start.to_numpy(), 1)
    edges = _get_period_edges(calendar, period_stops[fit.last_index], year_stop)
    period_count = len(edges) - 1
    horizon = build_horizon(counts, forecast_settings.model_copy(update={"periods": period_count}))
    complete_stop = period_stops[counts.periods.complete.to_numpy(bool)].max()
    return _YearForecast(fit, edges, horizon.exposure[:period_count], int(complete_stop))


def _get_settle_days(counts: PeriodCounts, timeline: Timeline, configured_days: int | None) -> int:
    if configured_days is not None:
        return configured_days
    if counts.reporting_delay:
        return counts.reporting_delay.settle_days
    return DEFAULT_SETTLE_DAYS["year" if counts.is_log else timeline.frequency]


def _fit_subannual_forecast(
    counts: PeriodCounts, timeline: Timeline, settle_days: int, year_stop: int
) -> _YearForecast | None:
    """Fit shorter periods, since annual counts show neither the season nor the current year."""
    periods = counts.periods
    frequency = "month" if timeline.frequency == "day" else timeline.frequency
    calendar = timeline.calendar.with_frequency(frequency)
    edges = _get_period_edges(calendar, timeline.start, year_stop)
    starts = edges[:-1]
    stops = edges[1:]
    year_indices = np.maximum(periods.start.to_numpy().searchsorted(starts, "right") - 1, 0)
    is_year_omitted = periods.status.isin([PeriodStatus.EXCLUDED, PeriodStatus.MISSING]).to_numpy()
    is_complete = stops <= timeline.stop - settle_days
    used = is_complete & (starts >= timeline.start) & ~is_year_omitted[year_indices]
    for gap_start, gap_stop in timeline.missing_intervals:
        used &= (stops <= gap_start) | (starts >= gap_stop)
    if used.sum() < MIN_FITTED_PERIODS:
        return None
    count = timeline.count_events(starts, stops)
    exposure = timeline.calendar.compute_years_between(starts, stops)
    first_period = int(calendar.get_period_index(edges[0]))
    time = get_midpoints(edges)
    fit = fit_dynamic_model(CountSeries(count, exposure, used, time, calendar, first_period))
    next_index = fit.last_index + 1
    complete_stop = int(stops[is_complete].max())
    return _YearForecast(fit, edges[next_index:], exposure[next_index:], complete_stop)


def _list_earlier_years(
    periods: pd.DataFrame, timeline: Timeline, year_edges: DayArray
) -> list[EarlierYear]:
    """Return the years that the data cover entirely. `year_edges` ends with the current year."""
    years = timeline.calendar.with_frequency("year")
    months = timeline.calendar.with_frequency("month")
    starts = year_edges[:-2]
    stops = year_edges[1:-1]
    current_month = months.get_period_index(timeline.stop - 1)
    same_months = current_month - MONTHS_PER_YEAR * np.arange(len(starts), 0, -1)
    day_of_month = timeline.stop - months.get_start_day(current_month)
    same_date_stops = np.minimum(
        months.get_start_day(same_months) + day_of_month, months.get_start_day(same_months + 1)
    )
    # A year with provisional periods is included, with its count so far.
    is_counted = (periods.complete | (periods.status == PeriodStatus.PROVISIONAL)).to_numpy(bool)
    incomplete_years = years.get_period_index(periods.start.to_numpy()[~is_counted])
    is_incomplete = np.isin(years.get_period_index(starts), incomplete_years)
    is_covered = (starts >= timeline.start) & ~is_incomplete
    labels = years.get_labels(starts[is_covered])
    counts_by_same_date = timeline.count_events(starts, same_date_stops)[is_covered]
    totals = timeline.count_events(starts, stops)[is_covered]
    return list(map(EarlierYear, labels, counts_by_same_date, totals, strict=True))


def _is_covered_to_date(periods: pd.DataFrame, timeline: Timeline, year_start: int) -> bool:
    """Return whether the data cover the current year from its start, without a long gap."""
    is_missing = (periods.status == PeriodStatus.MISSING) & (periods.start >= year_start)
    # If periods are years, the current one is partial, so its status does not show a gap.
    missing_days = sum(
        max(stop - max(start, year_start), 0) for start, stop in timeline.missing_intervals
    )
    max_missing_days = MAX_MISSING_FRACTION * (timeline.stop - year_start)
    return (
        timeline.start <= year_start and missing_days <= max_missing_days and not is_missing.any()
    )


def _predict_totals(
    timeline: Timeline, forecast: _YearForecast, year_start: int, year_stop: int
) -> list[YearTotal]:
    """Forecast from the end of the complete periods, and from the end of the data.

    The second takes the provisional counts as final, and so is a lower bound on the total.
    """
    edges = forecast.edges
    totals = []
    for cutoff_day in (max(forecast.complete_stop, year_start), timeline.stop):
        overlap = _count_overlap_days(edges, cutoff_day, year_stop) / np.diff(edges)
        remainder_mean = forecast.fit.predict_total(forecast.exposure * overlap)
        observed = float(timeline.count_events(year_start, cutoff_day))
        totals.append(YearTotal(observed, remainder_mean.predict(1)))
    return totals


def _predict_total_with_nowcast(
    counts: PeriodCounts, forecast: _YearForecast, year_start: int, year_stop: int
) -> YearTotal:
    """Add the fitted periods' unreported events to the forecast of the later periods."""
    timeline = counts.timeline
    delay = counts.reporting_delay
    assert timeline and delay and delay.nowcast
    nowcast_starts = counts.periods.start[delay.first_index : forecast.fit.last_index + 1]
    period_count = len(nowcast_starts)
    nowcast_edges = timeline.calendar.get_period_start(
        nowcast_starts.iloc[0], np.arange(period_count + 1)
    )
    overlap = _count_overlap_days(nowcast_edges, year_start, year_stop) / np.diff(nowcast_edges)
    unreported = delay.nowcast.unreported[:period_count]

    edges = forecast.edges
    future = NegativeBinomialMixture.poisson(0)
    if len(edges) > 1:
        overlap_days = _count_overlap_days(edges, year_start, year_stop)
        exposure = forecast.exposure * overlap_days / np.diff(edges)
        future = forecast.fit.predict_total(exposure).predict(1)

    # The extra-Poisson parts depend on one rate, so their standard deviations are summed.
    extra_poisson_variance = np.abs(unreported.sd**2 - unreported.mean)
    unreported_sd = np.sum(np.sqrt(extra_poisson_variance) * overlap)
    sd = unreported_sd + future.component_mean / np.sqrt(future.size) + MIN_SD
    mean = future.component_mean + np.sum(unreported.mean * overlap) + MIN_MEAN
    remainder = NegativeBinomialMixture((mean / sd) ** 2, mean, future.weight)
    return YearTotal(float(timeline.count_events(year_start, year_stop)), remainder)


def _build_tables(projection: Projection) -> Tables:
    row = {
        "year": projection.year,
        "label": projection.label,
        "so_far": to_json_value(projection.so_far),
        "counted_to": projection.counted_to.isoformat(),
        "fitted_to": projection.fitted_to.isoformat(),
        "median": to_json_value(projection.median),
        "lower": to_json_value(projection.lower),
        "upper": to_json_value(projection.upper),
        "record": projection.record.total if projection.record else None,
        "p_above_record": to_json_value(projection.p_above_record),
        "p_above_threshold": to_json_value(projection.p_above_threshold),
    }
    tables = {"projection": pd.DataFrame([row])}
    if projection.earlier:
        rows = [(year.year, year.by_same_date, year.total) for year in projection.earlier]
        tables["year_to_date"] = pd.DataFrame(rows, columns=["year", "by_same_date", "total"])
    return tables


def project_year(
    counts: PeriodCounts,
    moving: MovingRate | None,
    forecast_settings: ForecastSettings,
    settle_days: int | None,
    interval_probability: float,
) -> Projection | None:
    """Predict the total of the last year in the data.

    Args:
        counts: The counts by period.
        moving: The fitted moving rate. If periods are years, shorter periods are fitted instead.
        forecast_settings: The future exposure, and the threshold for `p_above_threshold`.
        settle_days: The config's `settle_days`, or None to use the estimated delay or the default.
        interval_probability: The probability of the interval.

    Returns:
        None if that year is complete or has a gap, or if there are too few periods to fit.
    """
    timeline = counts.timeline
    if not timeline or timeline.frequency == "year":
        return None
    years = timeline.calendar.with_frequency("year")
    year_edges = _get_period_edges(years, min(timeline.start, timeline.stop - 1), timeline.stop)
    year_start = int(year_edges[-2])
    if timeline.stop >= year_edges[-1]:
        return None
    if not _is_covered_to_date(counts.periods, timeline, year_start):
        return None
    # A row belongs to the year of its date, so a weekly table's year ends with an entire week.
    row_calendar = timeline.calendar.with_frequency(timeline.frequency)
    year_stop = int(_get_period_edges(row_calendar, year_start, year_edges[-1])[-1])

    forecast = None
    if counts.period == "year":
        settle_days = _get_settle_days(counts, timeline, settle_days)
        forecast = _fit_subannual_forecast(counts, timeline, settle_days, year_stop)
    elif moving:
        forecast = _extend_forecast(counts, moving.fit, forecast_settings, year_stop)
    if not forecast:
        return None
    uses_nowcast = forecast.fit.series.exposure_variance is not None
    if uses_nowcast:
        totals = [_predict_total_with_nowcast(counts, forecast, year_start, year_stop)]
    else:
        totals = _predict_totals(timeline, forecast, year_start, year_stop)

    lower_probability, upper_probability = get_tail_probabilities(interval_probability)
    earlier_years = _list_earlier_years(counts.periods, timeline, year_edges)
    record = max(reversed(earlier_years), key=lambda year: year.total, default=None)
    p_above_threshold = None
    if forecast_settings.threshold is not None:
        p_above_threshold = _compute_exceedance_probability(totals, forecast_settings.threshold)
    projection = Projection(
        year=to_date(year_start).year,
        label=years.get_labels(year_edges[-2:-1])[0],
        so_far=totals[-1].observed,
        counted_to=to_date(timeline.stop - 1),
        fitted_to=to_date(min(forecast.edges[0], timeline.stop) - 1),
        median=_compute_quantile(totals, 0.5),
        lower=_compute_quantile(totals, lower_probability),
        upper=_compute_quantile(totals, upper_probability),
        record=record,
        p_above_record=_compute_exceedance_probability(totals, record.total) if record else None,
        p_above_threshold=p_above_threshold,
        earlier=earlier_years,
        totals=totals,
        tables={},
    )
    return replace(projection, tables=_build_tables(projection))
