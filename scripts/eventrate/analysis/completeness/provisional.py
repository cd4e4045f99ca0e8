"""Mark the periods that late reports may still change, and nowcast them if the delay is known."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd

from eventrate.aggregation.panel import CountPanel, Timeline
from eventrate.aggregation.status import (
    REASON_TEXTS,
    PeriodStatus,
    StatusReason,
    mark_provisional_from,
)
from eventrate.analysis.completeness.codes import CompletenessCode
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.completeness.exposure import (
    adjust_for_incomplete_reporting,
    compute_final_exposure,
)
from eventrate.analysis.completeness.recent_drop import mark_recent_drop
from eventrate.analysis.completeness.reporting_delay import ReportingDelay, VintageHistory
from eventrate.analysis.completeness.triangles import (
    ReportingData,
    build_from_history,
    build_from_report_dates,
)
from eventrate.analysis.completeness.vintages import append_vintage
from eventrate.calendar import DayArray, to_day_number
from eventrate.config import AggregationSettings
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.issues import ValidationIssue
from eventrate.models.nowcast.predictive import compute_nowcast
from eventrate.models.nowcast.triangle import TAIL_QUANTILE, ReportingTriangle, TimeSteps
from eventrate.series import BoolArray, FloatArray

# A period is complete when its unreported fraction is within a tolerance: this multiple of the
# Poisson coefficient of variation of a typical count, clipped to the bounds below.
TOLERANCE_CV_MULTIPLE = 0.25
MIN_TOLERANCE = 0.005
MAX_TOLERANCE = 0.02
# The typical count is a mean over this many periods, or 7 times as many if time steps are days.
TYPICAL_COUNT_PERIODS = 8
# An old period is incomplete if the latest vintages added both this count and this fraction to it.
RECENT_VINTAGES = 2
MIN_RECENT_INCREASE = 3
MIN_RECENT_INCREASE_FRACTION = 0.05
# How far a nowcast extends beyond the latest reports. A source that is silent longer has ended.
MAX_NOWCAST_DAYS = 92
# Short data understate the delay, so a period must be this multiple of the tail's delay old.
SHORT_HISTORY_DELAY_MULTIPLE = 2
MAX_MISTYPED_FUTURE_ROWS = 2  # with more rows after `as_of`, the file is a later vintage
UNBOUNDED_DAY = np.iinfo(np.int32).max

AWAITING_REPORTS_TEXT = "Late reports may still come, to judge by how long earlier ones took"
INSUFFICIENT_HISTORY_NOTICE = ValidationIssue(
    CompletenessCode.INSUFFICIENT_DELAY_HISTORY,
    "There is too little history to tell how long reports take, so there is no nowcast, "
    "and the counts may still rise.",
)


def _compute_unreported_fraction(triangle: ReportingTriangle, edges: TimeSteps) -> FloatArray:
    """Return each period's expected unreported fraction, assuming a constant rate."""
    ages = np.arange(triangle.latest_step, -1, -1)
    by_step = np.ones(max(edges[-1], len(ages)))
    by_step[: len(ages)] = 1 - triangle.min_reported_fraction[np.minimum(ages, triangle.max_delay)]
    cumulative = np.append(0, np.cumsum(by_step))
    return np.diff(cumulative[edges.clip(min=0)]) / np.diff(edges)


def _compute_tolerance(triangle: ReportingTriangle, edges: TimeSteps) -> FloatArray:
    period_lengths = np.diff(edges)
    recent_step_count = TYPICAL_COUNT_PERIODS * triangle.cycle_length * period_lengths[-1]
    recent_counts = triangle.counts[-1, triangle.is_covered][-recent_step_count:]
    typical_count = recent_counts.mean() * period_lengths
    tolerance = TOLERANCE_CV_MULTIPLE / np.sqrt(typical_count + 1)
    return np.clip(tolerance, MIN_TOLERANCE, MAX_TOLERANCE)


