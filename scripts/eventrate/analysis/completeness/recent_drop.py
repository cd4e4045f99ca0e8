"""Mark a drop in the latest counts as provisional, where the reporting delay is unknown.

At the end of a recent vintage, a lower rate cannot be distinguished from late reports.
"""

from dataclasses import replace

import numpy as np

from eventrate.aggregation.status import StatusReason, mark_provisional_from
from eventrate.analysis.completeness.codes import CompletenessCode
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.calendar import to_day_number
from eventrate.ingest.issues import ValidationIssue
from eventrate.models.dynamic.filtering import ForwardFilter
from eventrate.models.dynamic.fit import MIN_FITTED_PERIODS, fit_dynamic_model
from eventrate.models.dynamic.integration import BASELINE_INTEGRATION
from eventrate.series import CountSeries, IndexArray

# A period that ended at least this many days before the vintage is taken to be complete.
MAX_RECENT_AGE_DAYS = {"day": 28, "week": 56, "month": 100, "quarter": 130, "year": 180}
# One-sided, and higher than the anomaly test's, so that any count it would flag is marked first.
SIGNIFICANCE_LEVEL = 0.025
# If a drop spans all the recent periods, and there are at least MIN_PERIODS_TO_EXTEND of them, the
# delay may be longer, so the search is repeated with the age limit multiplied.
MIN_PERIODS_TO_EXTEND = 4
EXTENDED_AGE_MULTIPLE = 4
# These bound the run time.
MAX_CANDIDATE_STARTS = 14
MAX_FITTED_PERIODS = 400
RECENT_DROP_TEXT = "Lower than expected at the end of a fresh copy, which may be late reporting"


def _find_drop_start(series: CountSeries, recent: IndexArray) -> int | None:
    """Return the first index in `recent` from which the total count is significantly low."""
    count, exposure = series.observed
    fit = fit_dynamic_model(series[: recent[0]], settings=BASELINE_INTEGRATION)
    forward = ForwardFilter(fit, series)
    states = {index: state for index, state, _ in forward.iterate_states(recent[-1] + 1)}

    def compute_p_value(start: int, stop: int) -> float:
        horizon = forward.get_periods(start, stop), exposure[start:stop]
        by_period = states[start].predict_periods(*horizon)
        total = states[start].predict_total(*horizon)
        is_last_low = count[stop - 1] < by_period.mean[-1]
        total_count = count[start:stop].sum()
        return float(total.predict(1).cdf(total_count)) if is_last_low else 1.0

    drop_start = None
    # After the most significant drop is removed, the periods before it are tested in turn.
    while len(recent):
        lengths = np.geomspace(1, len(recent), MAX_CANDIDATE_STARTS).round().astype(int)
        starts = recent[-np.unique(lengths)]
        p_values = [compute_p_value(start, recent[-1] + 1) for start in starts]
        if min(p_values) > SIGNIFICANCE_LEVEL:
            break
        drop_start = int(starts[np.argmin(p_values)])
        recent = recent[recent < drop_start]
    return drop_start


def mark_recent_drop(counts: PeriodCounts) -> PeriodCounts:
    """Make the latest periods provisional, with a notice, if their total is below its forecast.

    Args:
        counts: The counts of a source whose reporting delay is unknown.
    """
    if not counts.timeline:
        return counts
    calendar = counts.timeline.calendar
    vintage = counts.vintage
    offset = max(len(counts.series) - MAX_FITTED_PERIODS, 0)
    series = counts.series[offset:]
    period_stops = calendar.get_period_start(counts.periods.start[offset:], 1)
    vintage_day = to_day_number(vintage.as_of if vintage.is_live else vintage.first_seen)
    testable = np.flatnonzero(series.used)[MIN_FITTED_PERIODS:]
    age_days = vintage_day - period_stops[testable]
    max_age_days = MAX_RECENT_AGE_DAYS[calendar.period]
    recent = testable[age_days < max_age_days]
    start = _find_drop_start(series, recent) if len(recent) else None
    if start is None:
        return counts
    if start == recent[0] and len(recent) >= MIN_PERIODS_TO_EXTEND:
        extended = testable[age_days < EXTENDED_AGE_MULTIPLE * max_age_days]
        start = min(start, _find_drop_start(series, extended) or start)

    first_index = offset + start
    periods = mark_provisional_from(
        counts.periods, first_index, RECENT_DROP_TEXT, StatusReason.RECENT_DROP
    )
    notice = ValidationIssue(
        CompletenessCode.RECENT_DROP,
        f"The counts from {counts.labels[first_index]} on are lower than expected. That may be "
        "late reporting, so they are provisional. If they are final, set `settle_days: 0`.",
    )
    return replace(counts, periods=periods, notices=[*counts.notices, notice])
