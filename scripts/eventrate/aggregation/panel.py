"""CountPanel, the result of aggregation and the input of every analysis, and its parts."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eventrate.aggregation.status import PeriodStatus
from eventrate.calendar import Calendar, DayArray
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.issues import ValidationIssue
from eventrate.period_labels import Frequency
from eventrate.series import CountSeries, FloatArray

COUNTED = "Counted"  # the published outcome of the rows that have no ExclusionReason
PUBLISHED_COLUMNS = ["period", "count", "exposure", "status", "reason", "time"]


@dataclass(frozen=True)
class Vintage:
    """When one version of the data was retrieved.

    Args:
        as_of: The date up to which events are counted.
        is_live: Whether the data are known to be current on `as_of`, and not only read then.
        first_seen: When the same bytes were first read. Never after `as_of`.
    """

    as_of: date
    is_live: bool
    first_seen: date


@dataclass(frozen=True)
class Timeline:
    """The days that the data cover, and the counts on them. Integers are day numbers.

    Args:
        calendar: The periods of the output.
        frequency: The period that one date in the source stands for.
        last_day: The last date that the data reach.
        start: The first covered day.
        stop: The day after the last covered day.
        missing_intervals: The start and exclusive stop of each span whose count is unknown.
        days: Each day that has counted rows, in order.
        daily_counts: The number of events on each of `days`.
        recheck_on: When time alone may change a status.
    """

    calendar: Calendar
    frequency: Frequency
    last_day: date
    start: int
    stop: int
    missing_intervals: list[tuple[int, int]]
    days: DayArray
    daily_counts: FloatArray
    recheck_on: date | None

    def count_events(self, starts: DayArray | int, stops: DayArray | int) -> FloatArray:
        """Return the number of events in each span.

        Args:
            starts: The first day of each span.
            stops: The day after its last.
        """
        cumulative_counts = np.append(0, np.cumsum(self.daily_counts))
        start_offsets = self.days.searchsorted(starts)
        stop_offsets = self.days.searchsorted(stops)
        return cumulative_counts[stop_offsets] - cumulative_counts[start_offsets]


@dataclass(frozen=True)
class StratumCounts:
    """Sums over the used periods, for standardisation.

    Args:
        names: The stratum names.
        count: Groups by strata.
        exposure: Groups by strata.
    """

    names: NDArray[np.str_]
    count: FloatArray
    exposure: FloatArray


@dataclass(frozen=True)
class ReportCounts:
    """The counted events, summed by event day and report day.

    Args:
        day: The event day of each sum.
        reported: Its report day. Before `day` only if both lie in one period of `frequency`.
        count: The number of events.
        frequency: The period that one report date stands for.
        undated_count: Counted events that are not in `count`, as they have no report date.
        early_count: Those that are not in `count`, as their report date precedes the event.
    """

    day: DayArray
    reported: DayArray
    count: FloatArray
    frequency: Frequency
    undated_count: float
    early_count: float


@dataclass(frozen=True)
class GroupCounts:
    """The counts and exposures of each group.

    Args:
        names: The group names.
        count: Groups by periods, with a single column if there are no dates.
        exposure: The same shape as `count`.
        strata: Present if `columns.stratum` is set.
        omits_empty_groups: Whether a group with no events would be absent from `names`.
        has_composite_names: Whether each name is made of several columns.
        fold_counts: Groups by folds, to which the used days are assigned in rotation.
    """

    names: NDArray[np.str_]
    count: FloatArray
    exposure: FloatArray
    strata: StratumCounts | None = None
    omits_empty_groups: bool = False
    has_composite_names: bool = False
    fold_counts: FloatArray | None = None


@dataclass(frozen=True)
class RowReconciliation:
    """How the source's rows were parsed, and how many were counted or excluded.

    Args:
        row_count: The number of rows read, which is the sum of `outcomes`.
        outcomes: The number of rows under COUNTED, and then under each ExclusionReason value.
        outlier_years: The years of outlier dates. A full date could be a date of birth.
        was_cumulative: Whether the source held cumulative counts.
        date_formats: The description of each date format used.
        exposure_filters: The filtered columns that the exposure table has too.
        exposure_outcomes: As `outcomes`, for a separate exposure table. Otherwise empty.
        suppress_below: The setting of that name.
    """

    row_count: int
    outcomes: dict[str, int]
    outlier_years: list[int]
    was_cumulative: bool
    date_formats: list[str]
    exposure_filters: list[str]
    exposure_outcomes: dict[str, int]
    suppress_below: int | None = None

    @property
    def published_outcomes(self) -> dict[str, int | None]:
        """`outcomes`, with None for each number that could reveal a small group's count."""
        return {
            outcome: None if self._is_suppressed(outcome) else row_count
            for outcome, row_count in self.outcomes.items()
        }

    def _is_suppressed(self, outcome: str) -> bool:
        if not self.suppress_below or outcome == COUNTED:
            return False
        # All but a small part of the filtered rows may be public, so any number is sensitive.
        return outcome == ExclusionReason.FILTERED or self.outcomes[outcome] < self.suppress_below