def _detect_unexpected_increases(triangle: ReportingTriangle, edges: TimeSteps) -> BoolArray:
    """Return whether each period has recently grown, at an age in the tail of the delay."""
    baseline_vintage = -1 - RECENT_VINTAGES
    cumulative = triangle.counts[[baseline_vintage, -1]].cumsum(axis=1)
    cumulative = np.pad(cumulative, ((0, 0), (1, 0)))
    clipped_edges = edges.clip(0, cumulative.shape[1] - 1)
    baseline_count, latest_count = np.diff(cumulative[:, clipped_edges])
    increase = latest_count - baseline_count
    is_large = increase >= MIN_RECENT_INCREASE
    is_large &= increase > MIN_RECENT_INCREASE_FRACTION * latest_count
    tail_delay = triangle.get_delay_quantile(TAIL_QUANTILE)
    return is_large & (edges[1:] <= triangle.vintage_steps[baseline_vintage] + 1 - tail_delay)


def _find_first_incomplete_period(data: ReportingData, day_edges: DayArray) -> int:
    """Return its index, or the number of periods if all are complete."""
    triangle = data.triangle
    edges = data.get_time_step(day_edges)
    unreported_fraction = _compute_unreported_fraction(triangle, edges)
    is_incomplete = unreported_fraction > _compute_tolerance(triangle, edges)
    is_incomplete |= (edges[1:] > triangle.latest_step + 1) | (day_edges[1:] > data.vintage_day)
    first_index = int(np.argmax(np.append(is_incomplete, True)))
    # A lengthening delay first appears as reports for periods that were estimated to be complete.
    is_increasing = _detect_unexpected_increases(triangle, edges)
    while first_index and is_increasing[first_index - 1]:
        first_index -= 1
    return first_index


def _clear_default_settle_days(periods: pd.DataFrame) -> pd.DataFrame:
    """Mark as used the periods that were provisional only by the default `settle_days`."""
    is_cleared = (periods.reason_code == StatusReason.AWAITING_SETTLE_DAYS) & (periods.exposure > 0)
    return periods.assign(
        status=periods.status.mask(is_cleared, PeriodStatus.USED.value),
        reason=periods.reason.mask(is_cleared, REASON_TEXTS[StatusReason.COMPLETE]),
        reason_code=periods.reason_code.mask(is_cleared, StatusReason.COMPLETE.value),
        complete=periods.complete | is_cleared,
    )


def _get_day_edges(
    counts: PeriodCounts, timeline: Timeline, data: ReportingData, window_stop: int
) -> DayArray:
    """Return the periods' edges, extended to the vintage date unless the source has ended."""
    calendar = timeline.calendar
    start_index = int(calendar.get_period_index(counts.periods.start.iloc[0]))
    stop_index = start_index + len(counts.periods)
    last_day = min(data.vintage_day, to_day_number(counts.vintage.as_of), window_stop - 1)
    if (counts.is_log or counts.reports) and last_day - timeline.stop <= MAX_NOWCAST_DAYS:
        stop_index = max(stop_index, int(calendar.get_period_index(last_day)) + 1)
    return calendar.get_start_day(np.arange(start_index, stop_index + 1))


def _get_nowcast_stop(timeline: Timeline, data: ReportingData, window_stop: int) -> int:
    """Return the day number by which a period must end to have a nowcast."""
    observed_stop = int(data.get_start_day(data.triangle.latest_step + 1))
    if timeline.calendar.period == "year":
        # The remainder of the current year depends on the season, which the projection models.
        return min(max(data.vintage_day + 1, observed_stop), window_stop)
    return min(observed_stop + MAX_NOWCAST_DAYS, window_stop)


def _apply_reporting_delay(
    counts: PeriodCounts,
    timeline: Timeline,
    data: ReportingData,
    settings: AggregationSettings,
    window_stop: int,
) -> PeriodCounts:
    """Set the statuses from the delay, unless `settle_days` is set, and nowcast."""
    day_edges = _get_day_edges(counts, timeline, data, window_stop)
    if settings.settle_days is None:
        first_index = _find_first_incomplete_period(data, day_edges)
        periods = mark_provisional_from(
            _clear_default_settle_days(counts.periods),
            first_index,
            AWAITING_REPORTS_TEXT,
            StatusReason.AWAITING_REPORTS,
        )
        counts = replace(counts, periods=periods)
    else:
        complete_indices = np.flatnonzero(counts.periods.complete)
        first_index = int(np.max(complete_indices, initial=-1)) + 1

    day_edges = day_edges[first_index:]
    nowcast_stop = _get_nowcast_stop(timeline, data, window_stop)
    edges = data.get_time_step(day_edges[day_edges <= nowcast_stop])
    nowcast = None
    adjusted_series = None
    if len(edges) > 1:
        nowcast = compute_nowcast(data.triangle, edges)
        adjusted_series = adjust_for_incomplete_reporting(
            counts.series, first_index, compute_final_exposure(counts, settings), nowcast
        )
    reporting_delay = ReportingDelay(
        timeline.frequency,
        data.triangle,
        data.delay_distribution,
        first_index,
        edges,
        nowcast,
        adjusted_series,
    )
    return replace(counts, reporting_delay=reporting_delay)


def _mark_by_observed_delays(
    counts: PeriodCounts, timeline: Timeline, data: ReportingData
) -> PeriodCounts:
    """Set the statuses conservatively, where there is insufficient history for a nowcast."""
    tail_delay = data.delay_distribution.quantile(TAIL_QUANTILE)
    max_incomplete_age = max(SHORT_HISTORY_DELAY_MULTIPLE * tail_delay - 1, 0)
    first_day = data.get_start_day(data.get_time_step(data.vintage_day) - max_incomplete_age)
    start_index = int(timeline.calendar.get_period_index(counts.periods.start.iloc[0]))
    first_index = max(int(timeline.calendar.get_period_index(first_day)) - start_index, 0)
    periods = mark_provisional_from(
        counts.periods, first_index, AWAITING_REPORTS_TEXT, StatusReason.AWAITING_REPORTS
    )
    return replace(counts, periods=periods)


def _is_truncated_by_as_of(counts: PeriodCounts, settings: AggregationSettings) -> bool:
    """Return whether the file is later than `as_of`, and so holds reports not received by then."""
    row_count = counts.reconciliation.outcomes.get(ExclusionReason.DATED_AFTER_AS_OF, 0)
    return bool(settings.as_of) and row_count > MAX_MISTYPED_FUTURE_ROWS


def mark_provisional_periods(
    panel: CountPanel,
    settings: AggregationSettings,
    history: VintageHistory | None,
    data_hash: str | None,
) -> PeriodCounts:
    """Revise the statuses of the latest periods to allow for late reports.

    The delay is estimated from the report dates, or else from the vintage history. Until there is
    sufficient history, a drop in the latest counts is provisional.

    Args:
        panel: The counts, with statuses from the configured or default `settle_days`.
        settings: If `settle_days` is set, the statuses are not changed.
        history: The vintages that earlier runs recorded, if any.
        data_hash: A digest of the source's bytes. None if the data are not a vintage of the source,
            as with an offline copy.
    """
    counts = PeriodCounts.from_panel(panel)
    timeline = counts.timeline
    if not timeline:
        return counts
    window_end = settings.window.end
    window_stop = timeline.calendar.parse_span(window_end)[1] if window_end else UNBOUNDED_DAY

    data = None
    if not counts.reports:
        if data_hash and not _is_truncated_by_as_of(counts, settings):
            daily_counts = pd.Series(timeline.daily_counts, timeline.days)
            history = append_vintage(
                history, timeline.frequency, counts.vintage.first_seen, data_hash, daily_counts
            )
            data = build_from_history(history, counts, window_stop) if history else None
        counts = replace(counts, vintage_history=history)
    elif len(counts.reports.day):
        data = build_from_report_dates(timeline, counts.reports, counts.vintage, window_stop)

    if data and data.triangle.has_sufficient_history:
        counts = _apply_reporting_delay(counts, timeline, data, settings, window_stop)
    else:
        if counts.reports:
            counts = replace(counts, notices=[*counts.notices, INSUFFICIENT_HISTORY_NOTICE])
        if settings.settle_days is None:
            if counts.reports and data:
                counts = _mark_by_observed_delays(counts, timeline, data)
            counts = mark_recent_drop(counts)

    has_new_statuses = not counts.periods.status.equals(panel.periods.status)
    depends_on_date = counts.reporting_delay or has_new_statuses
    if depends_on_date and counts.vintage.is_live and not settings.as_of:
        next_day = counts.vintage.as_of + timedelta(days=1)
        counts = replace(counts, timeline=replace(timeline, recheck_on=next_day))
    return replace(counts, final_exposure=compute_final_exposure(counts, settings))