@dataclass(frozen=True)
class CountPanel:
    """Counts and exposures by period and group.

    Args:
        periods: One row for each period, with PUBLISHED_COLUMNS and also `reason_code` (a
            StatusReason), `start` (a day number), `years` (the covered time, if there are dates)
            and `complete` (whether the period is used, or would be without `exclude`).
        timeline: None if there are no dates.
        groups: None if neither `columns.group` nor `columns.stratum` is set.
        reconciliation: What became of the source's rows.
        vintage: When the data were retrieved.
        is_log: Whether each row of the source is one event.
        has_exposure: Whether the config gives an exposure. Otherwise it is time in years.
        is_population: Whether the exposure was multiplied by time.
        events_by_year: The totals before any filter, or after it if `suppress_below` is set.
        notices: For the terminal and the report's first screen.
        reports: None unless `columns.reported` is set.
    """

    periods: pd.DataFrame
    timeline: Timeline | None
    groups: GroupCounts | None
    reconciliation: RowReconciliation
    vintage: Vintage
    is_log: bool
    has_exposure: bool
    is_population: bool
    events_by_year: dict[str, float]
    notices: list[ValidationIssue]
    reports: ReportCounts | None = None

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The published tables, by name."""
        outcomes = self.reconciliation.published_outcomes | {
            f"Exposure: {outcome}": row_count
            for outcome, row_count in self.reconciliation.exposure_outcomes.items()
        }
        row_counts = pd.Series(list(outcomes.values()), dtype=object).astype("Int64")
        return {
            "counts": self.periods[PUBLISHED_COLUMNS],
            "rows": pd.DataFrame({"rows": row_counts, "outcome": outcomes.keys()}),
        }

    @property
    def period(self) -> Frequency | None:
        """The setting `period`, or None if there are no dates."""
        return self.timeline.calendar.period if self.timeline else None

    @cached_property
    def labels(self) -> NDArray[np.str_]:
        return self.periods.period.to_numpy(str)

    @cached_property
    def series(self) -> CountSeries:
        calendar = self.timeline.calendar if self.timeline else Calendar("year")
        first_period = calendar.get_period_index(self.periods.start.iloc[0]) if self.timeline else 0
        return CountSeries(
            count=self.periods["count"].to_numpy(float),
            exposure=self.periods.exposure.to_numpy(float),
            used=(self.periods.status == PeriodStatus.USED).to_numpy(),
            time=self.periods.time.to_numpy(float),
            calendar=calendar,
            first_period=int(first_period),
        )

    @cached_property
    def used_labels(self) -> list[str]:
        return self.labels[self.series.used].tolist()

    @property
    def total_count(self) -> float:
        """The sum over the used periods."""
        return float(self.series.count[self.series.used].sum())

    @property
    def total_exposure(self) -> float:
        """The sum over the used periods."""
        return float(self.series.exposure[self.series.used].sum())
